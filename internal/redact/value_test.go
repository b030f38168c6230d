package redact

import (
	"strings"
	"testing"
)

// The keys in this file are from the manuals, sources and example Compose files of the projects that
// are named. The values are made up, and the verdicts are model-labelled.

func TestPublishedSecretKeysAreRedacted(t *testing.T) {
	for project, keys := range map[string]string{
		"Homepage": `homepage.widget.key homepage.widgets[0].key homepage.widget.password homepage.widget.token homepage.widget.salt
			homepage.widget.headers.X-Auth-Key HOMEPAGE_VAR_PLEX_KEY`,
		"Traefik": `traefik.frontend.auth.basic traefik.http.middlewares.a.basicauth.users traefik.http.middlewares.a.digestauth.users
			traefik.http.middlewares.a.forwardauth.tls.key traefik.http.middlewares.a.ratelimit.redis.password
			traefik.http.middlewares.a.headers.customrequestheaders.Authorization CF_DNS_API_TOKEN`,
		"Caddy": `caddy.basicauth.admin caddy.tls.dns`,
		"Watchtower": `REPO_PASS WATCHTOWER_HTTP_API_TOKEN WATCHTOWER_NOTIFICATION_URL WATCHTOWER_NOTIFICATION_SLACK_HOOK_URL
			WATCHTOWER_NOTIFICATION_EMAIL_SERVER_PASSWORD com.centurylinklabs.watchtower.lifecycle.pre-update
			com.centurylinklabs.watchtower.lifecycle.post-check`,
		"Ofelia":               `ofelia.job-exec.datecron.command ofelia.job-exec.datecron.slack-webhook ofelia.job-exec.datecron.smtp-password`,
		"docker-volume-backup": `docker-volume-backup.archive-pre docker-volume-backup.archive-post`,
		"Diun": `DIUN_NOTIF_DISCORD_WEBHOOKURL DIUN_NOTIF_TELEGRAM_TOKEN DIUN_NOTIF_APPRISE_URLS DIUN_NOTIF_MQTT_PASSWORD
			DIUN_WATCH_HEALTHCHECKS_UUID`,
		"official images": `PGPASSWORD MYSQL_PWD POSTGRES_PASSWORD MYSQL_ROOT_PASSWORD MARIADB_ROOT_PASSWORD_HASH MONGO_INITDB_ROOT_PASSWORD
			RABBITMQ_DEFAULT_PASS COUCHDB_SECRET ME_CONFIG_MONGODB_ADMINPASSWORD ME_CONFIG_SITE_COOKIESECRET WORDPRESS_AUTH_KEY
			WORDPRESS_NONCE_SALT OBJECTSTORE_S3_KEY SECRET_KEY_BASE APP_DB_PASSWD DOCKER_INFLUXDB_INIT_ADMIN_TOKEN`,
		"self-hosted applications": `APP_KEY ACTIVATION_CODE BASIC_AUTH CS2_RCONPW TV_PW DB_PASS ENCRYPTION_SALT GOOGLE_API_KEY JWT_SECRET
			OVERLEAF_LDAP_BIND_CREDENTIALS SHOUTRRR_URL STORAGE_ACCESS_KEY SUDO_PASSWORD VPN_ADDL_PASSWORDS VPN_IPSEC_PSK WEBPASSWORD
			WIREGUARD_PRESHARED_KEY AUTHENTIK_SECRET_KEY globalSettings__mail__smtp__password sonar.jdbc.password`,
		"runtimes": `nerdctl/healthcheck annotation.io.kubernetes.container.preStopHandler`,
	} {
		for key := range strings.FieldsSeq(keys) {
			if got := Value(key, "sesame"); got != Placeholder {
				t.Errorf("%s: %s is served as %q", project, key, got)
			}
		}
	}
}

