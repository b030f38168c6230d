package node

import "testing"

func TestProject(t *testing.T) {
	type labels = map[string]string
	for want, c := range map[string]Record{
		"/":             {Labels: labels{LabelPodmanPod: "pair"}},
		"shop/web":      {Labels: labels{"com.docker.compose.project": "shop", "com.docker.compose.service": "web"}},
		"shop/db":       {Labels: labels{"com.docker.stack.namespace": "shop", "com.docker.swarm.service.name": "shop_db"}},
		"/_lone":        {Labels: labels{"com.docker.swarm.service.name": "_lone"}},
		"shop@ann/mail": {User: "ann", Labels: labels{"io.podman.compose.project": "shop", "com.docker.compose.service": "mail", "PODMAN_SYSTEMD_UNIT": "podman-compose@shop.service"}},
		"pair/cache":    {Unit: "cache.service", Labels: labels{LabelPodmanPod: "pair"}},
	} {
		if project, service := c.Project(); project+"/"+service != want {
			t.Errorf("%+v is %s/%s, want %s", c, project, service, want)
		}
	}
}
