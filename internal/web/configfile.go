package web

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
	"golang.org/x/crypto/bcrypt"
)

// checkFile tells what is wrong with a web configuration, in words that name the
// remedy. The toolkit reads the file itself, on every request, so what it cannot
// read can only be explained and not mended. An empty path is no file.
func checkFile(path string, logger *slog.Logger) error {
	if path == "" {
		return nil
	}
	config, err := readFile(path)
	if err == nil {
		err = findFault(path, config)
	}
	if err != nil {
		// The YAML library puts each of its complaints on a line of its own.
		return fmt.Errorf("--web.config.file %s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	if !config.TLSConfig.IsEnabled() && len(config.Users) == 0 {
		logger.Warn("The web configuration has neither TLS nor a user, so every route is open", "file", path)
	}
	return nil
}

func findFault(path string, config toolkit.Config) error {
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

// checkPEM refuses a file with a block that cannot be read. crypto/x509 would skip it, and
// for a client CA nobody would notice until its clients were refused.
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

// UsesTLS tells whether a web configuration turns TLS on. An empty path is no file.
func UsesTLS(path string) (bool, error) {
	if path == "" {
		return false, nil
	}
	config, err := readFile(path)
	return config.TLSConfig.IsEnabled(), err
}

func readFile(path string) (toolkit.Config, error) {
	var config toolkit.Config
	text, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	if err := yaml.UnmarshalStrict(text, &config); err != nil {
		return config, fmt.Errorf("%w; it takes the keys tls_server_config, http_server_config, basic_auth_users and rate_limit, indented with plain spaces, in UTF-8", err)
	}
	config.TLSConfig.SetDirectory(filepath.Dir(path))
	return config, nil
}
