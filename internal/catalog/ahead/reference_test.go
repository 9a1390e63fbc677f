package ahead

import (
	"testing"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/wire"
)

func referenceWith(rows ...string) *reference {
	result := &wire.Result{Rows: encode(rows...), Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	return &reference{Rows: answers.Rows{Result: result}}
}

func TestAnEmptyReferenceVouchesOnlyForEmptyAnswers(t *testing.T) {
	empty := referenceWith()
	full := referenceWith("a")
	if empty.vouchesFor(full.Result) || !empty.vouchesFor(empty.Result) || !full.vouchesFor(empty.Result) {
		t.Error("got another verdict")
	}
}

func TestAReferenceNoticesALostOrder(t *testing.T) {
	ref := referenceWith("a", "b")
	reversed := referenceWith("b", "a").Result
	if ref.agreesWith(reversed, false) {
		t.Error("it agrees although the order matters")
	}
	if !ref.agreesWith(reversed, true) {
		t.Error("it disagrees although any order will do")
	}
}
