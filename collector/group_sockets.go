package collector

import (
	"strings"

	"github.com/prometheus/procfs"

	"container_exporter/internal/host"
)

// The groups of a network namespace's sockets.
const (
	TCP         Group = "tcp"
	UDP         Group = "udp"
	AdvancedTCP Group = "advtcp"
)

var tcpGroup = group{name: TCP, newReader: perNamespace(readTCP), families: []family{
	gauge("container_network_tcp_usage_total", "IPv4 TCP sockets, by state.", noFiles, tcpSockets(host.IPv4), "tcp_state").with(tcp4),
	gauge("container_network_tcp6_usage_total", "IPv6 TCP sockets, by state.", noFiles, tcpSockets(host.IPv6), "tcp_state").with(tcp6),
}}

const udpHelp = " UDP sockets (listen), the bytes in their queues (rxqueued, txqueued), and the packets that they dropped."

var udpGroup = group{name: UDP, newReader: perNamespace(readUDP), families: []family{
	gauge("container_network_udp_usage_total", "IPv4"+udpHelp, noFiles, udpSockets(host.IPv4), "udp_state").with(udp4),
	gauge("container_network_udp6_usage_total", "IPv6"+udpHelp, noFiles, udpSockets(host.IPv6), "udp_state").with(udp6),
}}

var advancedTCPGroup = group{name: AdvancedTCP, newReader: perNamespace(readTCPCounters), families: []family{
	gauge("container_network_advance_tcp_stats_total", "The kernel's statistics of TCP, by their names in lower case. Most are counters.",
		noFiles, eachNetwork(tcpCounters), "tcp_state"),
}}

// protocols holds what the groups read of a network namespace. What is nil is unknown.
type protocols struct {
	tcp      [2]*host.TCPSockets
	udp      [2]*procfs.NetUDPSummary
	counters map[string]float64
}

type namespaceReader struct {
	processes *processes
	inputs    inputs
	readOne   func(*host.ProcReader, *host.Process, inputs, *protocols) error
}

func perNamespace(readOne func(*host.ProcReader, *host.Process, inputs, *protocols) error) func(setup) reader {
	return func(s setup) reader {
		return namespaceReader{processes: s.processes, inputs: s.inputs, readOne: readOne}
	}
}

func (n namespaceReader) read(r *reading) {
	for _, network := range n.processes.networksOf(r) {
		r.fail(n.readOne(n.processes.proc, network.process, n.inputs, &network.owner.protocols))
	}
}

func readTCP(proc *host.ProcReader, process *host.Process, needed inputs, p *protocols) (err error) {
	for version, input := range [...]inputs{host.IPv4: tcp4, host.IPv6: tcp6} {
		if needed&input != 0 && err == nil {
			p.tcp[version], err = proc.TCPSockets(process, host.IPVersion(version))
		}
	}
	return err
}

func readUDP(proc *host.ProcReader, process *host.Process, needed inputs, p *protocols) (err error) {
	for version, input := range [...]inputs{host.IPv4: udp4, host.IPv6: udp6} {
		if needed&input != 0 && err == nil {
			p.udp[version], err = proc.UDPSockets(process, host.IPVersion(version))
		}
	}
	return err
}

func readTCPCounters(proc *host.ProcReader, process *host.Process, _ inputs, p *protocols) (err error) {
	p.counters, err = proc.TCPCounters(process)
	return err
}

func tcpSockets(version host.IPVersion) seriesFunc {
	return eachNetwork(func(s *sample, out *emitter) {
		if counts := s.protocols.tcp[version]; counts != nil {
			for state, count := range counts {
				out.add(s.labels, float64(count), host.TCPStates[state])
			}
		}
	})
}

func udpSockets(version host.IPVersion) seriesFunc {
	return eachNetwork(func(s *sample, out *emitter) {
		udp := s.protocols.udp[version]
		if udp == nil {
			return
		}
		dropped, _ := known(udp.Drops).Get() // It is nil where there are no sockets.
		out.add(s.labels, float64(udp.UsedSockets), "listen")
		out.add(s.labels, float64(dropped), "dropped")
		out.add(s.labels, float64(udp.RxQueueLength), "rxqueued")
		out.add(s.labels, float64(udp.TxQueueLength), "txqueued")
	})
}

func tcpCounters(s *sample, out *emitter) {
	if s.protocols.counters == nil {
		return
	}
	for name := range strings.FieldsSeq(tcpCounterNames) {
		if n, ok := s.protocols.counters[name]; ok {
			out.add(s.labels, n, name)
		}
	}
}

// tcpCounterNames are those that cAdvisor serves.
const tcpCounterNames = `
activeopens attemptfails currestab delayedacklocked delayedacklost delayedacks embryonicrsts estabresets incsumerrors inerrs
insegs ipreversepathfilter listendrops listenoverflows lockdroppedicmps maxconn ofopruned outofwindowicmps outrsts outsegs
passiveopens pawsactive pawsestab pfmemallocdrop prunecalled rcvpruned retranssegs rtoalgorithm rtomax rtomin syncookiesfailed
syncookiesrecv syncookiessent tcpabortfailed tcpabortonclose tcpabortondata tcpabortonlinger tcpabortonmemory tcpabortontimeout
tcpbacklogdrop tcpdeferacceptdrop tcpdsackignorednoundo tcpdsackignoredold tcpdsackoforecv tcpdsackofosent tcpdsackoldsent
tcpdsackrecv tcpdsackundo tcpfackreorder tcpfastopenactive tcpfastopenactivefail tcpfastopencookiereqd tcpfastopenlistenoverflow
tcpfastopenpassive tcpfastopenpassivefail tcpfastretrans tcpfullundo tcphpacks tcphphits tcplossfailures tcplossproberecovery
tcplossprobes tcplossundo tcplostretransmit tcpmd5failure tcpmd5notfound tcpmd5unexpected tcpmemorypressures
tcpmemorypressureschrono tcpminttldrop tcporigdatasent tcppartialundo tcppureacks tcprcvcollapsed tcprenofailures tcprenorecovery
tcprenorecoveryfail tcprenoreorder tcpreqqfulldocookies tcpreqqfulldrop tcpretransfail tcpsackdiscard tcpsackfailures
tcpsackmerged tcpsackrecovery tcpsackrecoveryfail tcpsackreneging tcpsackreorder tcpsackshifted tcpsackshiftfallback
tcpslowstartretrans tcpspuriousrtos tcpsynretrans tcptimeouts tcptimewaitoverflow tcptsreorder tw twkilled twrecycled`
