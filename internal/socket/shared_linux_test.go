package socket

import (
	"io"
	"net"
	"sync"
	"testing"
)

// greeter listens on a shared port, and sends each client one byte.
func greeter(t *testing.T, address string) *SharedListener {
	config := net.ListenConfig{Control: SharePort}
	config.SetMultipathTCP(false)
	l, err := config.Listen(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	tcp, _ := l.(*net.TCPListener)
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			_, _ = c.Write([]byte{1}) // The client notices a failure.
			_ = c.Close()
		}
	}()
	return &SharedListener{TCPListener: tcp}
}

func TestLeavingASharedPortResetsNoConnection(t *testing.T) {
	old := greeter(t, "127.0.0.1:0")
	address := old.Addr().String()
	next := greeter(t, address)
	defer func() { _ = next.TCPListener.Close() }()

	var clients, started sync.WaitGroup
	for range 16 {
		started.Add(1)
		clients.Go(func() {
			for i := range 100 {
				if i == 10 {
					started.Done()
				}
				c, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
				if err == nil {
					_, err = io.ReadFull(c, make([]byte, 1))
					_ = c.Close()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	started.Wait()
	if err := old.Close(); err != nil {
		t.Error(err)
	}
	clients.Wait()
}
