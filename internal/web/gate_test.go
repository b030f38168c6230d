package web

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// saveCertificate makes a self-signed one, as NAME.crt and NAME.key.
func saveCertificate(t *testing.T, directory, name string) *x509.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	save(t, directory, name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: raw})))
	save(t, directory, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	certificate, err := x509.ParseCertificate(raw)
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

const (
	withTLS          = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n"
	withVerification = "  client_auth_type: RequireAndVerifyClientCert\n"
	withCA           = "  client_ca_file: ca.crt\n"
	withSANs         = "  client_allowed_sans: [ann]\n"
)

// throughOpenToolkit sends a request through the gate to a toolkit that lets everyone in, as one does
// that reads the file just after it was emptied.
func throughOpenToolkit(g *gate, state *tls.ConnectionState, password string) int {
	req, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	req.TLS = state
	if password != "" {
		req.SetBasicAuth("ann", password)
	}
	g.before(confirmPassword(http.HandlerFunc(healthz))).ServeHTTP(reply, req)
	return reply.Code
}

func TestWhatTheToolkitReadLetsNobodyIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory := t.TempDir()
		saveCertificate(t, directory, "server")
		ca, ann, bob := saveCertificate(t, directory, "ca"), saveCertificate(t, directory, "ann"), saveCertificate(t, directory, "bob")
		verified := func(chain ...*x509.Certificate) *tls.ConnectionState {
			return &tls.ConnectionState{PeerCertificates: chain[:1], VerifiedChains: [][]*x509.Certificate{chain}}
		}
		unverified := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{ann}}
		users := usersWith(t, "sesame")
		for name, c := range map[string]struct {
			file     string
			state    *tls.ConnectionState
			password string
			want     int
		}{
			"all that is asked":    {withTLS + withVerification + withCA + withSANs + users, verified(ann, ca), "sesame", 200},
			"no password":          {users, nil, "", 401},
			"a wrong password":     {users, nil, "wrong", 401},
			"no TLS":               {withTLS, nil, "", 403},
			"no certificate":       {withTLS + "  client_auth_type: RequireAnyClientCert\n", &tls.ConnectionState{}, "", 403},
			"none, where optional": {withTLS + withCA + "  client_auth_type: VerifyClientCertIfGiven\n", &tls.ConnectionState{}, "", 200},
			"no verification":      {withTLS + withVerification, unverified, "", 403},
			"another authority":    {withTLS + withVerification + withCA, verified(ann, bob), "", 403},
			"another name":         {withTLS + withVerification + withCA + withSANs, verified(bob, ca), "", 403},
		} {
			if got := throughOpenToolkit(gateOf(t, save(t, directory, "web.yml", c.file)), c.state, c.password); got != c.want {
				t.Errorf("%s: got %d, want %d", name, got, c.want)
			}
		}
	})
}

