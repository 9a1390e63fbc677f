package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	dashboardFile = "../../deploy/grafana-dashboard.json"
	rulesFile     = "../../deploy/prometheus-alerts.yaml"
	ruleTestsFile = "testdata/alerts_test.yaml"
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	rig.Must(t, err)
	return string(text)
}

// findAll returns the first group of each match, of which there must be one.
func findAll(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s in %.200s", pattern, text)
	}
	return found
}

func panelQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if queries == nil {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// exported returns a scrape that has every metric, with the labels that Prometheus adds.
func exported(t *testing.T) model.Vector {
	t.Helper()
	r := stats.New("on", func() stats.Gauges { return stats.Gauges{HasGeneration: true, Watcher: "up", Upstream: "up"} })
	r.Login(stats.Client{Login: "etl"}).Read(stats.Read{Outcome: outcome.Passed, WhyUncached: "bypassed", Scans: true})
	r.Own("probe", time.Second)
	r.Refused("too_many_connections")
	r.Uncached("private_state")
	families, err := r.Registry().Gather()
	rig.Must(t, err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	rig.Must(t, err)
	samples = append(samples, &model.Sample{Metric: model.Metric{model.MetricNameLabel: "up"}})
	for _, s := range samples {
		s.Metric["job"], s.Metric["instance"] = "catproxy", "$instance"
	}
	return samples
}

var (
	selector = regexp.MustCompile(`\b(up|\w*catproxy_\w+)(?:\{(.*?)})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~?|!=)"(.*?)"`)
	grouping = regexp.MustCompile(`\b(?:by|without) \((.*?)\)`)
)

// check says what a query names that no series has: a metric, a label or a label's value.
func check(query string, samples model.Vector) error {
	labels := model.Metric{}
	for _, selected := range selector.FindAllStringSubmatch(query, -1) {
		wanted := model.Metric{model.MetricNameLabel: model.LabelValue(selected[1])}
		for _, m := range matcher.FindAllStringSubmatch(selected[2], -1) {
			wanted[model.LabelName(m[1])] = model.LabelValue(m[2])
		}
		i := slices.IndexFunc(samples, func(s *model.Sample) bool {
			return model.LabelSet(s.Metric).Merge(model.LabelSet(wanted)).Equal(model.LabelSet(s.Metric))
		})
		if i < 0 {
			return fmt.Errorf("there is no series %s", wanted)
		}
		maps.Copy(labels, samples[i].Metric)
	}
	if len(labels) == 0 {
		return errors.New("it names no metric of catproxy's")
	}
	for _, group := range grouping.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(group[1], ", ") {
			if labels[model.LabelName(label)] == "" {
				return fmt.Errorf("its metrics have no label %s", label)
			}
		}
	}
	return nil
}

func TestEveryQueryNamesMetricsAndLabelsThatExist(t *testing.T) {
	samples := exported(t)
	for _, query := range slices.Concat(panelQueries(t),
		findAll(t, `label_values\((.*)\)`, read(t, dashboardFile)),
		findAll(t, `(?s)expr: (.*?)\n +(?:for|labels):`, read(t, rulesFile)),
	) {
		if err := check(query, samples); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
	for _, slip := range []string{
		"catproxy_read_total", "reads_total", `catproxy_reads_total{outcome="hits"}`, `catproxy_reads_total{reason="hit"}`,
		"sum by (reason) (catproxy_reads_total)",
	} {
		if check(slip, samples) == nil {
			t.Errorf("%s passes the check", slip)
		}
	}
}

func TestTheManualListsEveryMetricAndAlert(t *testing.T) {
	names := findAll(t, `alert: (\w+)`, read(t, rulesFile))
	for _, s := range exported(t) {
		if name, ours := strings.CutPrefix(string(s.Metric[model.MetricNameLabel]), "catproxy_"); ours {
			names = append(names, regexp.MustCompile(`_(bucket|count|sum)$`).ReplaceAllString(name, ""))
		}
	}
	documented := findAll(t, "`(\\w+)[`{]", read(t, "../../docs/operations.md"))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(documented, name) {
			t.Errorf("docs/operations.md lacks %s", name)
		}
	}
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not on PATH: install Prometheus to check the rules")
	}
	if output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	tested := findAll(t, `alertname: (\w+)`, read(t, ruleTestsFile))
	for _, alert := range findAll(t, `alert: (\w+)`, read(t, rulesFile)) {
		if !slices.Contains(tested, alert) {
			t.Errorf("%s has no test in %s", alert, ruleTestsFile)
		}
	}
	promtool(t, "check", "rules", rulesFile)
	promtool(t, "test", "rules", ruleTestsFile)
}

func TestPanelQueriesArePromQL(t *testing.T) {
	variables := strings.NewReplacer("$__range", "6h", "$__rate_interval", "1m", "$instance", ".*")
	rules := []string{"groups:\n- name: panels\n  rules:"}
	for i, query := range panelQueries(t) {
		rules = append(rules, fmt.Sprintf("  - {record: panel%d, expr: %q}", i, variables.Replace(query)))
	}
	file := filepath.Join(t.TempDir(), "panels.yaml")
	rig.Must(t, os.WriteFile(file, []byte(strings.Join(rules, "\n")), 0o600))
	promtool(t, "check", "rules", file)
}