func TestPublishedHarmlessKeysStay(t *testing.T) {
	const hex = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	for key, value := range map[string]string{
		"org.opencontainers.image.authors":     "Example Maintainers <ops@example.test>",
		"org.opencontainers.image.created":     "2026-01-02T03:04:05Z",
		"org.opencontainers.image.description": "Basic setup of a proxy that checks a bearer token, a password or a key.",
		"org.opencontainers.image.licenses":    "Apache-2.0",
		"org.opencontainers.image.revision":    hex[:40],
		"org.opencontainers.image.source":      "https://example.test/team/webhook",
		"org.opencontainers.image.url":         "https://example.test/team/app/tree/" + hex[:40],
		"org.opencontainers.image.base.name":   "example.test:5000/base:1@sha256:" + hex,
		"org.label-schema.vcs-url":             "git@example.test:team/app.git",
		"maintainer":                           "ops@example.test",
		"tokenizer.model":                      "bpe",

		"com.docker.compose.project":     "secrets",
		"com.docker.compose.service":     "auth",
		"com.docker.compose.config-hash": hex,
		"com.docker.stack.namespace":     "token",
		"com.docker.swarm.service.name":  "shop_auth",
		"com.docker.swarm.task.id":       "x7k2m9q4w8e1r5t3y6u0i2o4p",
		"com.docker.swarm.task.name":     "shop_auth.1.x7k2m9q4w8e1r5t3y6u0i2o4p",
		"io.podman.compose.project":      "shop",
		"io.containers.autoupdate":       "registry",
		"PODMAN_SYSTEMD_UNIT":            "podman-compose@shop.service",

		"io.kubernetes.pod.name":                          "sk-frontend-7d9f8b6c5-x2k4p",
		"io.kubernetes.pod.namespace":                     "external-secrets",
		"io.kubernetes.pod.uid":                           "304f6c86-d20b-45aa-95ad-db5edc2e8b43",
		"io.kubernetes.container.name":                    "webhook",
		"io.cri-containerd.kind":                          "container",
		"batch.kubernetes.io/job-name":                    "rotate-keys-29012345",
		"annotation.io.kubernetes.container.ports":        `[{"name":"auth","containerPort":4444,"protocol":"TCP"}]`,
		"annotation.io.kubernetes.container.restartCount": "0",

		"com.hashicorp.nomad.alloc_id":             "304f6c86-d20b-45aa-95ad-db5edc2e8b43",
		"com.hashicorp.nomad.job_name":             "auth",
		"com.hashicorp.nomad.task_name":            "server",
		"com.amazonaws.ecs.cluster":                "Shop-EcsCluster97242B84-aB3dE5fG7hJ9",
		"com.amazonaws.ecs.container-name":         "web",
		"com.amazonaws.ecs.task-arn":               "arn:aws:ecs:eu-west-1:123456789012:task/shop/" + hex[:32],
		"com.amazonaws.ecs.task-definition-family": "ShopStackServiceTaskDef1922A00F",

		"nerdctl/name":     "web",
		"nerdctl/networks": `["bridge"]`,
		"nerdctl/ports":    `[{"HostPort":8080,"ContainerPort":80,"Protocol":"tcp","HostIP":"0.0.0.0"}]`,
		"nerdctl/log-uri":  "binary:///usr/bin/nerdctl?_NERDCTL_INTERNAL_LOGGING=%2Fvar%2Flib%2Fnerdctl%2F1935db59",

		"traefik.enable":                                         "true",
		"traefik.frontend.rule":                                  "Host:auth.example.test",
		"traefik.http.routers.authentik.rule":                    "Host(`auth.example.test`, `example.test`) && PathPrefix(`/auth`, `/token`)",
		"traefik.http.routers.webhook.rule":                      "Host(`hooks.example.test`)",
		"traefik.http.routers.keycloak.middlewares":              "auth@file,limit@docker",
		"traefik.http.routers.a.tls.certresolver":                "acme",
		"traefik.http.services.webhook.loadbalancer.server.port": "9000",
		"traefik.http.middlewares.a.redirectregex.replacement":   "https://$1$2/path",
		"caddy":               "service.example.test",
		"caddy.reverse_proxy": "{{upstreams 80}}",

		"homepage.group":                        "Media",
		"homepage.href":                         "https://films.example.test/",
		"homepage.widget.url":                   "http://films:8096",
		"homepage.widget.fields":                `["movies","series"]`,
		"com.centurylinklabs.watchtower.enable": "true",
		"com.centurylinklabs.watchtower.lifecycle.pre-update-timeout": "5",
		"ofelia.job-exec.datecron.schedule":                           "@every 5s",
		"diun.include_tags":                                           `^\d+\.\d+$`,
		"com.datadoghq.ad.check_names":                                `["mysql"]`,

		"POSTGRES_USER":              "app",
		"MYSQL_DATABASE":             "shop",
		"CASSANDRA_SEEDS":            "db-0,db-1",
		"AUTHENTIK_POSTGRESQL__HOST": "db",
		"KEYCLOAK_ADMIN":             "admin",
		"KEYBOARD":                   "en-us-qwerty",
		"ALLOW_SIGNUP":               "false",
		"REDIS_URL":                  "redis://cache:6379/0",
		"PUID":                       "1000",
		"TZ":                         "Europe/Paris",
	} {
		if got := Value(key, value); got != value {
			t.Errorf("%s=%s is served as %s", key, value, got)
		}
	}
}

