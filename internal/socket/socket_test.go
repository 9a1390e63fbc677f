package socket

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
)

func pair() (near, far net.Conn, stop func(), err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer func() { _ = l.Close() }()
	if near, err = net.Dial("tcp", l.Addr().String()); err != nil {
		return nil, nil, nil, err
	}
	if far, err = l.Accept(); err != nil {
		return nil, nil, nil, errors.Join(err, near.Close())
	}
	return Tune(near), Tune(far), func() { _, _ = near.Close(), far.Close() }, nil
}

func TestIsANetConn(t *testing.T) { nettest.TestConn(t, pair) }

func TestResetIsAnError(t *testing.T) {
	near, far, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	if err := errors.Join(far.(interface{ SetLinger(int) error }).SetLinger(0), far.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("read: %v", err)
	}
	if _, err := near.Write([]byte{1}); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("write: %v", err)
	}
}

func TestReadAndWriteAllocateNothing(t *testing.T) {
	near, far, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	buf := make([]byte, 1)
	allocations := testing.AllocsPerRun(100, func() {
		if _, err = near.Write(buf); err == nil {
			_, err = far.Read(buf)
		}
	})
	if allocations != 0 || err != nil {
		t.Errorf("%v allocations, %v", allocations, err)
	}
}
