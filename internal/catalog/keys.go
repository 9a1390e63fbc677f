package catalog

import "encoding/binary"

// The kinds of cache entry.
const (
	keyAnswer      = 'a'
	keyDescription = 'd'
	keyListing     = 'l'
)

// startKey begins a cache key in the connection's scratch buffer. Every part of
// a key carries its length, so no two requests have the same one.
func (c *Conn) startKey(kind byte, viewKey, sql string, types []uint32) []byte {
	key := appendTexts(append(c.key[:0], kind), c.prefix, viewKey, sql)
	return appendNumbers(key, types)
}

func (c *Conn) finishKey(key []byte) string {
	c.key = key
	if string(key) == c.lastHit.key {
		return c.lastHit.key // which saves an allocation
	}
	return string(key)
}

func (c *Conn) answerKey(viewKey string, r *Read) string {
	key := c.startKey(keyAnswer, viewKey, r.Plan.SQL, r.Types)
	key = append(key, flag(r.Simple), flag(r.Described))
	key = appendNumbers(appendNumbers(key, r.ParamFormats), r.ResultFormats)
	for _, value := range r.Params {
		key = appendValue(key, value)
	}
	return c.finishKey(key)
}

func (c *Conn) listingKey(viewKey string, r *Read) string {
	key := c.startKey(keyListing, viewKey, r.Plan.Question.Shape, r.Types)
	key = appendNumbers(key, r.ResultFormats)
	for _, param := range r.Plan.Question.Others {
		key = appendValue(key, r.Params[param-1])
	}
	return c.finishKey(key)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func appendValue(key, value []byte) []byte {
	key = binary.AppendUvarint(append(key, flag(value == nil)), uint64(len(value)))
	return append(key, value...)
}

func appendTexts(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}

func appendNumbers[N int16 | uint32](key []byte, numbers []N) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, n := range numbers {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}
