package spelling

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"cpu", "tcp", "disk", "diskIO", "docker_only", "docker_root", "web.listen-address", "listen_ip"}
	for word, want := range map[string]string{
		"cup":            "cpu",
		"diskio":         "diskIO",
		"disks":          "disk",
		"docker-only":    "docker_only",
		"dockeronly":     "docker_only",
		"listen-address": "web.listen-address",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
