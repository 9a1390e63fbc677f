package socket

import "golang.org/x/sys/unix"

// ignoreNewConnections has a listening socket drop each packet whose SYN flag is set.
func ignoreNewConnections(fd uintptr) {
	const flagsAt, syn, whole = 13, 0x02, 1<<32 - 1 // The filter sees a packet from its TCP header on.
	filter := [...]unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flagsAt},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: whole},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// If the filter cannot be attached, the listener is closed without it, which may reset queued connections.
	_ = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, program)
}
