package relay_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const megabyte = 1_000_000

// Run with: go test ./tests/relay -run '^$' -bench PeakMemory -benchtime 1x
func BenchmarkPeakMemory(b *testing.B) {
	u := harness.NewPostgres(b)
	rig.Must(b, u.Exec(b.Context(), "CREATE TABLE discarded (line text)"))
	// drain counts the replies of one type without keeping any.
	drain := func(b *testing.B, s *harness.Session, kind byte, want int) {
		for n := 0; ; {
			reply, err := s.Receive()
			rig.Must(b, err)
			rig.Must(b, harness.Replies{reply}.Err())
			if reply.Type() == kind {
				n++
			}
			if reply.Type() == 'Z' {
				if n != want {
					b.Fatalf("got %d messages of type %c, want %d", n, kind, want)
				}
				return
			}
		}
	}
	wantLength := func(b *testing.B, got string) {
		if got != fmt.Sprint(100*megabyte) {
			b.Fatalf("the upstream got %s bytes", got)
		}
	}
	for _, job := range []struct {
		name  string
		bytes int64
		run   func(*testing.B, *harness.Session)
	}{
		{"CopyIn1GB", 1000 * megabyte, func(b *testing.B, s *harness.Session) {
			rig.Must(b, s.Send(query("COPY discarded FROM STDIN WHERE false")))
			chunk := copyData(strings.Repeat(strings.Repeat("x", 999)+"\n", 50))
			for range 20000 {
				rig.Must(b, s.Send(chunk))
			}
			rig.Must(b, s.Send(copyDone))
			drain(b, s, 'C', 1)
		}},
		{"CopyOut1GB", 1000 * megabyte, func(b *testing.B, s *harness.Session) {
			rig.Must(b, s.Send(query("COPY (SELECT repeat('x', 999) FROM generate_series(1, 1000000)) TO STDOUT")))
			drain(b, s, 'd', 1000000)
		}},
		{"Result500MB", 500 * megabyte, func(b *testing.B, s *harness.Session) {
			rig.Must(b, s.Send(query("SELECT repeat('x', 1000) FROM generate_series(1, 500000)")))
			drain(b, s, 'D', 500000)
		}},
		{"CatalogResult500MB", 500 * megabyte, func(b *testing.B, s *harness.Session) {
			rig.Must(b, s.Send(query("SELECT '"+strings.Repeat("x", 10000)+"' FROM pg_type a, pg_type b LIMIT 50000")))
			drain(b, s, 'D', 50000)
		}},
		{"PreparedCatalogStatements600MB", 600 * megabyte, func(b *testing.B, s *harness.Session) {
			for i := range 10000 {
				rig.Must(b, s.Do(parse(fmt.Sprint("s", i), longRead(i)), syncMessage).Err())
			}
		}},
		{"SyncsBehindASlowQuery8MB", 8 * megabyte, func(b *testing.B, s *harness.Session) {
			const syncs = 8 * megabyte / 5
			flood := join(query("SELECT count(*) FROM generate_series(1, 20000000)"), slices.Repeat(messages{syncMessage}, syncs))
			var sending sync.WaitGroup
			defer sending.Wait()
			sending.Go(func() { _ = s.Send(flood...) }) // a failure shows as missing replies
			for range 1 + syncs {
				drain(b, s, 'E', 0)
			}
		}},
		{"Statement100MB", 100 * megabyte, func(b *testing.B, s *harness.Session) {
			wantLength(b, s.Value("SELECT length('"+strings.Repeat("x", 100*megabyte)+"')"))
		}},
		{"Parameter100MB", 100 * megabyte, func(b *testing.B, s *harness.Session) {
			wantLength(b, s.Value("SELECT length($1::text)", strings.Repeat("x", 100*megabyte)))
		}},
	} {
		b.Run(job.name, func(b *testing.B) {
			proxy := harness.NewProxy(b, u.Endpoint)
			s := harness.NewSession(b, proxy.Endpoint)
			b.SetBytes(job.bytes)
			for b.Loop() {
				job.run(b, s)
			}
			peak := peakMegabytes(b, proxy.PID())
			if b.ReportMetric(peak, "peak-MB"); peak > 100 {
				b.Errorf("catproxy's resident memory reached %.0f MB", peak)
			}
		})
	}
}

func peakMegabytes(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skipf("peak memory is read from /proc: %v", err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	rig.Must(b, err)
	return kibibytes * 1024 / megabyte
}
