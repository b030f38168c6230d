package running

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

const tcpListen = 0x0A // the state LISTEN in /proc/net/tcp

// Listeners asks the kernel for the exporter's TCP addresses, which its flags do not
// give where systemd passed its sockets or it let the kernel choose a port.
func (e *Exporter) Listeners() ([]string, error) {
	files, err := e.process.FileDescriptorTargets()
	if err != nil {
		return nil, fmt.Errorf("cannot see where process %d listens: %w", e.PID(), err)
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	// A kernel may lack either protocol.
	overIPv4, _ := proc.NetTCP()  //nolint:staticcheck // Netlink is faster, but this is read once.
	overIPv6, _ := proc.NetTCP6() //nolint:staticcheck // The same.
	var addresses []string
	for _, socket := range slices.Concat(overIPv4, overIPv6) {
		if socket.St == tcpListen && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			addresses = append(addresses, net.JoinHostPort(socket.LocalAddr.String(), strconv.FormatUint(socket.LocalPort, 10)))
		}
	}
	return addresses, nil
}