func TestRedactFindsWordsInAnySpelling(t *testing.T) {
	for key := range strings.FieldsSeq(`key api.version.key sshKey SSHKey SSHKEY keys auth authn OAuth2 DBPASS dbPass DBPassword pAsSwOrD
		password2 ssh-passphrase example.com/token aws_credentials_json tokenizer.token traefik.http.routers.a.password`) {
		if got := Value(key, "sesame"); got != Placeholder {
			t.Errorf("%s is served as %q", key, got)
		}
	}
	for key := range strings.FieldsSeq("tokenizer secretary PASSWORDLESS private author VALKEY_HOST CACHE_BYPASS PATH mapping") {
		if got := Value(key, "shown"); got != "shown" {
			t.Errorf("%s is served as %q", key, got)
		}
	}
	if got := Value("password", ""); got != "" {
		t.Errorf("an empty value, which is no label, became %q", got)
	}
}

func TestRedactHidesAValueByItsShape(t *testing.T) {
	random := strings.Repeat("Se5ame", 6)
	for _, value := range []string{
		"admin:$apr1$Se5ame12$" + random, "admin:$$apr1$$Se5ame12$$" + random, "admin $2y$05$" + random, "$6$salt$" + random,
		"admin:{SHA}" + random, "$argon2id$v=19$m=65536,t=3,p=4$" + random, "admin:realm:" + strings.Repeat("5e", 16), "JDJhJDE0J" + random,

		"Bearer sesame", "X-Upstream Bearer se5ame", "Basic YWRtaW46c2VzYW1l", "eyJhbGciOiJIUzI1NiJ9.e30." + random,
		"-----BEGIN PRIVATE KEY-----\nsesame", "ghp_" + random, "use glpat-" + random, "claim-" + random, "sk-" + strings.Repeat("5e", 16),

		"host=db user=app password=sesame", "host=db password = 'open sesame'", "Server=db;Uid=app;Pwd=sesame;", "-Ddb.password=sesame",
		"Server=tcp:db;Password=p@sesame", "PGPASSWORD=sesame pg_dump", "/app --password sesame", "/app --web.auth-token=sesame",
		"mysqldump -uroot -psesame shop", "redis-cli -a sesame save", "curl -u admin:sesame example.test",

		`[{"server": "%%host%%", "password": "sesame"}]`, `{"opts":{"splunk-token":"sesame"}}`, `["{\"apiKey\":\"sesame\"}"]`,
		`[{"name":"DB_PASS","value":"sesame"}]`, `["/app","--token","sesame"]`, `{"exec":{"command":["/login","sesame"]}}`,
		"user: app\npassword: sesame", "X-Api-Key: sesame", "Host(`example.test`) && Header(`X-Api-Key`, `sesame`)",
	} {
		if got := Value("note", value); got != Placeholder {
			t.Errorf("%s is served as %s", value, got)
		}
	}
}

