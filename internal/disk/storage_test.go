package disk

import (
	"testing"

	"container_exporter/internal/node"
)

func TestBindMountsThatAreMeasured(t *testing.T) {
	for _, c := range []struct{ flag, source, want string }{
		{"/", "/srv/shop", "/srv/shop"},
		{"/", "", ""},
		{"/srv", "/srv", "/srv"},
		{"/srv/", "/srv/shop/data/", "/srv/shop/data"},
		{"/srv", "/srv2", ""},
		{"/srv", "/srv/../etc", ""},
		{"/srv/*", "/srv/shop", "/srv/shop"},
		{"/srv/*", "/srv/shop/data", "/srv/shop/data"},
		{"/srv/**", "/srv/shop/data", "/srv/shop/data"},
		{"/srv/*", "/srv", ""},
		{"/srv/*/data", "/srv/shop/data/db", "/srv/shop/data/db"},
		{"/srv/*/data", "/srv/shop/config", ""},
		{"/mnt/disk[1-3]", "/mnt/disk2/media", "/mnt/disk2/media"},
		{"/mnt/[old]", "/mnt/[old]/media", "/mnt/[old]/media"},
	} {
		m := &Monitor{wants: Wants{BindMounts: []string{c.flag}}}
		if got := m.named(node.Volume{Source: c.source}, nil).Name; got != c.want {
			t.Errorf("with %q, a mount of %q is named %q, want %q", c.flag, c.source, got, c.want)
		}
	}
}
