package stats

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
)

// maxLogins bounds the logins remembered. The one that connected longest ago is forgotten first: its open
// connections count on, and its next connection starts from zero. Logins never share counters.
const maxLogins = 4096

// A Login holds the figures of one login, over all its connections.
type Login struct {
	recorder *Recorder
	tally    Tally
	passed   map[string]uint64 // by reason
}

// Login returns the counters of the login with the given opaque id. Call it only once the upstream has accepted the
// login, or failed attempts could push real ones out.
func (r *Recorder) Login(id string) *Login {
	key := sha256.Sum256([]byte(id)) // clients choose the names in an id, and their length
	r.mu.Lock()
	defer r.mu.Unlock()
	login, ok := r.logins.Get(key)
	if !ok {
		login = &Login{recorder: r, passed: map[string]uint64{}}
		r.logins.Add(key, login)
	}
	return login
}

// Read records one catalog read, for the login and for the whole proxy.
func (l *Login) Read(read Read) {
	r := l.recorder
	r.metrics.reads[read.Outcome].Inc()
	r.metrics.readDurations[read.Outcome].Observe(seconds(read.Took))
	r.metrics.saved.Add(seconds(read.Saved))

	r.mu.Lock()
	defer r.mu.Unlock()
	l.tally.add(read)
	if read.Outcome == Passed {
		counter, reason := r.metrics.passed.get(read.Reason)
		counter.Inc()
		l.passed[reason]++
	}
	if read.Statement != "" {
		r.statements.add(read)
	}
}

// Rows returns the login's figures as names and values. It leaves out the cache's size, the generation and all else
// that would tell one login what the others do.
func (l *Login) Rows() [][2]string {
	tally, passed := l.figures()
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	decimal := func(f float64) string { return strconv.FormatFloat(f, 'f', 3, 64) }

	rows := [][2]string{{"reads", count(tally.Reads())}}
	for outcome, n := range tally.Outcomes {
		rows = append(rows, [2]string{"reads_" + Outcome(outcome).String(), count(n)})
	}
	rows = append(rows,
		[2]string{"hit_rate", decimal(tally.HitRate())},
		[2]string{"read_seconds", decimal(float64(tally.Took))},
		[2]string{"saved_seconds", decimal(float64(tally.Saved))},
	)
	for _, reason := range slices.Sorted(maps.Keys(passed)) {
		rows = append(rows, [2]string{"passed_" + reason, count(passed[reason])})
	}
	return rows
}

func (l *Login) figures() (Tally, map[string]uint64) {
	r := l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	return l.tally, maps.Clone(l.passed)
}