func TestDamageIsLoggedOnceAndSoIsItsRepair(t *testing.T) {
	directory := t.TempDir()
	saveCertificate(t, directory, "server")
	saveCertificate(t, directory, "ca")
	users := usersWith(t, "sesame")
	whole := withTLS + withVerification + withCA + withSANs + users
	const missing = "no file"
	damages := map[string]string{
		missing:                                 "no such file",
		"# Who may ask\n":                       "it has lost basic_auth_users, TLS,",
		strings.Replace(whole, users, "", 1):    "it has lost basic_auth_users;",
		strings.Replace(whole, withSANs, "", 1): "it has lost client_allowed_sans;",
		strings.Replace(whole, withCA, "", 1):   "it has lost the client CA;",
		strings.Replace(whole, "RequireAndVerify", "RequireAny", 1):             "it has lost the verification",
		strings.Replace(whole, "RequireAndVerifyClientCert", "NoClientCert", 1): "it has lost the demand",
	}
	for length := range len(whole) - 2 { // A hash that lacks one character is well-formed, and matches nothing.
		damages[whole[:length]] = "level=ERROR"
	}
	for damaged, want := range damages {
		var log strings.Builder
		file, err := openConfigFile(save(t, directory, "web.yml", whole), slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		g := newGate(file, newRefusals(silent))
		save(t, directory, "web.yml", damaged)
		if damaged == missing {
			os.Remove(file.path)
		}
		without, with := throughOpenToolkit(g, nil, ""), throughOpenToolkit(g, nil, "sesame")
		if without != http.StatusUnauthorized || with != http.StatusServiceUnavailable {
			t.Errorf("%q: got %d without the password, and %d with it", damaged, without, with)
		}
		handshakes := quietHandshakes{file.logger.Handler(), g}
		_ = handshakes.Handle(context.Background(), slog.Record{Message: "http: TLS handshake error from 192.0.2.1:4000"})

		save(t, directory, "web.yml", whole)
		file.load()
		_, isCurrent := file.load()
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if !isCurrent || len(lines) != 2 || !strings.Contains(lines[0], want) || !strings.Contains(lines[1], "is mended, and") {
			t.Errorf("%q: want %q and then the repair in the log:\n%s", damaged, want, log.String())
		}
	}
}

func TestEachNewFaultIsLoggedOnce(t *testing.T) {
	directory := t.TempDir()
	var log strings.Builder
	file, err := openConfigFile(save(t, directory, "web.yml", usersWith(t, "sesame")), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for _, damaged := range []string{"", "basic_auth_users:\n  ann: sesame\n"} {
		save(t, directory, "web.yml", damaged)
		file.load()
		file.load()
	}
	lines := slices.Collect(strings.Lines(log.String()))
	if !slices.EqualFunc(lines, []string{"it has lost basic_auth_users", "is not a bcrypt hash"}, strings.Contains) {
		t.Errorf("got the log:\n%s", &log)
	}
}

func TestPasswordsAreAddedAndChangedButNotLost(t *testing.T) {
	directory := t.TempDir()
	url, stop := serveUntilReady(t, listenAsSystemd(t), save(t, directory, "web.yml", withoutGuards))
	for i, step := range []struct {
		file string
		want map[string]int // by password
	}{
		{withoutGuards, map[string]int{"": 200}},
		{usersWith(t, "old"), map[string]int{"": 401, "old": 200}},
		{"", map[string]int{"": 401, "old": 503}},
		{usersWith(t, "new"), map[string]int{"": 401, "old": 401, "new": 200}},
	} {
		save(t, directory, "web.yml", step.file)
		for password, want := range step.want {
			login := &http.Request{Header: http.Header{}}
			if password != "" {
				login.SetBasicAuth("ann", password)
			}
			if got := ask(t, "GET", url+"/metrics", login.Header).status; got != want {
				t.Errorf("step %d, password %q: got %d, want %d", i, password, got, want)
			}
		}
	}
	if err := stop(); err != nil {
		t.Error(err)
	}
}

func TestCertificatesAreRenewed(t *testing.T) {
	directory := t.TempDir()
	saveCertificate(t, directory, "server")
	saveCertificate(t, directory, "ca")
	url, stop := serveUntilReady(t, listenAsSystemd(t), save(t, directory, "web.yml", withTLS+withVerification+withCA))
	for range 2 {
		server := saveCertificate(t, directory, "server")
		saveCertificate(t, directory, "ca")
		pair, err := tls.LoadX509KeyPair(filepath.Join(directory, "ca.crt"), filepath.Join(directory, "ca.key"))
		if err != nil {
			t.Fatal(err)
		}
		config := &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{pair}}
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Get(strings.Replace(url, "http", "https", 1) + "/healthz")
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK || !response.TLS.PeerCertificates[0].Equal(server) {
			t.Errorf("got %d, or an old certificate", response.StatusCode)
		}
	}
	if err := stop(); err != nil {
		t.Error(err)
	}
}
