package web

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strings"

	toolkit "github.com/prometheus/exporter-toolkit/web"
)

// guard is something in a web configuration that keeps clients out. Its text is for the log.
type guard string

const (
	guardPassword     guard = "basic_auth_users"
	guardTLS          guard = "TLS"
	guardCertificate  guard = "the demand for a client certificate"
	guardVerification guard = "the verification of client certificates"
	guardClientCA     guard = "the client CA" // Without one, the system's authorities are trusted.
	guardSANs         guard = "client_allowed_sans"
)

// guardsOf returns those that are in force. Settings of TLS have no effect on a server that began without it.
func guardsOf(config *toolkit.Config, usesTLS bool) (guards []guard) {
	if len(config.Users) > 0 {
		guards = append(guards, guardPassword)
	}
	if usesTLS && config.TLSConfig.IsEnabled() {
		guards = append(guards, guardTLS)
		guards = append(guards, certificateGuardsOf(&config.TLSConfig)...)
	}
	return guards
}

func certificateGuardsOf(config *toolkit.TLSConfig) []guard {
	var requires, verifies bool
	hasSANs := config.ClientAllowedSans != nil // Then a client without a certificate is refused too.
	switch config.ClientAuth {
	case "RequireAndVerifyClientCert":
		requires = true
		verifies = true
	case "RequireAnyClientCert", "RequireClientCert":
		requires = true
	case "VerifyClientCertIfGiven":
		requires = hasSANs
		verifies = true
	case "RequestClientCert":
		requires = hasSANs
	}
	if !requires {
		return nil
	}
	guards := []guard{guardCertificate}
	if verifies {
		guards = append(guards, guardVerification)
	}
	if verifies && (config.ClientCAs != "" || config.ClientCAsText != "") {
		guards = append(guards, guardClientCA)
	}
	if hasSANs {
		guards = append(guards, guardSANs)
	}
	return guards
}

func checkGuardsKept(before, after *toolkit.Config, usesTLS bool) error {
	kept := guardsOf(after, usesTLS)
	var lost []string
	for _, guard := range guardsOf(before, usesTLS) {
		if !slices.Contains(kept, guard) {
			lost = append(lost, string(guard))
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("it has lost %s; restore the file, or restart the exporter if that was meant", strings.Join(lost, ", "))
}

// connectionSatisfies reports whether a connection passes each guard of TLS in a configuration. Its
// handshake may have followed another. state is nil for a connection without TLS.
func connectionSatisfies(state *tls.ConnectionState, config *toolkit.TLSConfig) bool {
	if state == nil {
		return false
	}
	guards := certificateGuardsOf(config)
	switch {
	case slices.Contains(guards, guardCertificate) && len(state.PeerCertificates) == 0:
		return false
	case slices.Contains(guards, guardVerification) && len(state.VerifiedChains) == 0:
		return false
	case slices.Contains(guards, guardClientCA) && !endsAtClientCA(state.VerifiedChains, config):
		return false
	case slices.Contains(guards, guardSANs):
		return config.VerifyPeerCertificate([][]byte{state.PeerCertificates[0].Raw}, nil) == nil
	default:
		return true
	}
}

func endsAtClientCA(chains [][]*x509.Certificate, config *toolkit.TLSConfig) bool {
	authorities := []byte(config.ClientCAsText)
	if config.ClientCAs != "" {
		authorities, _ = os.ReadFile(config.ClientCAs) // The next handshake logs the error.
	}
	for block, rest := pem.Decode(authorities); block != nil; block, rest = pem.Decode(rest) {
		for _, chain := range chains {
			if bytes.Equal(chain[len(chain)-1].Raw, block.Bytes) {
				return true
			}
		}
	}
	return false
}
