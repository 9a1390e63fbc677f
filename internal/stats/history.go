package stats

import (
	"context"
	"slices"
	"time"
)

// The history covers the last hour. Longer ones are Prometheus's job.
const (
	sampleInterval = 2 * time.Second
	maxSamples     = int(time.Hour / sampleInterval)
)

// A Sample holds the totals at one moment. The difference between any two is what happened between them.
// In shadow mode they are what they would have been with the mode on.
type Sample struct {
	At            time.Time
	Reads, SpedUp uint64
	Waited, Saved Seconds
	// awaiting counts the reads so far that are still to be rated.
	awaiting uint64
}

// Run samples the totals for [Recorder.History] until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		r.mu.Lock()
		r.history = append(r.history[max(len(r.history)+1-maxSamples, 0):], r.sample())
		r.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// History returns the samples of the last hour, oldest first, and then one taken now.
func (r *Recorder) History() []Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(slices.Clone(r.history), r.sample())
}

// settleHistory adds a late rating to the samples from the time of its reads, which it takes to be the oldest that
// are awaiting one. Otherwise the plots would show the gain at the time of the timing.
func (r *Recorder) settleHistory(s settlement) {
	for i := range r.history {
		sample := &r.history[i]
		reads := min(s.reads, sample.awaiting)
		sample.awaiting -= reads
		if s.gain >= 0 {
			sample.SpedUp += reads
			sample.Saved += Seconds(reads) * Seconds(s.gain.Seconds())
		}
	}
}

func (r *Recorder) sample() Sample {
	total := &r.account
	waited := total.Took()
	if r.Shadow() {
		waited -= sum(total.Comparing[:])
	}
	return Sample{
		At:       time.Now(),
		Reads:    total.Reads(),
		SpedUp:   total.Faster(),
		Waited:   waited,
		Saved:    total.Saved,
		awaiting: total.Awaiting,
	}
}
