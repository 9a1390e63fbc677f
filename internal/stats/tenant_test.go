package stats

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

func hit(statement string) Read {
	return Read{Outcome: outcome.Hit, Statement: statement, Scans: true}
}

// job logs in, makes some reads and leaves.
func job(r *Recorder, tenant, user string, reads ...Read) {
	login := r.Login(Client{ServerName: tenant, Login: user})
	defer login.Close()
	for _, read := range reads {
		login.Read(read)
	}
}

func fillWithTenants(r *Recorder) {
	for i := len(r.tenants); i < maxTenants; i++ {
		job(r, fmt.Sprint("tenant", i), "etl")
	}
}

func TestTenantName(t *testing.T) {
	long := strings.Repeat("a", 60000)
	seen := map[string]bool{OtherTenants: true}
	for serverName, want := range map[string]string{
		"":                 UnnamedTenant,
		"acme.dw.example":  "acme.dw.example",
		"Acme.dw.example":  "Acme.dw.example",
		UnnamedTenant:      `"(none)"#`,
		OtherTenants:       `"(other)"#`,
		"a\nb\x1b[0m":      `"a\nb\x1b[0m"#`,
		"acme.example\n":   `"acme.example\n"#`,
		"\xff\u202e\u0430": `"\xff\u202e\u0430"#`,
		long:               `"aaaa`,
		long + "b":         `"aaaa`,
	} {
		got := TenantName(serverName)
		if !strings.HasPrefix(got, want) || len(got) > 100 || seen[got] {
			t.Errorf("%.50q has the name %.200s, want a short, unique one that begins with %s", serverName, got, want)
		}
		seen[got] = true
	}
}

func TestTenantMetrics(t *testing.T) {
	r := New("on", nil)
	job(r, "a.test", "svc_1", forwarded("private", "bypassed", 3*sec))
	job(r, "b.test", "svc_1", forwarded("private", "bypassed", sec/2))
	open := r.Login(Client{ServerName: "a.test", Login: "svc_2"})
	open.Read(hit("private"))
	open.Overhead(sec / 4)
	mismatch := compared("private", sec)
	mismatch.Verdict = outcome.Mismatch
	job(r, "", "etl", mismatch)
	job(r, "\xff\"\n", "etl")

	text := scrape(t, r)
	for _, want := range []string{
		`reads_total{outcome="hit",tenant="a.test"} 1`,
		`reads_total{outcome="passed",tenant="a.test"} 1`,
		`reads_total{outcome="hit",tenant="b.test"} 0`,
		`read_seconds_total{tenant="a.test"} 3`,
		`slow_reads_total{tenant="a.test"} 1`,
		`slow_reads_total{tenant="b.test"} 0`,
		`sped_up_total{mode="on",tenant="a.test"} 1`,
		`scans_avoided_total{mode="on",tenant="a.test"} 1`,
		`scans_paid_total{mode="on",tenant="b.test"} 1`,
		`saved_seconds_total{mode="on",tenant="a.test"} 3`,
		`added_seconds_total{mode="on",tenant="a.test"} 0.25`,
		`mismatches_total{tenant="(none)"} 1`,
		`connections{tenant="a.test"} 1`,
		`connections{tenant="b.test"} 0`,
		`connections{tenant=` + strconv.Quote(TenantName("\xff\"\n")) + `} 0`,
	} {
		if !strings.Contains(text, "\ncatproxy_tenant_"+want+"\n") {
			t.Errorf("no catproxy_tenant_%s", want)
		}
	}
	if strings.Contains(text, "private") || strings.Contains(text, "svc_") {
		t.Error("a statement or a user reached the metrics")
	}
}

func TestADirectCostServesItsTenantsLoginsAndNoOthers(t *testing.T) {
	for name, c := range map[string]struct {
		full      bool // both tenants come when the table is full
		reader    Client
		statement string
		basis     Basis
	}{
		"another login":                 {false, Client{"a", "", "svc_2"}, "timed", Forwarded},
		"its other statement":           {false, Client{"a", "", "svc_2"}, "other", OtherScans},
		"another tenant":                {false, Client{"b", "", "svc_1"}, "timed", Unmeasured},
		"another login, in the rest":    {true, Client{"a", "", "svc_2"}, "timed", Forwarded},
		"another tenant, in the rest":   {true, Client{"b", "", "svc_1"}, "timed", Unmeasured},
		"another catalog of the tenant": {false, Client{"a", "db2", "svc_2"}, "no scan", Unmeasured},
	} {
		t.Run(name, func(t *testing.T) {
			r := New("on", nil)
			if c.full {
				fillWithTenants(r)
			}
			job(r, "a", "svc_1", slices.Repeat([]Read{forwarded("timed", "bypassed", sec)}, minScans)...)
			job(r, "a", "svc_1", Read{Outcome: outcome.Miss, Statement: "no scan", Took: sec})

			read := hit(c.statement)
			read.Scans = c.statement != "no scan"
			r.Login(c.reader).Read(read)
			got := r.Snapshot()
			if countBy(got, c.basis) != 1 {
				t.Errorf("the reads by basis are %v, want one that is %v", got.SpedUp, c.basis)
			}
		})
	}
}

