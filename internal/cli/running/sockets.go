package running

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// tcpSocket is a row of /proc/net/tcp or tcp6.
// See https://docs.kernel.org/networking/proc_net_tcp.html.
type tcpSocket struct {
	local, remote string
	listens       bool
	uid, inode    uint64
}

// tcpSockets lists the sockets of our network namespace.
func tcpSockets() ([]tcpSocket, error) {
	const stateListen = 0x0A
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	// A kernel may lack either protocol.
	overIPv4, _ := proc.NetTCP()  //nolint:staticcheck // Netlink is faster, but only subcommands read this.
	overIPv6, _ := proc.NetTCP6() //nolint:staticcheck // The same.
	address := func(ip net.IP, port uint64) string {
		return net.JoinHostPort(ip.String(), strconv.FormatUint(port, 10))
	}
	var sockets []tcpSocket
	for _, row := range slices.Concat(overIPv4, overIPv6) {
		sockets = append(sockets, tcpSocket{
			local: address(row.LocalAddr, row.LocalPort), remote: address(row.RemAddr, row.RemPort),
			listens: row.St == stateListen, uid: row.UID, inode: row.Inode,
		})
	}
	return sockets, nil
}

// Listeners returns the TCP addresses that the exporter listens on. Its flags do not show them with
// systemd socket activation, or with port 0.
func (e *Exporter) Listeners() ([]string, error) {
	files, err := e.process.FileDescriptorTargets()
	if err != nil {
		return nil, fmt.Errorf("cannot see where process %d listens: %w", e.PID(), err)
	}
	sockets, err := tcpSockets()
	var addresses []string
	for _, socket := range sockets {
		if socket.listens && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.inode)) {
			addresses = append(addresses, socket.local)
		}
	}
	return addresses, err
}
