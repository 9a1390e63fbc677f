package answers

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Slot is where something is kept in the cache. Nothing is found or stored in the zero Slot.
type Slot struct {
	Generation snapshotcache.Generation
	Key        string
}

// A Kind is the first byte of a key. It keeps the different things in the cache apart.
type Kind byte

// The kinds of key.
const (
	kindAnswer      Kind = iota // the result of one request
	kindDescription             // the columns of a statement
	kindSighting                // a cheap read that has been seen once
	kindWalk                    // begins the keys of all that is read ahead for one statement

	KindAccepted // a statement that duckgres is known to be able to plan
	KindForeseen // an answer that shadow mode has seen, and that mode on would have kept

	KindListing   // the answers about all tables
	KindBatched   // the answer about one table, from a batch
	KindReference // an answer that was read by itself, against which batches are checked
	KindPause     // a statement that is not read ahead for now
	KindReading   // never stored: connections wait on it while one of them reads ahead

	KindSurvey  // what a DuckDB instance holds
	KindFinding // something that has been found out about a release of duckgres
	KindAudit   // what is unusual in one version of a lake
	KindChanges // never stored: connections wait on it while one of them reads what has changed
	KindCheck   // never stored: connections wait on it while one of them checks their login
)

// Key joins a kind and some texts into a key.
func Key(kind Kind, parts ...string) string {
	return string(appendTexts([]byte{byte(kind)}, parts...))
}

// Join makes one text of several. No other texts give the same one.
func Join(parts ...string) string { return string(appendTexts(nil, parts...)) }

// AnswerSlot returns where the answer to a read is kept.
func (s *Store) AnswerSlot(r *request.Read, p *Place) Slot {
	key := p.Audience.appendTo(s.startKey(kindAnswer))
	key = appendStatement(key, r.Plan.SQL, r)
	key = appendManner(key, r)
	key = appendArguments(key, r.Params)

	generation := p.Since
	if p.Audience.Rows.fixesCatalog() {
		generation = p.Began
	}
	return Slot{generation.Within(p.Lifetime), s.finishKey(key)}
}

// DescriptionKey returns the key for what the upstream says to a Describe of a call.
func (s *Store) DescriptionKey(r *request.Read, p *Place, call wire.Call) string {
	key := p.Audience.Context.appendTo(s.startKey(kindDescription))
	key = appendStatement(key, call.SQL, r)
	key = appendNumbers(key, call.ParamFormats)
	key = appendArguments(key, call.Params)
	return s.finishKey(key)
}

// WalkKey is equal for the reads that differ only in the values of a template's keys.
// It is a digest, because thousands of other keys can begin with it.
func (s *Store) WalkKey(r *request.Read, p *Place, template *planner.Template) string {
	key := p.Audience.appendTo(s.startKey(kindWalk))
	key = appendStatement(key, template.Shape, r)
	key = appendNumbers(key, r.ResultFormats)
	for _, param := range template.Others {
		key = appendArgument(key, r.Params[param-1])
	}
	s.buffer = key
	digest := sha256.Sum256(key)
	return string(digest[:])
}

// Manner is equal for reads that are sent in the same way, and so get the same messages for the same rows.
func Manner(r *request.Read) string { return string(appendManner(nil, r)) }

var sightingSeed = maphash.MakeSeed()

// SightingKey stands for a read of some lake, whatever its connection sees. It is a short hash.
// A collision can only make catproxy cache a cheap read one time sooner.
func (s *Store) SightingKey(r *request.Read, lake uint64, options string) string {
	key := binary.AppendUvarint(s.startKey(kindSighting), lake)
	key = appendTexts(key, options)
	key = appendStatement(key, r.Plan.SQL, r)
	key = appendFlag(key, r.WantsRows())
	key = appendNumbers(key, r.ParamFormats)
	key = appendArguments(key, r.Params)
	s.buffer = key
	return string(binary.AppendUvarint([]byte{byte(kindSighting)}, maphash.Bytes(sightingSeed, key)))
}

// startKey begins a key in the store's buffer.
func (s *Store) startKey(kind Kind) []byte { return append(s.buffer[:0], byte(kind)) }

// finishKey turns the buffer into a string. It reuses the last one if it can, so that a repeated
// read allocates nothing.
func (s *Store) finishKey(key []byte) string {
	s.buffer = key
	if string(key) != s.lastKey {
		s.lastKey = string(key)
	}
	return s.lastKey
}

// appendStatement appends a text, and the types that a read gives to its parameters.
func appendStatement(key []byte, sql string, r *request.Read) []byte {
	key = appendTexts(key, sql)
	return appendNumbers(key, r.Types)
}

func appendManner(key []byte, r *request.Read) []byte {
	key = appendFlag(key, r.Simple)
	key = appendFlag(key, r.Described)
	key = appendNumbers(key, r.ParamFormats)
	return appendNumbers(key, r.ResultFormats)
}

func appendArguments(key []byte, values [][]byte) []byte {
	for _, value := range values {
		key = appendArgument(key, value)
	}
	return key
}

func appendArgument(key, value []byte) []byte {
	isNull := value == nil
	key = appendFlag(key, isNull)
	key = binary.AppendUvarint(key, uint64(len(value)))
	return append(key, value...)
}

func appendFlag(key []byte, isSet bool) []byte {
	if isSet {
		return append(key, 1)
	}
	return append(key, 0)
}

func appendTexts(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = binary.AppendUvarint(key, uint64(len(text)))
		key = append(key, text...)
	}
	return key
}

func appendNumbers[N int16 | uint32 | uint64](key []byte, numbers []N) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, n := range numbers {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}