func TestABusyTenantPushesNoOthersFiguresOut(t *testing.T) {
	r := New("on", nil)
	job(r, "quiet", "etl", forwarded("rare", "bypassed", sec))
	for i := range maxCosts + 1 {
		job(r, "busy", fmt.Sprint("svc_", i), forwarded(strconv.Itoa(i), "bypassed", time.Minute))
	}

	login := r.Login(Client{ServerName: "quiet", Login: "etl"})
	login.Read(hit("rare"))
	for _, want := range [][2]string{{"reads", "2"}, {"saved_seconds", "1.000"}} {
		if !slices.Contains(login.Rows(), want) {
			t.Errorf("no %v in %v", want, login.Rows())
		}
	}
	got := r.TenantSnapshot("quiet").Statements
	if len(got) != 1 || got[0].Text != "rare" || got[0].Reads() != 2 {
		t.Errorf("the quiet tenant's statements are %+v", got)
	}
	if r.logins.size != maxLogins || r.costs.size != maxCosts {
		t.Errorf("%d logins and %d costs", r.logins.size, r.costs.size)
	}
}

func TestOnlyATenantThatHasLongBeenAwayGivesUpItsLabel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New("on", nil)
		r.Login(Client{ServerName: "connected"})
		job(r, "gone", "etl", forwarded("s", "bypassed", sec))
		time.Sleep(time.Minute)
		fillWithTenants(r)

		for i := range 100 {
			job(r, fmt.Sprint("late", i), "etl", hit("s"))
		}
		got := r.TenantSnapshot(OtherTenants).Reads()
		if got != 100 || r.TenantSnapshot("gone") == nil {
			t.Errorf("the other tenants have %d reads, and the oldest has %v", got, r.TenantSnapshot("gone"))
		}

		time.Sleep(keepTenantFor - time.Minute)
		job(r, "new", "etl")
		job(r, "newer", "etl")
		for name, want := range map[string]bool{"connected": true, "gone": false, "new": true, "newer": false} {
			got := r.TenantSnapshot(name) != nil
			if got != want {
				t.Errorf("%s has figures: %v, want %v", name, got, want)
			}
		}
		labels := strings.Count(scrape(t, r), "\ncatproxy_tenant_connections{")
		if labels != maxTenants+1 {
			t.Errorf("%d labels", labels)
		}
		if r.costs.size != 0 {
			t.Errorf("%d costs have outlived their tenant", r.costs.size)
		}
	})
}

func TestATenantsLongStatementIsWholeWhileTheProxyListsIt(t *testing.T) {
	r := New("on", nil)
	long := strings.Repeat("x", 2*maxTenantText)
	job(r, "a", "etl", forwarded(long, "bypassed", sec))
	got := r.TenantSnapshot("a").Statements[0]
	if got.Text != long || got.Cut {
		t.Errorf("%d bytes, cut: %v", len(got.Text), got.Cut)
	}
	for i := range maxStatements {
		job(r, "b", "etl", forwarded(strconv.Itoa(i), "bypassed", time.Minute))
	}
	got = r.TenantSnapshot("a").Statements[0]
	if len(got.Text) != maxTenantText || !got.Cut {
		t.Errorf("%d bytes, cut: %v", len(got.Text), got.Cut)
	}
}

// manyJobs runs 10,000 jobs with a service login each. Each job has five statements that no other has.
func manyJobs(r *Recorder, tenants, statementSize int) {
	padding := strings.Repeat("x", statementSize)
	for i := range 10000 {
		var reads []Read
		for j := range 5 {
			reads = append(reads, forwarded(fmt.Sprint(i, j, padding), "bypassed", sec))
		}
		job(r, fmt.Sprint("tenant", i%tenants), fmt.Sprint("svc_", i), reads...)
	}
}

func liveHeap() int64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// The manual allows 64 MiB beside the cache and the connections.
func TestManyServiceLoginsTakeLittleMemoryAndAHitAllocatesNothing(t *testing.T) {
	for _, c := range []struct {
		tenants, statementSize int
		limit                  int64
	}{{200, 300, 16 << 20}, {2 * maxTenants, 2 * maxTenantText, 32 << 20}} {
		before := liveHeap()
		r := New("on", nil)
		manyJobs(r, c.tenants, c.statementSize)
		used := liveHeap() - before
		t.Logf("%d tenants take %.1f MiB", c.tenants, float64(used)/(1<<20))
		if used > c.limit {
			t.Errorf("%d tenants take %d bytes", c.tenants, used)
		}
		got := r.TenantSnapshot("tenant0").Reads()
		if got != uint64(50000/c.tenants) {
			t.Errorf("the first of %d tenants has %d reads", c.tenants, got)
		}

		var hits []Read // more than a tenant's table holds
		for i := range 3 * maxTenantStatements {
			hits = append(hits, hit(strconv.Itoa(i)))
		}
		login := r.Login(Client{ServerName: "tenant0", Login: "svc_new"})
		allocations := testing.AllocsPerRun(100, func() {
			for _, read := range hits {
				login.Read(read)
			}
		})
		if allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	}
}

func BenchmarkReadAmongManyLogins(b *testing.B) {
	r := New("on", nil)
	manyJobs(r, 200, 150)
	login := r.Login(Client{ServerName: "tenant0", Login: "svc_new"})
	read := Read{Outcome: outcome.Hit, Statement: strings.Repeat("x", 150), Took: 20 * time.Microsecond}
	b.ReportAllocs()
	for b.Loop() {
		login.Read(read)
	}
}
