package e2e

import (
	"strings"
	"testing"

	"container_exporter/e2e/lab"
)

func TestSecretsAreRedacted(t *testing.T) {
	lab.Run(t, lab.Node{}, func(t *testing.T) {
		const traefik = "traefik.http.middlewares.a.basicauth.users"
		flags := []string{
			"--label=" + traefik + "=admin:sesame", "--label=db.password=sesame", "--label=tokenizer=bpe",
			"--label=source=https://ann:sesame@example.test/repo", "--env=APP_dbPassword=sesame", "--env=APP_TOKEN=sesame",
		}
		lab.StartDocker(t)
		lab.DockerRun(t, "web", flags)
		lab.Ctr{}.Run(t, "plain", flags)

		t.Run("on every route", func(t *testing.T) {
			exporter := lab.StartExporter(t, "--env.allow=APP_")
			for name, variable := range map[string]string{"web": "container_env_app_dbpassword", "plain": "container_env_APP_dbPassword"} {
				exporter.Await(t, "container_last_seen", lab.Labels{
					"name": name, variable: "REDACTED", "container_label_db_password": "REDACTED", "container_label_tokenizer": "bpe",
					"container_label_traefik_http_middlewares_a_basicauth_users": "REDACTED",
					"container_label_source":                                     "https://ann:REDACTED@example.test/repo",
				}, lab.Present())
			}
			for _, route := range []string{"/metrics", "/status"} {
				if body, err := lab.Get(exporter.URL(route)); err != nil || strings.Contains(body, "sesame") || !strings.Contains(body, "REDACTED") {
					t.Errorf("%s shows a secret, or no label at all: %v", route, err)
				}
			}
		})

		t.Run("unless they are named in full", func(t *testing.T) {
			lab.StartExporter(t, "--labels.allow=*,db.password,traefik.*", "--env.allow=APP_,APP_TOKEN").Await(t, "container_last_seen", lab.Labels{
				"name": "web", "container_label_db_password": "sesame", "container_env_app_token": "sesame",
				"container_label_traefik_http_middlewares_a_basicauth_users": "REDACTED", "container_env_app_dbpassword": "REDACTED",
			}, lab.Present())
		})
	})
}
