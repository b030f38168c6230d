package e2e

import (
	"fmt"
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
			"--label=homepage.widget.key=sesame", "--label=traefik.frontend.auth.basic=admin:$apr1$sesame",
			"--env=PGPASSWORD=sesame", "--env=MYSQL_PWD=sesame", "--env=APP_DB=app:sesame@tcp(db)/shop",
		}
		lab.StartDocker(t)
		lab.DockerRun(t, "web", flags)
		lab.Ctr{}.Run(t, "plain", flags)

		t.Run("on every route", func(t *testing.T) {
			exporter := lab.StartExporter(t, "--env.allow=APP_,PG,MYSQL_")
			for name, variable := range map[string]string{"web": "container_env_app_dbpassword", "plain": "container_env_APP_dbPassword"} {
				exporter.Await(t, "container_last_seen", lab.Labels{
					"name": name, variable: "REDACTED", "container_label_db_password": "REDACTED", "container_label_tokenizer": "bpe",
					"container_label_traefik_http_middlewares_a_basicauth_users": "REDACTED",
					"container_label_source":                                     "https://ann:REDACTED@example.test/repo",
				}, lab.Present())
			}
			expectNoSecret(t, exporter)
		})

		t.Run("unless they are named in full", func(t *testing.T) {
			lab.StartExporter(t, "--labels.allow=*,db.password,traefik.*", "--env.allow=APP_,APP_TOKEN").Await(t, "container_last_seen", lab.Labels{
				"name": "web", "container_label_db_password": "sesame", "container_env_app_token": "sesame",
				"container_label_traefik_http_middlewares_a_basicauth_users": "REDACTED", "container_env_app_dbpassword": "REDACTED",
			}, lab.Present())
		})

		t.Run("in the error of a failed start", func(t *testing.T) {
			for name, command := range map[string]string{"flag": "/app --password=sesame", "bare": "app sesame", "lines": "/app \"a\": b\nsesame"} {
				lab.Docker(t, "create", "--name", name, "--network=none", lab.Image, command)
				if _, err := lab.Try("docker", "start", name); err == nil || !strings.Contains(err.Error(), "sesame") {
					t.Fatalf("want Docker's error to have the command line; got %v", err)
				}
			}
			exporter := lab.StartExporter(t, "--log.level=debug")
			expectStatus(t, exporter, `flag .* could not be started: .*exec: REDACTED: no such file or directory`)
			expectStatus(t, exporter, `bare .* could not be started: .*exec: REDACTED: executable file not found`)
			expectStatus(t, exporter, `lines .* could not be started: .*exec: REDACTED: no such file or directory`)
			expectNoSecret(t, exporter)
		})
	})
}

func TestPodsSecretIsInNoMessage(t *testing.T) {
	lab.Run(t, lab.Node{Cluster: true}, func(t *testing.T) {
		exporter := lab.StartExporter(t, append(clusterFlags(), "--log.level=debug")...)
		lab.Kubectl(t, "create", "secret", "generic", "db", "--from-literal=password=sesame")
		lab.KubectlApply(t, fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: leaky, namespace: default}
spec:
  restartPolicy: Never
  containers:
  - name: start
    image: %q
    command: ["/app --password=$(DB_PASS)"]
    env: [{name: DB_PASS, valueFrom: {secretKeyRef: {name: db, key: password}}}]
  - name: variable
    image: %[1]q
    command: ["/absent"]
    env: [{name: CONF, value: "sesame\0"}]
`, lab.Image))
		awaitPod(t, "leaky", ".status.phase", "Failed")
		if message := podField(t, "leaky", ".status.containerStatuses[0].state.terminated.message"); !strings.Contains(message, "sesame") {
			t.Fatalf("want the kubelet's message to have the Secret; got %s", message)
		}
		expectStatus(t, exporter, `.*start .* could not be started: .*exec: REDACTED: no such file or directory`)
		expectStatus(t, exporter, `.*variable .* could not be started: .*environment variable`)
		expectNoSecret(t, exporter)
	})
}

// expectNoSecret looks in all that the exporter serves and logs.
func expectNoSecret(t *testing.T, exporter *lab.Exporter) {
	t.Helper()
	outputs := map[string]string{"the log": exporter.Log()}
	for _, route := range []string{"/metrics", "/status"} {
		body, err := lab.Get(exporter.URL(route))
		noError(t, err)
		outputs[route] = body
	}
	for name, output := range outputs {
		for line := range strings.Lines(output) {
			if strings.Contains(line, "sesame") {
				t.Errorf("%s shows a secret: %s", name, line)
				break
			}
		}
	}
}
