// Package e2e tests the exporter's binary against real kernels, runtimes, a kubelet
// and Prometheus. The manual of the harness is the documentation of package lab.
package e2e

import (
	"testing"

	"container_exporter/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
