package inventory

import "testing"

func TestRedactByKey(t *testing.T) {
	for _, key := range []string{
		"traefik.http.middlewares.a.basicauth.users", "traefik.http.middlewares.a.digestAuth.users", "db.password", "PASSWD",
		"ssh-passphrase", "CLIENT_SECRET", "example.com/token", "aws_credentials_json", "apikey", "STRIPE_API_KEY", "api-key",
		"tls.private_key", "privateKey", "dbPassword", "DBPassword", "pAsSwOrD", "password2",
	} {
		if got := Redact(key, "sesame"); got != Redacted {
			t.Errorf("%s is served as %q", key, got)
		}
	}
	for _, key := range []string{"tokenizer", "secretary", "PASSWORDLESS", "api.version.key", "key", "private", "author"} {
		if got := Redact(key, "shown"); got != "shown" {
			t.Errorf("%s is served as %q", key, got)
		}
	}
	if got := Redact("password", ""); got != "" {
		t.Errorf("an empty value, which is no label, became %q", got)
	}
}

func TestRedactPasswordsInURLs(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://app:p@ss@db:5432/shop":     "postgres://app:REDACTED@db:5432/shop",
		"redis://:sesame@a, redis://:sesame@b": "redis://:REDACTED@a, redis://:REDACTED@b",
		"https://example.test:8443/@ann":       "https://example.test:8443/@ann",
		"ssh://git@example.test:22/repo":       "ssh://git@example.test:22/repo",
		"Example <ops@example.test>":           "Example <ops@example.test>",
	} {
		if got := Redact("url", value); got != want {
			t.Errorf("%s is served as %s, want %s", value, got, want)
		}
	}
}

func TestPasswordAmongAURLsParameters(t *testing.T) {
	if got := Redact("db", "jdbc:mysql://db/shop?user=app&Password=sesame&ssl=1"); got != "jdbc:mysql://db/shop?user=app&Password=REDACTED&ssl=1" {
		t.Errorf("got %s", got)
	}
}
