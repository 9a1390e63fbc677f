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

// A SharedListener listens on a port that it shares with other processes, through [SharePort].
type SharedListener struct {
	*net.TCPListener
	leave sync.Once
}

// handshakeTime is how long the handshakes that are under way get to finish.
const handshakeTime = 250 * time.Millisecond

// Close leaves the port to the other processes. Closing at once would make the kernel reset the connections that it
// has queued for this listener. So Close first ignores new connections for a moment, during which the caller must
// go on calling Accept. The ignored clients try again within a second, and then reach another process.
func (l *SharedListener) Close() error {
	l.leave.Do(func() {
		if raw, err := l.SyscallConn(); err == nil && raw.Control(ignoreNewConnections) == nil {
			time.Sleep(handshakeTime)
		}
	})
	return l.TCPListener.Close()
}
