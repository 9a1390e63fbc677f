// Package socket makes TCP reads and writes cheaper, and lets two processes share a port.
//
// Package net enters each system call as one that may block. On a relay that is
// mostly waiting, the runtime then wakes its monitor thread for every message,
// and often hands the processor to another thread in the middle of a write. But
// the sockets are non-blocking, so these calls can skip that. Waiting, deadlines
// and Close remain the work of the runtime's poller.
package socket
