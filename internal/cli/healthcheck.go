package cli

import (
	"context"
	"errors"
	"time"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/web"
)

const healthcheckTimeout = 5 * time.Second

// runHealthcheck returns nil if the exporter answers. A demand for credentials is an answer, so
// the check needs no secret, and as it trusts nothing it verifies no certificate.
func runHealthcheck(ctx context.Context, settings config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, healthcheckTimeout)
	defer cancel()
	settings.Client.InsecureSkipVerify = true
	_, err := getRoute(ctx, &settings, web.HealthPath)
	if errors.Is(err, ErrPasswordWanted) || errors.Is(err, ErrCertificateWanted) || errors.Is(err, ErrRateLimited) {
		return nil
	}
	return err
}
