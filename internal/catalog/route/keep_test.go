package route_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/tests/scripted"
)

const allColumns = "select column_name from information_schema.columns"

func TestWhereAnAnswerIsKept(t *testing.T) {
	for _, c := range []struct {
		sql, circumstances string
		usesShared         bool
		keep               route.Keep
		why                reason.Reason
	}{
		{scripted.Columns, "", true, route.KeepShared, ""},
		{scripted.Columns, "transaction", true, route.KeepShared, ""},
		{scripted.Columns, "own-ddl narrow-ddl", true, route.KeepForTransaction, reason.ChangedInTransaction},
		{scripted.Columns, "own-ddl", false, route.KeepForTransaction, reason.ChangedInTransaction},
		{scripted.Columns, "own-ddl private", false, route.KeepNowhere, reason.ChangedInTransaction},
		{scripted.Columns, "temp-table", false, route.KeepNowhere, reason.PrivateState},
		{scripted.Columns, "temp-table transaction", false, route.KeepForTransaction, reason.PrivateState},
		{scripted.Columns, "transaction changed-worker", false, route.KeepNowhere, reason.Fault},
		{scripted.Columns, "cache=off", false, route.KeepNowhere, reason.CacheOff},
		{scripted.Columns, "file-views", true, route.KeepShared, ""},
		{allColumns, "file-views", false, route.KeepNowhere, reason.ViewOverFiles},
		{allColumns, "no-audit", false, route.KeepNowhere, reason.Fault},
		{scripted.Exists, "temp-table", true, route.KeepShared, ""},
		{scripted.Exists, "hidden", false, route.KeepNowhere, reason.AmbiguousName},
		{scripted.OIDs, "scoped", false, route.KeepNowhere, reason.PrivateOIDs},
		{scripted.RowCounts, "", false, route.KeepNowhere, reason.DataColumn},
	} {
		rt := routeOf(c.sql, c.circumstances)
		if rt.UsesShared != c.usesShared || rt.Keep != c.keep || rt.WhyUncached != c.why {
			t.Errorf("%s (%s): got %t, %d and %q", c.sql, c.circumstances, rt.UsesShared, rt.Keep, rt.WhyUncached)
		}
	}
}

func TestWhoSharesAnAnswerAndForHowLong(t *testing.T) {
	const everywhere = "select table_name from duckdb_tables()"
	for _, c := range []struct {
		sql, circumstances string
		isShared           bool
		lifetime           time.Duration
	}{
		{scripted.Columns, "", true, time.Hour},
		{scripted.Columns, "workers", true, time.Hour},
		{scripted.Columns, "no-metadata", false, time.Hour},
		{allColumns, "no-metadata", false, time.Second},
		{scripted.Exists, "scoped", false, time.Hour},
		{scripted.Exists, "scoped workers", false, time.Hour},
		{"select typname from pg_type", "scoped workers", false, time.Second},
		{scripted.Exists, "workers no-survey", false, time.Second},
		{"select lower(table_name) from information_schema.tables", "no-metadata", true, time.Second},
		{scripted.OIDs, "", false, time.Hour},
		{scripted.Exists, "attached", true, time.Hour},
		{everywhere, "attached", false, time.Second},
	} {
		var places [2]answers.Place
		for i := range places {
			s := situationOf(c.sql, c.circumstances)
			s.known.Asker = &facts.Asker{User: "sink", Connection: uint64(i + 1)}
			places[i] = s.route().Place()
		}
		isShared := places[0].Audience == places[1].Audience
		if isShared != c.isShared || places[0].Lifetime != c.lifetime {
			t.Errorf("%s (%s): shared %t, for %v", c.sql, c.circumstances, isShared, places[0].Lifetime)
		}
	}
}

func TestTheRouterAsksOnlyForTheFactsThatItNeeds(t *testing.T) {
	for _, c := range []struct {
		sql, circumstances string
		want               []route.Need
	}{
		{scripted.Columns, "private", nil},
		{scripted.Columns, "", []route.Need{route.NeedsCan, route.NeedsSeen}},
		{scripted.Exists, "", []route.Need{route.NeedsCan, route.NeedsSeen, route.NeedsAudit}},
		{scripted.Columns, "transaction", []route.Need{route.NeedsCan, route.NeedsSeen, route.NeedsWorkerIsUnchanged}},
	} {
		s := situationOf(c.sql, c.circumstances)
		all := s.known
		s.known = facts.Facts{Flags: all.Flags, Asker: all.Asker}
		var asked []route.Need
		for need := s.route().Needs; need != route.NeedsNothing; need = s.route().Needs {
			asked = append(asked, need)
			switch need {
			case route.NeedsIsRepeat:
				s.known.IsRepeat = facts.Of(true)
			case route.NeedsCan:
				s.known.Can = all.Can
			case route.NeedsSeen:
				s.known.Seen = all.Seen
			case route.NeedsWorkerIsUnchanged:
				s.known.WorkerIsUnchanged = all.WorkerIsUnchanged
			case route.NeedsAudit:
				s.known.Audit = all.Audit
			}
		}
		if !slices.Equal(asked, c.want) {
			t.Errorf("%s (%s): it asked for %v, want %v", c.sql, c.circumstances, asked, c.want)
		}
	}
}

// The fields are found by reflection. One that is part of the key but never set would separate nothing.
func TestEveryFieldOfAnAudienceIsSetForSomeRead(t *testing.T) {
	isSet := map[string]bool{}
	var note func(path string, value reflect.Value)
	note = func(path string, value reflect.Value) {
		if value.Kind() != reflect.Struct {
			isSet[path] = isSet[path] || !value.IsZero()
			return
		}
		for i := range value.NumField() {
			// Private is used twice, and each use needs only some of its fields.
			note(value.Type().Name()+"."+value.Type().Field(i).Name, value.Field(i))
		}
	}
	for _, sql := range []string{scripted.OIDs, "select current_user from pg_class"} {
		s := situationOf(sql, "transaction workers leftovers")
		fillIn(reflect.ValueOf(s.known.Asker).Elem())
		s.read.SettingsKey = "settings"
		s.read.Statements = 1
		s.survey.Key = "worker"
		s.known.Can.Value.InlinesArguments = true
		s.known.Seen.Value.Lake = 1
		s.known.Seen.Value.Changes = session.Changes{Ended: 1, InWorkers: 1}
		note("", reflect.ValueOf(s.route().TransactionPlace().Audience))
	}
	for field, set := range isSet {
		if !set {
			t.Errorf("no read has set %s: set it in audience.go, and give this test the fact that it comes from", field)
		}
	}
}

// fillIn gives each field of a struct of texts and numbers a value.
func fillIn(value reflect.Value) {
	for i := range value.NumField() {
		field := value.Field(i)
		if field.CanUint() {
			field.SetUint(1)
		} else {
			field.SetString("any")
		}
	}
}
