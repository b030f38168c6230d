package web

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
	"golang.org/x/crypto/bcrypt"
)

// configFile is exporter-toolkit's web configuration. The toolkit reads it for each request and each
// handshake, and obeys whatever it finds. configFile reads it too, and remembers its guards.
type configFile struct {
	path   string
	logger *slog.Logger
	// usesTLS is as at the start, since the toolkit does not turn TLS on or off later.
	usesTLS bool

	mu sync.Mutex
	// config is the last valid one, and text what it was parsed from.
	config   *toolkit.Config
	text     []byte
	isFaulty bool
}

// openConfigFile validates a file. Its errors name the fix.
func openConfigFile(path string, logger *slog.Logger) (*configFile, error) {
	f := &configFile{path: path, logger: logger}
	if err := f.update(); err != nil {
		return nil, fmt.Errorf("--web.config.file %s: %s", path, inOneLine(err))
	}
	// A restart must not open what the last process refused.
	if reflect.ValueOf(*f.config).IsZero() {
		return nil, fmt.Errorf("--web.config.file %s is empty or sets nothing; restore it, or leave the flag out to serve without TLS and passwords", path)
	}
	f.usesTLS = f.config.TLSConfig.IsEnabled()
	if !f.usesTLS && len(f.config.Users) == 0 {
		logger.Warn("The web configuration has neither TLS nor a user, so every route is open", "file", path)
	}
	return f, nil
}

// load returns the last valid configuration, and whether the file still has that. It logs when the
// answer changes.
func (f *configFile) load() (config *toolkit.Config, isCurrent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.update()
	switch {
	case err != nil && !f.isFaulty:
		f.logger.Error("Refusing all requests until the web configuration is mended", "file", f.path, "err", inOneLine(err))
	case err == nil && f.isFaulty:
		f.logger.Info("The web configuration is mended, and requests are served again", "file", f.path)
	}
	f.isFaulty = err != nil
	return f.config, !f.isFaulty
}

// update adopts what the file has now, unless that is invalid or has lost a guard.
func (f *configFile) update() error {
	text, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	if f.config != nil && bytes.Equal(text, f.text) {
		return nil
	}
	config, err := parseConfig(f.path, text)
	if err != nil {
		return err
	}
	if f.config != nil {
		if err := checkGuardsKept(f.config, config, f.usesTLS); err != nil {
			return err
		}
	}
	if err := validateConfig(f.path, config); err != nil {
		return err
	}
	f.config, f.text = config, text
	return nil
}

// inOneLine is for the YAML library's errors, which span several.
func inOneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func validateConfig(path string, config *toolkit.Config) error {
	for user, hash := range config.Users {
		if _, err := bcrypt.Cost([]byte(hash)); err != nil {
			return fmt.Errorf("the password of %q is not a bcrypt hash; `htpasswd -nBC 10 USER` makes one", user)
		}
	}
	tls := config.TLSConfig
	for _, file := range []string{tls.TLSCertPath, tls.TLSKeyPath, tls.ClientCAs} {
		if err := checkPEM(file); err != nil {
			return err
		}
	}
	return toolkit.Validate(path)
}

// checkPEM rejects a file with an invalid PEM block. crypto/x509 would skip the block, and a bad
// client CA would go unnoticed until its clients were rejected.
func checkPEM(path string) error {
	if path == "" {
		return nil
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	blocks := 0
	for block, rest := pem.Decode(raw); block != nil; block, rest = pem.Decode(rest) {
		blocks++
	}
	if blocks == 0 || blocks != bytes.Count(raw, []byte("-----BEGIN ")) {
		return fmt.Errorf("%s is not valid PEM; save it as UTF-8 without a byte-order mark", path)
	}
	return nil
}

// UsesTLS reports whether a web configuration file enables TLS. It is false for an empty path.
func UsesTLS(path string) (bool, error) {
	if path == "" {
		return false, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	config, err := parseConfig(path, text)
	if err != nil {
		return false, err
	}
	return config.TLSConfig.IsEnabled(), nil
}

func parseConfig(path string, text []byte) (*toolkit.Config, error) {
	config := new(toolkit.Config)
	if err := yaml.UnmarshalStrict(text, config); err != nil {
		return nil, fmt.Errorf("%w; it takes the keys tls_server_config, http_server_config, basic_auth_users and rate_limit, indented with plain spaces, in UTF-8", err)
	}
	config.TLSConfig.SetDirectory(filepath.Dir(path))
	return config, nil
}
