package web

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
	"golang.org/x/crypto/bcrypt"

	"container_exporter/internal/textfile"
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
	for _, pem := range []string{tls.TLSCertPath, tls.TLSKeyPath, tls.ClientCAs} {
		if err := checkPEM(pem); err != nil {
			return err
		}
	}
	if err := toolkit.Validate(path); err != nil {
		if strings.HasPrefix(err.Error(), "yaml:") { // Yet it parsed once decoded.
			return fmt.Errorf("%w; save the file as UTF-8", err)
		}
		return err
	}
	return nil
}

// checkPEM refuses an encoding that would hide the file's first block. For a client
// CA that would go unnoticed, until every client was turned away.
func checkPEM(path string) error {
	if path == "" {
		return nil
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(raw, []byte("\ufeff-----")) || bytes.Contains(raw, []byte("-\x00-\x00-\x00-\x00-")) {
		return fmt.Errorf("%s has a byte-order mark or is in UTF-16; save it as UTF-8 without a mark", path)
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
	text, err := textfile.Read(path)
	if err != nil {
		return config, err
	}
	if err := yaml.UnmarshalStrict(text, &config); err != nil {
		if bytes.ContainsRune(text, '\u00a0') {
			return config, fmt.Errorf("%w; the file has no-break spaces, as text from a web page may: type plain ones", err)
		}
		return config, fmt.Errorf("%w; it takes the keys tls_server_config, http_server_config, basic_auth_users and rate_limit, indented with spaces", err)
	}
	config.TLSConfig.SetDirectory(filepath.Dir(path))
	return config, nil
}
