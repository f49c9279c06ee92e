package serve

import "syscall"

// limitUnsent lets a write see a slow client's progress. Linux would queue
// megabytes, and wake the writer only when a third of them had been sent.
func limitUnsent(socket syscall.Conn) {
	const tcpNotsentLowat, maxUnsent = 25, 32 << 10
	if socket == nil {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // the option exists only for TCP
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpNotsentLowat, maxUnsent) //nolint:gosec // a descriptor is small
		})
	}
}
