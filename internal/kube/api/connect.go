// Package api speaks the little of Kubernetes' API that the exporter needs: it lists
// and watches pods and nodes, and patches a node's status.
//
// It decodes into types of its own, which have no field for a pod's environment or
// command, where secrets live, and which spare the binary Kubernetes' whole schema.
package api

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/prometheus/common/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// Credentials says where to find the API server and who to be there. With neither
// field set, they are looked for as kubectl does: in $KUBECONFIG, in ~/.kube/config,
// and in the pod's service account.
type Credentials struct {
	Kubeconfig string
	InCluster  bool
}

// Client talks to one API server. It is safe for concurrent use.
type Client struct {
	http   *http.Client
	server *url.URL
}

// redirectLog guards client-go's log, which is global and may not change while in use.
var redirectLog sync.Once

// NewClient reads the credentials, and sends nothing yet. From the first call on,
// client-go writes to its logger and not to the standard error.
func NewClient(credentials Credentials, logger *slog.Logger) (*Client, error) {
	redirectLog.Do(func() { klog.SetSlogLogger(logger) })
	config, err := credentials.load()
	if err != nil {
		return nil, err
	}
	config.UserAgent = strings.TrimSuffix("container_exporter/"+version.Version, "/")
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("the API server's address is not usable: %w", err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("the credentials for %s are not usable: %w", server.Redacted(), err)
	}
	// The transport would hand the token to wherever a redirect leads.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{&http.Client{Transport: transport, CheckRedirect: stay}, server}, nil
}

// Server returns the API server's address, fit for a log.
func (c *Client) Server() string { return c.server.Redacted() }

func (c Credentials) load() (*rest.Config, error) {
	switch {
	case c.InCluster && c.Kubeconfig != "":
		return nil, errors.New("--kubeconfig and --kube.in-cluster exclude each other: give one")
	case c.InCluster:
		return fromServiceAccount()
	case c.Kubeconfig != "":
		config, err := fromFiles(&clientcmd.ClientConfigLoadingRules{ExplicitPath: expandHome(c.Kubeconfig)})
		if clientcmd.IsEmptyConfig(err) {
			err = errors.New("it has no current-context that names a cluster: choose one with kubectl config use-context")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use the kubeconfig %s: %w", c.Kubeconfig, err)
		}
		return config, nil
	default:
		return fromUsualPlaces()
	}
}

func fromUsualPlaces() (*rest.Config, error) {
	files := clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	looked := strings.Join(files, ", ")
	config, err := fromFiles(&clientcmd.ClientConfigLoadingRules{Precedence: files})
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("cannot use the kubeconfig %s: %w", looked, err)
	}
	config, err = fromServiceAccount()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, fmt.Errorf("found no cluster in %s: give --kubeconfig or set KUBECONFIG", looked)
	}
	return config, err
}

func fromFiles(rules *clientcmd.ClientConfigLoadingRules) (*rest.Config, error) {
	merged, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*merged, &clientcmd.ConfigOverrides{}).ClientConfig()
}

func fromServiceAccount() (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	switch {
	case errors.Is(err, rest.ErrNotInCluster):
		return nil, fmt.Errorf("--kube.in-cluster works only in a pod, elsewhere give --kubeconfig: %w", err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the pod has no service account token, set automountServiceAccountToken: %w", err)
	}
	return config, err
}

// expandHome does what shells leave undone in --kubeconfig=~/file.
func expandHome(path string) string {
	below, ok := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !ok || err != nil {
		return path
	}
	return filepath.Join(home, below)
}
