package web

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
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
	config *toolkit.Config
	text   []byte
	// fault is why the file is refused, or empty.
	fault string
}

// openConfigFile validates a file. Its errors name the fix.
func openConfigFile(path string, logger *slog.Logger) (*configFile, error) {
	f := &configFile{path: path, logger: logger}
	if err := f.update(); err != nil {
		return nil, fmt.Errorf("--web.config.file %s: %s", path, inOneLine(err))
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
	fault := ""
	if err := f.update(); err != nil {
		fault = inOneLine(err)
	}
	switch fault {
	case f.fault:
	case "":
		f.logger.Info("The web configuration is mended, and requests are served again", "file", f.path)
	default:
		f.logger.Error("Refusing all requests until the web configuration is mended", "file", f.path, "err", fault)
	}
	f.fault = fault
	return f.config, fault == ""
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
	if err := checkNotEmptied(config, text); err != nil {
		return err
	}
	if err := validateConfig(f.path, config); err != nil {
		return err
	}
	if f.config != nil && !f.usesTLS && config.TLSConfig.IsEnabled() {
		f.logger.Warn("The web configuration now has TLS, which is off until the exporter is restarted", "file", f.path)
	}
	f.config, f.text = config, text
	return nil
}

// checkNotEmptied refuses a file that has no guard and looks as if it once had, so that a restart
// does not open what the last process refused. One that has only other settings is meant to be open.
func checkNotEmptied(config *toolkit.Config, text []byte) error {
	if len(config.Users) > 0 || config.TLSConfig.IsEnabled() {
		return nil
	}
	var sections yaml.MapSlice
	if err := yaml.Unmarshal(text, &sections); err != nil {
		return err
	}
	isForAGuard := func(section yaml.MapItem) bool {
		return section.Key == "basic_auth_users" || section.Key == "tls_server_config"
	}
	if len(sections) == 0 || slices.ContainsFunc(sections, isForAGuard) {
		return errors.New("it is empty, or its users or its TLS settings are; restore it, or leave out --web.config.file to serve without either")
	}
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
	return config.TLSConfig.IsEnabled(), checkNotEmptied(config, text)
}

func parseConfig(path string, text []byte) (*toolkit.Config, error) {
	config := new(toolkit.Config)
	if err := yaml.UnmarshalStrict(text, config); err != nil {
		return nil, fmt.Errorf("%w; it takes the keys tls_server_config, http_server_config, basic_auth_users and rate_limit, indented with plain spaces, in UTF-8", err)
	}
	config.TLSConfig.SetDirectory(filepath.Dir(path))
	return config, nil
}
