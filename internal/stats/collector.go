package stats

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/catproxy/catproxy/internal/outcome"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, labels, nil)
}

var (
	readsDesc  = describe("reads_total", "Catalog reads, by where the answer came from.", "outcome")
	passedDesc = describe("passed_total", "Reads forwarded untouched.", "reason")
	waitedDesc = describe("passed_seconds_total", "Time that clients waited for those.", "reason")

	comparisonsDesc = describe("comparisons_total",
		"Answers of catproxy's compared with the upstream's.", "mode", "verdict")
	comparingDesc = describe("comparison_seconds_total",
		"The part of read_duration_seconds that went on the upstream's answer "+
			"to a read that catproxy had answered.", "outcome")

	spedUpDesc = describe("sped_up_total",
		"Reads that got a faster answer of catproxy's, or in shadow mode would have, "+
			"by what their direct cost rests on.", "mode", "basis")
	avoidedDesc = describe("scans_avoided_total",
		"Statistics scans that duckgres was spared, or in shadow mode would have been.", "mode")
	paidDesc = describe("scans_paid_total", "Statistics scans that catproxy could not avoid.", "mode", "reason")

	savedDesc     = describe("saved_seconds_total", "Estimate of the upstream time that catproxy's answers saved.")
	wouldSaveDesc = describe("shadow_saved_seconds_total",
		"Upstream time that catproxy would have saved outside shadow mode.")
	addedDesc = describe("added_seconds_total",
		"Time that clients waited longer than they would have directly, or in shadow mode would have.", "mode")
	awaitingDesc = describe("reads_awaiting_timing",
		"Reads that were spared a scan, and count as neither saved nor added until a scan has been timed.")
	reloadingDesc = describe("catalog_reload_seconds_total",
		"The part of read_duration_seconds that went on DuckLake's loads of its catalog, as it would have directly.")
)

// A readCollector exports the proxy's account, which the status page shows too, so the two cannot disagree.
type readCollector struct{ recorder *Recorder }

// Describe implements [prometheus.Collector].
func (readCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		readsDesc, passedDesc, waitedDesc, comparisonsDesc, comparingDesc,
		spedUpDesc, avoidedDesc, paidDesc, savedDesc, wouldSaveDesc, addedDesc, awaitingDesc, reloadingDesc,
	} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c readCollector) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}
	a := c.recorder.read(&c.recorder.account)
	mode := c.recorder.mode
	for _, o := range outcome.All {
		counter(readsDesc, float64(a.Outcomes[o]), o.String())
		counter(comparingDesc, float64(a.Comparing[o]), o.String())
	}
	for reason, reads := range a.Passed {
		counter(passedDesc, float64(reads.Count), reason)
		counter(waitedDesc, float64(reads.Sum), reason)
	}
	for basis := range Basis(bases) {
		counter(spedUpDesc, float64(a.SpedUp[basis]), mode, basis.String())
	}
	for reason, reads := range a.Paid {
		counter(paidDesc, float64(reads.Count), mode, reason)
	}
	counter(avoidedDesc, float64(a.ScansAvoided), mode)
	counter(addedDesc, float64(a.Added), mode)
	counter(reloadingDesc, float64(a.Reloaded()))
	out <- prometheus.MustNewConstMetric(awaitingDesc, prometheus.GaugeValue, float64(a.Awaiting))

	// The time saved and the comparisons have a series for each mode. That of the mode not in use stays at 0.
	on, shadow := a.Tally, Tally{}
	if c.recorder.Shadow() {
		on, shadow = shadow, on
	}
	counter(savedDesc, float64(on.Saved))
	counter(wouldSaveDesc, float64(shadow.Saved))
	for _, verdict := range outcome.Verdicts {
		counter(comparisonsDesc, float64(on.Verdicts[verdict]), "verify", verdict.String())
		counter(comparisonsDesc, float64(shadow.Verdicts[verdict]), "shadow", verdict.String())
	}
}
