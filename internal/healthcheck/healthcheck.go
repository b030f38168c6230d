// Package healthcheck tells whether an exporter is alive, for an image that has no other program to ask with.
package healthcheck

import (
	"context"
	"errors"
	"time"

	"container_exporter/internal/client"
	"container_exporter/internal/config"
	"container_exporter/internal/web"
)

const timeout = 5 * time.Second

// Run returns nil if the exporter answers. A demand for credentials is an answer, so
// the check needs no secret, and as it trusts nothing it verifies no certificate.
func Run(ctx context.Context, settings config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	settings.Client.InsecureSkipVerify = true
	_, err := client.Get(ctx, &settings, web.HealthPath)
	if errors.Is(err, client.ErrPasswordWanted) || errors.Is(err, client.ErrCertificateWanted) || errors.Is(err, client.ErrRateLimited) {
		return nil
	}
	return err
}
