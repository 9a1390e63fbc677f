package catalog

import (
	"encoding/binary"

	"github.com/catproxy/catproxy/internal/wire"
)

// The kinds of cache entry.
const (
	keyAnswer      = 'a'
	keyDescription = 'd'
	keyListing     = 'l'
	keyComments    = 'c'
	keyChanges     = 'g'
)

// startKey begins a cache key in the connection's scratch buffer. Every part of
// a key carries its length, so no two requests have the same one.
func (t *task) startKey(kind byte, sql string) []byte {
	key := appendTexts(append(t.scratch[:0], kind), t.prefix, t.view.settings, t.view.worker, sql)
	if kind != keyDescription {
		key = appendTexts(key, t.view.instance)
	}
	return appendNumbers(key, t.Types)
}

func (c *Conn) finishKey(key []byte) string {
	c.scratch = key
	if string(key) == c.lastHit.key {
		return c.lastHit.key // which saves an allocation
	}
	return string(key)
}

func (t *task) answerKey() string {
	key := append(t.startKey(keyAnswer, t.Plan.SQL), flag(t.Simple), flag(t.Described))
	return t.finishKey(appendArguments(appendNumbers(key, t.ResultFormats), t.Call))
}

func (t *task) descriptionKey(call wire.Call) string {
	return t.finishKey(appendArguments(t.startKey(keyDescription, call.SQL), call))
}

func (t *task) listingKey() string {
	key := appendNumbers(t.startKey(keyListing, t.Plan.Question.Shape), t.ResultFormats)
	for _, param := range t.Plan.Question.Others {
		key = appendValue(key, t.Params[param-1])
	}
	return t.finishKey(key)
}

func (t *task) commentsKey() string { return string(keyComments) + t.prefix }

func (t *task) changesKey() string { return string(keyChanges) }

func appendArguments(key []byte, call wire.Call) []byte {
	key = appendNumbers(key, call.ParamFormats)
	for _, value := range call.Params {
		key = appendValue(key, value)
	}
	return key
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