func TestRedactReadsOtherProgramsSettings(t *testing.T) {
	for _, c := range []struct {
		key, value string
		isSecret   bool
	}{
		{"caddy.reverse_proxy.header_up", "X-Api-Key sesame", true},
		{"caddy.reverse_proxy.header_up", "Authorization Token sesame", true},
		{"caddy.reverse_proxy.header_up", "Host example.test", false},
		{"REDIS_CONFIG", "maxmemory 1gb\n  requirepass sesame\n", true},
		{"SETTINGS", "<db><password>sesame</password></db>", true},
		{"SETTINGS", "<db><port>5432</port></db>", false},
		{"GITLAB_OMNIBUS_CONFIG", "external_url 'https://example.test'; gitlab_rails['smtp_password'] = 'sesame'", true},
		{"MYSQL_OPTS", "-uroot -psesame", true},
		{"CURL_OPTS", "-u admin:sesame", true},
		{"JAVA_OPTS", "-Xmx512m -p lib", false},
		{"SFTP_USERS", "ann:sesame:1001", true},
		{"OTEL_EXPORTER_OTLP_HEADERS", "x-team=sesame", true},
		{"org.opencontainers.image.title", "Auth Service", false},
		{"org.opencontainers.image.description", "password manager for teams", false},
	} {
		want := c.value
		if c.isSecret {
			want = Placeholder
		}
		if got := Value(c.key, c.value); got != want {
			t.Errorf("%s=%q is served as %q, want %q", c.key, c.value, got, want)
		}
	}
}

func TestRedactKeepsTheRestOfAURL(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://app:p@ss@db:5432/shop":       "postgres://app:REDACTED@db:5432/shop",
		"postgres://app:se/same@db/shop":         "postgres://app:REDACTED@db/shop",
		"postgres://app:12/sesame@db/shop":       "postgres://app:REDACTED@db/shop",
		"smtp://ops@example.test:sesame@mail":    "smtp://ops@example.test:REDACTED@mail",
		"redis://:sesame@a, redis://:sesame@b":   "redis://:REDACTED@a, redis://:REDACTED@b",
		"redis://:sesame@a,redis://:sesame@b":    "redis://:REDACTED@a,redis://:REDACTED@b",
		"https://sesame@example.test/42":         "https://REDACTED@example.test/42",
		"app:pw@tcp(db)/shop":                    "app:REDACTED@tcp(db)/shop",
		"app:pw@/shop":                           "app:REDACTED@/shop",
		`{"url":"http://a:80","to":"a@b.test"}`:  `{"url":"http://a:80","to":"a@b.test"}`,
		"mysql://db?user=a&Password=sesame&x=1":  "mysql://db?user=a&Password=REDACTED&x=1",
		"sqlserver://db:1433;password=p@sesame":  "sqlserver://db:1433;password=REDACTED",
		"mysql://db:$PORT?password=p@sesame":     "mysql://REDACTED",
		"https://example.test/a?access_token=xy": "https://example.test/a?access_token=REDACTED",

		"https://hooks.example.test/services/T0/B0/sesame":          "https://hooks.example.test/REDACTED",
		"https://example.test/api/webhooks/1/sesame":                "https://example.test/REDACTED",
		"https://example.test/api/push/sesame?status=up":            "https://example.test/REDACTED",
		"https://example.test/304f6c86-d20b-45aa-95ad-db5edc2e8b43": "https://example.test/REDACTED",
		"https://example.test/s/Se5ameSe5ameSe5ameSe5ame":           "https://example.test/REDACTED",
		"gotify://example.test/sesame slack://bot@se/same":          "gotify://REDACTED slack://REDACTED",

		"https://example.test:8443/@ann": "https://example.test:8443/@ann",
		"ssh://git@example.test:22/repo": "ssh://git@example.test:22/repo",
		"mailto:ops@example.test":        "mailto:ops@example.test",
	} {
		if got := Value("url", value); got != want {
			t.Errorf("%s is served as %s, want %s", value, got, want)
		}
	}
}

func TestRedactTakesNerdctlsErrorAsAMessage(t *testing.T) {
	got := Value("nerdctl/error", `runc create failed: exec: "app sesame": executable file not found in $PATH: unknown`)
	if want := "runc create failed: exec: REDACTED: executable file not found in $PATH"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
