package socket

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// SharePort is a [net.ListenConfig.Control] that lets other processes of the same user listen on the port too.
func SharePort(_, _ string, c syscall.RawConn) error {
	var err error
	unusable := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(unusable, err)
}

// A SharedListener listens on such a port.
type SharedListener struct {
	*net.TCPListener
	leave sync.Once
}

// handshakeTime is how long the handshakes that are under way get to finish.
const handshakeTime = 250 * time.Millisecond

// Close leaves the port to the other processes. The kernel would reset the connections that it has
// queued for this one. So it first takes no new ones for a moment, in which Accept must go on. Their
// clients try again within a second, and then reach another process.
func (l *SharedListener) Close() error {
	l.leave.Do(func() {
		if raw, err := l.SyscallConn(); err == nil && raw.Control(ignoreNewConnections) == nil {
			time.Sleep(handshakeTime)
		}
	})
	return l.TCPListener.Close()
}
