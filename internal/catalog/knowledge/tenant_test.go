package knowledge_test

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestDDLConcernsEveryTenantThatMayHaveTheSameLake(t *testing.T) {
	for name, test := range map[string]struct {
		writer    func(*scripted.World) *scripted.Client
		isChecked bool
		purposes  string
	}{
		"another lake": {func(w *scripted.World) *scripted.Client { return login(w, "other", "root") }, true, ""},
		"the same tenant": {
			func(w *scripted.World) *scripted.Client { return login(w, "acme", "etl") }, false, "generation",
		},
		"a tenant whose lake is not known": {
			func(w *scripted.World) *scripted.Client { return login(w, "other", "root") }, false, "generation",
		},
		"an alias, checked after a failover": {
			func(w *scripted.World) *scripted.Client {
				alias := login(w, "alias", "root")
				alias.Lake.Origin = "acme"
				alias.Lake.Started = "later"
				return alias
			}, true, "generation",
		},
		"PostgreSQL, which may be the metadata database": {
			func(w *scripted.World) *scripted.Client { return w.Connect(dialect.Postgres) }, false, "generation",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted.NewWorld(t, catalog.Options{})
			reader := login(w, "acme", "root")
			readColumns(reader)
			writer := test.writer(w)
			if test.isChecked {
				writer.Prepare()
			}
			writer.RunDDL(nil)
			writer.Conn.WorkerChanged()
			reader.Want(readColumns(reader), outcome.Hit, test.purposes)
		})
	}
}

func TestANewTenantHearsOfTheChangesThatAreUnderWay(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	writer := login(w, "acme", "root")
	writer.Conn.BeginChange(nil)
	reader := login(w, "alias", "root")
	reader.Lake = writer.Lake
	readColumns(reader)

	w.Newest++
	writer.Conn.EndChange(nil)
	got := readColumns(reader)
	if got.Outcome != outcome.Miss {
		t.Errorf("after the commit: got %+v", got)
	}
	reader.Want(readColumns(reader), outcome.Hit, "")
}

func TestAWriterIsCheckedOnlyIfThatHelpsAnotherTenant(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	writer := login(w, "other", "root")
	moved := session.Status{Worker: session.LastWorker}
	isCheckedOnLeaving := func(status session.Status) bool {
		writer.Conn.Leave(status)
		return writer.Ran(runner.ForAbilities)
	}
	if writer.Conn.WantsPreparationForDDL() || isCheckedOnLeaving(moved) {
		t.Error("it is checked although it is the only tenant")
	}
	reader := login(w, "acme", "root")
	readColumns(reader)
	if isCheckedOnLeaving(session.Status{}) {
		t.Error("it is checked although that could start a worker")
	}
	if !writer.Conn.WantsPreparationForDDL() || !isCheckedOnLeaving(moved) {
		t.Error("it is not checked")
	}

	next := login(w, "other", "svc_1")
	if next.Conn.WantsPreparationForDDL() {
		t.Error("the tenant's next login is checked too")
	}
	next.RunDDL(nil)
	reader.Want(readColumns(reader), outcome.Hit, "")
}

func TestATenantWithAConnectionIsNeverForgotten(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	reader := login(w, "acme", "root")
	readColumns(reader)
	left := login(w, "left", "root")
	readColumns(left)
	left.Conn.Close()
	for i := range 1100 {
		w.Pass(1)
		login(w, fmt.Sprint("tenant", i), "root").Conn.Close()
	}

	login(w, "acme", "etl").RunDDL(nil)
	reader.Want(readColumns(reader), outcome.Hit, "generation")
	got := readColumns(login(w, "left", "root"))
	if got.Outcome != outcome.Miss {
		t.Errorf("the idle tenant is still known: got %+v", got)
	}
}
