package relay_test

import "github.com/catproxy/catproxy/tests/internal/rig"

// existsSQL returns a read that is probed on a duck upstream, and cached on both.
func existsSQL(schema, table string) string {
	return "SELECT 1 FROM information_schema.tables WHERE table_schema = '" + schema + "' AND table_name = '" + table + "' LIMIT 1"
}

// columnsSQL returns a read that is cached.
func columnsSQL(schema, table string) string {
	return "SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = '" + schema +
		"' AND table_name = '" + table + "' ORDER BY ordinal_position"
}

// endless returns a query that runs until it is canceled.
func endless(r *rig.Rig) string {
	if r.Upstream.IsDuck() {
		return "SELECT count(*) AS endless FROM range(10000000000000) t(i) WHERE i % 7 = 9"
	}
	return "SELECT pg_sleep(3600) AS endless"
}
