//go:build linux && (amd64 || arm64)

package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Tune returns a connection that behaves as c does.
func Tune(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return c
	}
	t := &tuned{TCPConn: tcp}
	t.in.init("read", syscall.SYS_RECVFROM, 0, raw.Read)
	t.out.init("write", syscall.SYS_SENDTO, syscall.MSG_NOSIGNAL, raw.Write)
	return t
}

type tuned struct {
	*net.TCPConn
	in, out direction
}

// A direction holds the state of a Read or a Write, so that neither allocates.
type direction struct {
	op          string
	trap, flags uintptr
	poll        func(func(fd uintptr) bool) error // calls try until it is done
	tryFunc     func(fd uintptr) bool

	mu    sync.Mutex
	buf   []byte
	n     int
	errno syscall.Errno
}

func (d *direction) init(op string, trap, flags uintptr, poll func(func(uintptr) bool) error) {
	d.op, d.trap, d.flags, d.poll, d.tryFunc = op, trap, flags, poll, d.try
}

// try moves what it can without waiting. A read is done with its first bytes, and
// a write with its last.
func (d *direction) try(fd uintptr) (done bool) {
	for d.n < len(d.buf) {
		n, _, errno := syscall.RawSyscall6(d.trap, fd, uintptr(unsafe.Pointer(&d.buf[d.n])), uintptr(len(d.buf)-d.n), d.flags, 0, 0)
		switch {
		case errno == syscall.EINTR:
		case errno == syscall.EAGAIN:
			return false
		case errno != 0:
			d.errno = errno
			return true
		default:
			if d.n += int(n); d.trap == syscall.SYS_RECVFROM {
				return true
			}
		}
	}
	return true
}

func (t *tuned) transfer(d *direction, p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buf, d.n, d.errno = p, 0, 0
	err := d.poll(d.tryFunc)
	d.buf = nil
	if d.errno != 0 {
		err = &net.OpError{Op: d.op, Net: "tcp", Source: t.LocalAddr(), Addr: t.RemoteAddr(), Err: os.NewSyscallError(d.op, d.errno)}
	}
	return d.n, err
}

func (t *tuned) Read(p []byte) (int, error) {
	n, err := t.transfer(&t.in, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (t *tuned) Write(p []byte) (int, error) { return t.transfer(&t.out, p) }
