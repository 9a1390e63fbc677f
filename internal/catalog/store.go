package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A store is one connection's access to the cache. It makes the keys, and lets equal misses share one read.
type store struct {
	service *Service
	run     *runner.Runner
	conn    uint64 // differs from one connection to the next
	prefix  string // of the login and its startup options

	buffer  []byte
	lastKey string
}

func (s *store) get(at slot) snapshotcache.Value {
	value, _ := s.service.cache.Get(at.gen, at.key)
	return value
}

func (s *store) put(at slot, value snapshotcache.Value) { s.service.cache.Put(at.gen, at.key, value) }

// A mark is an entry that says something by being there.
type mark struct{}

func (mark) Size() int { return 0 }

// A claim is the duty to fill one slot, for which other connections may be waiting. It may be nil.
type claim func()

// release may be called more than once.
func (c claim) release() {
	if c != nil {
		c()
	}
}

// claim waits for any other connection that is filling a slot. If there was none, it returns
// a claim, which the caller releases when it has read the value.
func (s *store) claim(r *read, at slot) (c claim, waited bool) {
	if r.HasRowsPending || !at.gen.Valid() { // Behind pending rows, any statement can hang.
		return nil, false
	}
	s.run.Deliver()
	loaded, release := s.service.cache.Join(at.gen, at.key)
	if loaded == nil {
		return release, false
	}
	patience := maxWait
	switch {
	case r.Topic == session.Preparation: // The other may be waiting for a worker, and a BEGIN should not.
		patience = time.Second
	case s.run.InLakeTransaction():
		patience = pinnedPatience
	}
	// There is only one wait. Behind a read that fails, a queue would go one by one.
	s.run.Wait(loaded, patience)
	return nil, true
}

// shared returns the value in a slot. If no other connection has read it, it calls
// load, and stores the result unless that is nil.
func shared[V interface {
	comparable
	snapshotcache.Value
}](s *store, r *read, at slot, load func() V) V {
	if value, found := s.get(at).(V); found {
		return value
	}
	claim, _ := s.claim(r, at)
	defer claim.release()
	value, found := s.get(at).(V)
	if !found {
		var none V
		if value = load(); value != none {
			s.put(at, value)
		}
	}
	return value
}

// withSlot returns p with the slot for its answer in a generation, or else with the reason for none.
func (s *store) withSlot(r *read, p place, g snapshotcache.Generation) place {
	switch {
	case !g.Valid() || p.lifetime == 0 && s.service.opts.Cache.MaxAge > 0:
		return p.unkept(reason.NoGeneration)
	case s.service.answerLimit() == 0:
		return p.unkept(reason.CacheOff)
	}
	key := append(s.startKey(keyAnswer, p.visibility, r, r.Plan.SQL), flag(r.Simple), flag(r.Described))
	p.slot = slot{g.Within(p.lifetime), s.finishKey(appendArguments(appendNumbers(key, r.ResultFormats), r.Call))}
	return p
}

// The kinds of cache entry. The last three exist once for each login and generation, and are whole keys.
const (
	keyAnswer      = 'a'
	keyBatch       = 'b'
	keyDescription = 'd'
	keyListing     = 'l'
	keySighting    = 'r'
	keySurvey      = 's'

	keyAbilities = "c"
	keyAudit     = "u"
	keyChanges   = "g"
)

// startKey begins a cache key in the buffer. Every part of a key carries its length, so no two
// requests have the same one.
func (s *store) startKey(kind byte, v visibility, r *read, sql string) []byte {
	return appendNumbers(appendTexts(append(s.buffer[:0], kind), s.prefix, v.settings, v.worker, v.owner, sql), r.Types)
}

func (s *store) finishKey(key []byte) string {
	if s.buffer = key; string(key) != s.lastKey { // A repeated read thus allocates nothing.
		s.lastKey = string(key)
	}
	return s.lastKey
}

func (s *store) descriptionKey(r *read, p *place, call wire.Call) string {
	v := visibility{settings: p.settings, worker: p.worker}
	return s.finishKey(appendArguments(s.startKey(keyDescription, v, r, call.SQL), call))
}

func (s *store) listingKey(r *read, p *place) string {
	key := appendNumbers(s.startKey(keyListing, p.visibility, r, r.Plan.Listable.Shape), r.ResultFormats)
	for _, param := range r.Plan.Listable.Others {
		key = appendValue(key, r.Params[param-1])
	}
	return s.finishKey(key)
}

// batchKey is the same for all reads that differ only in their variables. It is short, since many keys begin with it.
func (s *store) batchKey(r *read, p *place) string {
	t := r.Plan.Batchable
	key := append(s.startKey(keyBatch, p.visibility, r, t.Shape), flag(r.Simple), flag(r.Described))
	key = appendNumbers(appendNumbers(key, r.ResultFormats), r.ParamFormats)
	for _, param := range t.Others {
		key = appendValue(key, r.Params[param-1])
	}
	s.buffer = key
	digest := sha256.Sum256(key)
	return string(keyBatch) + string(digest[:])
}

// aheadKey is that of a batch's answer for some values.
func aheadKey(batchKey string, values []string) string {
	return string(appendTexts([]byte(batchKey+"="), values...))
}

var sightingSeed = maphash.MakeSeed()

// sightingKey is short however long the read is. A collision only has a read kept sooner.
func (s *store) sightingKey(r *read) string {
	s.buffer = appendArguments(append(s.startKey(keySighting, visibility{}, r, r.Plan.SQL), flag(r.Topic == session.Read)), r.Call)
	return string(binary.AppendUvarint([]byte{keySighting}, maphash.Bytes(sightingSeed, s.buffer)))
}

func (s *store) surveyKey(fingerprint string) string {
	return string(appendTexts([]byte{keySurvey}, s.prefix, fingerprint))
}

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
