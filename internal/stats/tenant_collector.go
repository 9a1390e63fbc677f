package stats

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/catproxy/catproxy/internal/outcome"
)

var (
	tenantReadsDesc = describe("tenant_reads_total",
		"A tenant's catalog reads, by where the answer came from.", "tenant", "outcome")
	tenantWaitedDesc = describe("tenant_read_seconds_total",
		"Time that a tenant's clients waited for catalog reads.", "tenant")
	tenantSlowDesc = describe("tenant_slow_reads_total",
		"A tenant's catalog reads that took a second or longer.", "tenant")
	tenantMismatchesDesc = describe("tenant_mismatches_total",
		"A tenant's answers that differed from the upstream's.", "tenant")
	tenantConnectionsDesc = describe("tenant_connections",
		"A tenant's client connections now open.", "tenant")

	tenantSpedUpDesc = describe("tenant_sped_up_total",
		"A tenant's reads that got a faster answer of catproxy's, or in shadow mode would have.", "tenant", "mode")
	tenantAvoidedDesc = describe("tenant_scans_avoided_total",
		"Statistics scans that a tenant was spared, or in shadow mode would have been.", "tenant", "mode")
	tenantPaidDesc = describe("tenant_scans_paid_total",
		"A tenant's statistics scans that catproxy could not avoid.", "tenant", "mode")
	tenantSavedDesc = describe("tenant_saved_seconds_total",
		"Estimate of the time that catproxy saved a tenant, or in shadow mode would have.", "tenant", "mode")
	tenantAddedDesc = describe("tenant_added_seconds_total",
		"Time that catproxy added for a tenant, or in shadow mode would have.", "tenant", "mode")
)

// A tenantCollector exports each tenant's totals. Every tenant has the same fixed number of series.
type tenantCollector struct{ recorder *Recorder }

// Describe implements [prometheus.Collector].
func (tenantCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		tenantReadsDesc, tenantWaitedDesc, tenantSlowDesc, tenantMismatchesDesc, tenantConnectionsDesc,
		tenantSpedUpDesc, tenantAvoidedDesc, tenantPaidDesc, tenantSavedDesc, tenantAddedDesc,
	} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c tenantCollector) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}
	mode := c.recorder.mode
	for _, t := range c.recorder.tenantTotals() {
		for _, o := range outcome.All {
			counter(tenantReadsDesc, float64(t.Outcomes[o]), t.Name, o.String())
		}
		counter(tenantWaitedDesc, float64(t.Took()), t.Name)
		counter(tenantSlowDesc, float64(t.Slow), t.Name)
		counter(tenantMismatchesDesc, float64(t.Verdicts[outcome.Mismatch]), t.Name)
		out <- prometheus.MustNewConstMetric(tenantConnectionsDesc, prometheus.GaugeValue, float64(t.Open), t.Name)

		counter(tenantSpedUpDesc, float64(t.Faster()), t.Name, mode)
		counter(tenantAvoidedDesc, float64(t.ScansAvoided), t.Name, mode)
		counter(tenantPaidDesc, float64(t.ScansPaid), t.Name, mode)
		counter(tenantSavedDesc, float64(t.Saved), t.Name, mode)
		counter(tenantAddedDesc, float64(t.Added), t.Name, mode)
	}
}
