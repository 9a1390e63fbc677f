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

// Tune returns a connection that behaves as c does, but with cheaper reads and writes if c is a TCP connection.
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
	d.op = op
	d.trap = trap
	d.flags = flags
	d.poll = poll
	d.tryFunc = d.try
}

// try reads or writes as much as it can without waiting, and reports whether the transfer is done. A read is done
// once it has any bytes, and a write once all its bytes are sent.
func (d *direction) try(fd uintptr) (done bool) {
	for d.n < len(d.buf) {
		rest := d.buf[d.n:]
		n, _, errno := syscall.RawSyscall6(
			d.trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), d.flags, 0, 0)
		switch {
		case errno == syscall.EINTR:
		case errno == syscall.EAGAIN:
			return false
		case errno != 0:
			d.errno = errno
			return true
		default:
			d.n += int(n)
			if d.trap == syscall.SYS_RECVFROM {
				return true
			}
		}
	}
	return true
}

func (t *tuned) transfer(d *direction, p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buf = p
	d.n = 0
	d.errno = 0
	err := d.poll(d.tryFunc)
	d.buf = nil
	if d.errno != 0 {
		err = &net.OpError{
			Op:     d.op,
			Net:    "tcp",
			Source: t.LocalAddr(),
			Addr:   t.RemoteAddr(),
			Err:    os.NewSyscallError(d.op, d.errno),
		}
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
