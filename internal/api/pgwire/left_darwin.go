package pgwire

import "golang.org/x/sys/unix"

func hungUp(socket int) bool {
	const established = 4 // TCPS_ESTABLISHED
	info, err := unix.GetsockoptTCPConnectionInfo(socket, unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	return err == nil && info.State != established
}
