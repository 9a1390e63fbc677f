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
}

// history is a ring of samples.
type history struct {
	samples []Sample
	oldest  int
}

func (h *history) add(s Sample) {
	if len(h.samples) < maxSamples {
		h.samples = append(h.samples, s)
		return
	}
	h.samples[h.oldest] = s
	h.oldest = (h.oldest + 1) % maxSamples
}

// Run samples the totals for [Recorder.History] until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		r.mu.Lock()
		r.history.add(r.sample())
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
	h := &r.history
	return slices.Concat(h.samples[h.oldest:], h.samples[:h.oldest], []Sample{r.sample()})
}

func (r *Recorder) sample() Sample {
	total := &r.account
	waited := total.Took()
	if r.Shadow() {
		waited -= sum(total.Comparing[:])
	}
	return Sample{At: time.Now(), Reads: total.Reads(), SpedUp: total.Faster(), Waited: waited, Saved: total.Saved}
}
