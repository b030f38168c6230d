package cli

import (
	"context"
	"errors"
	"time"

	"container_exporter/internal/cli/config"
	"container_exporter/internal/web"
)

const healthcheckTimeout = 5 * time.Second

// runHealthcheck returns nil if the exporter responds, even with a demand for credentials. It sends
// no secret and does not use the body, so it skips certificate verification.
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
