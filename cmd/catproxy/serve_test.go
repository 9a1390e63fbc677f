package main

import (
	"errors"
	"strings"
	"syscall"
	"testing"
)

func TestAPortInUseIsBlamedOnTheOtherProcess(t *testing.T) {
	first, err := listen(t.Context(), "--listen", "127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = first.Close() })

	_, err = listen(t.Context(), "--admin-listen", first.Addr().String(), false)
	if !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("the second listener got %v", err)
	}
	message := err.Error()
	if !strings.HasPrefix(message, "another process has the port of --admin-listen") {
		t.Errorf("the error does not begin with its cause: %s", message)
	}
	const purpose = "--reuse-port is only for handing the port over to a new catproxy with the same upstream"
	if !strings.Contains(message, purpose) {
		t.Errorf("the error does not say what --reuse-port is for: %s", message)
	}
}
