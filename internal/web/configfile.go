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

// checkFile validates a web configuration file, if path is not empty. Its errors name the fix. The
// toolkit rereads the file on every request, so problems cannot be corrected in memory.
func checkFile(path string, logger *slog.Logger) error {
	if path == "" {
		return nil
	}
	config, err := readFile(path)
	if err == nil {
		err = validateConfig(path, config)
	}
	if err != nil {
		// The YAML library's errors span several lines.
		return fmt.Errorf("--web.config.file %s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	if !config.TLSConfig.IsEnabled() && len(config.Users) == 0 {
		logger.Warn("The web configuration has neither TLS nor a user, so every route is open", "file", path)
	}
	return nil
}

func validateConfig(path string, config toolkit.Config) error {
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
