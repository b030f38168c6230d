package redact

import (
	"slices"
	"strings"
)

// The lists that a name is judged by, all in lower case.
var (
	// secretParts count anywhere among a name's letters, as in PGPASSWORD and DISCORD_HOOK_URL.
	secretParts = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "token", "credential", "apikey", "privatekey",
		"cookie", "bearer", "jwt", "mnemonic", "accesscode", "activationcode", "connectionstring",
		// To know these addresses is to be allowed to use them.
		"webhook", "hookurl", "pingurl", "notificationurl", "shoutrrr", "appriseurl", "healthchecksuuid",
		// These take a token or a password as a bare argument.
		"tlsdns", "acmedns", "jaasconfig", "sftpusers", "snmpcommunity", "plexclaim", "otlpheaders",
	}
	// secretEndings count as a word or at the end of one, as in MYSQL_PWD and DBPASS.
	secretEndings = []string{"pass", "pwd", "pw", "key", "keys", "auth", "salt", "psk"}
	// secretWords are too short or too common to count inside another word.
	secretWords = []string{"cred", "creds", "dsn", "otp", "totp", "pat", "pepper", "pin", "seed", "sig", "signature", "sk"}
	// harmlessWords only look like one of the above.
	harmlessWords = []string{
		"tokenizer", "tokenizers", "secretary", "passwordless", "bypass", "compass", "monkey", "turnkey", "valkey",
		"author", "authors", "authority", "authoritative", "authelia", "authentik",
	}
	// commandEndings end the name of a command line, in which any argument may be a secret. After the
	// usual words come the labels of nerdctl, the kubelet, Watchtower and docker-volume-backup.
	commandEndings = []string{
		"command", "cmd", "args", "nerdctlhealthcheck", "prestophandler",
		"precheck", "postcheck", "preupdate", "postupdate",
		"archivepre", "archivepost", "processpre", "processpost", "copypre", "copypost", "prunepre", "prunepost",
	}
)

// isSecretName tells whether the value that a label, variable, flag or parameter names must be hidden.
func isSecretName(name string) bool {
	var joined strings.Builder
	joined.Grow(len(name))
	for _, letters := range runs(withoutRouterName(name), isLetter) {
		for letters != "" {
			word := strings.ToLower(firstWord(letters))
			letters = letters[len(word):]
			if slices.Contains(harmlessWords, word) {
				continue
			}
			if strings.HasPrefix(word, "auth") || hasAnySuffix(word, secretEndings) || slices.Contains(secretWords, word) {
				return true
			}
			joined.WriteString(word)
		}
	}
	return containsAny(joined.String(), secretParts) || hasAnySuffix(joined.String(), commandEndings)
}

// firstWord splits camel case: it returns db of dbPassword, and DB of DBPassword.
func firstWord(letters string) string {
	capitals := leading(letters, isUpper)
	if len(capitals) > 1 && len(capitals) < len(letters) {
		return capitals[:len(capitals)-1]
	}
	small := leading(letters[len(capitals):], isLower)
	return letters[:len(capitals)+len(small)]
}

// withoutRouterName returns the option of a label of a Traefik router or service, and any other name
// whole. In traefik.http.routers.auth.rule, "auth" is the application's name.
func withoutRouterName(name string) string {
	if !strings.HasPrefix(name, "traefik.") {
		return name
	}
	const (
		kind   = 2
		option = 4
	)
	parts := strings.SplitN(name, ".", option+1)
	if len(parts) > option && (parts[kind] == "routers" || parts[kind] == "services") {
		return parts[option]
	}
	return name
}
