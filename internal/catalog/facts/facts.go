// Package facts has the plain values from which a read's route is chosen. It does no I/O.
//
// Package knowledge finds the facts out by asking the upstream. Shadow mode and catproxy explain
// cannot ask, so they assume the usual ones.
package facts

import (
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
)

// A Status says whether a fact is known, and why not if it is not.
type Status uint8

const (
	// NotFetched is a fact that nobody has asked for yet. The router asks for it if the read needs it.
	NotFetched Status = iota
	// NotAllowed is a fact that the login may not find out.
	NotAllowed
	// Failed is a fact that could not be found out this time. The next read may have more luck.
	Failed
	// Known is a fact that has been found out.
	Known
)

// A Fact is something that may have to be asked of the upstream. Its Value is the zero value unless it is Known.
type Fact[T any] struct {
	Status Status
	Value  T
}

// Of returns a Known fact.
func Of[T any](value T) Fact[T] { return Fact[T]{Status: Known, Value: value} }

// Without returns a fact that has no value, for the given cause.
func Without[T any](cause Status) Fact[T] { return Fact[T]{Status: cause} }

// IsKnown reports whether the fact has a value.
func (f *Fact[T]) IsKnown() bool { return f.Status == Known }

// IsFetched reports whether there has been an attempt to find the fact out, successful or not.
func (f *Fact[T]) IsFetched() bool { return f.Status != NotFetched }

// Facts are all that is known about one read on duckgres, beside the read itself.
// They are listed in the order in which the router asks for them.
type Facts struct {
	Flags *Flags
	Asker *Asker

	// IsRepeat says whether a login of this lake has sent this very read before, or the connection sends it
	// about one table after another. A read that is cheap anyway is cached only then.
	IsRepeat Fact[bool]
	// Can is what the login may run. It is Failed until a check of the login has succeeded.
	Can Fact[Abilities]
	// Tables is an upper estimate of how many the lake has. It comes with Can, and only decides how fast a read is.
	Tables Fact[int]
	// ScanSpeedup says how many times faster the lake's scan has been timed than so many tables suggest.
	// It comes with Can too, and is 0 if there is no timing to go by.
	ScanSpeedup float64
	// Seen is what the connection sees at present.
	Seen Fact[Observation]

	// WorkerIsUnchanged says whether an open transaction still finds its worker as Seen has it.
	WorkerIsUnchanged Fact[bool]
	// Audit lists what is unusual in the version of the lake that the connection sees.
	Audit Fact[*ducklake.Audit]

	// IsContended is set if DDL has already overtaken one attempt to answer this read.
	IsContended bool
}

// An Asker says whose read it is.
type Asker struct {
	// Tenant is equal for the connections of one TLS server name and database.
	Tenant string
	User   string
	// Options are the other startup parameters that may change answers.
	Options string
	// Connection differs from one connection to the next, and is never 0.
	Connection uint64
}

// The values of Flags.Probe.
const (
	ProbeAuto   = "auto"
	ProbeLookup = "lookup"
	ProbeLimit0 = "limit0"
	ProbeOff    = "off"
)

// Flags are the operator's settings that bear on a route.
type Flags struct {
	// Probe says which probes may run.
	Probe string
	// Light lets statements run over the light source.
	Light bool
	// SmallLake says which reads are cheap: those that cost the upstream less than a scan of so many tables.
	// A cheap read is forwarded, and cached only if it is repeated. With 0, no read is cheap.
	SmallLake int
	// CacheIsOff is set if the cache has no room for any answer.
	CacheIsOff bool
	// MaxStaleness is how long a change that catproxy has not been told of may go unseen.
	MaxStaleness time.Duration
	// MaxAge is how long anything stays in the cache.
	MaxAge time.Duration
}
