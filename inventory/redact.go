package inventory

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Redacted is served in place of a secret.
const Redacted = "REDACTED"

// secretWords mark a key whose value is a secret. Each may also be written as two words,
// as in api_key, private-key and basicAuth.
var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token", "basicauth", "digestauth", "credentials", "apikey", "privatekey",
}

// These match a password in a URL, as "://user:password@" or "?password=", and capture what comes before it.
var (
	urlPassword  = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+@`)
	urlParameter = regexp.MustCompile(`(?i)([?&;](?:password|passwd|pwd|secret|token|api_?key)=)[^\s&;]+`)
)

// Redact returns the value of a label or variable as it may be served: [Redacted] if its key
// has a word such as "password" or "token", and otherwise without the password of any URL in it.
func Redact(key, value string) string {
	if value != "" && namesSecret(key) {
		return Redacted
	}
	return urlParameter.ReplaceAllString(urlPassword.ReplaceAllString(value, "${1}"+Redacted+"@"), "${1}"+Redacted)
}

func namesSecret(key string) bool {
	// "pAsSwOrD" is one word, and "dbPassword" two.
	return hasSecretWord(key) || hasSecretWord(camelCase.ReplaceAllString(key, "$1$3 $2$4"))
}

// camelCase matches the two letters between which a word ends: in dbPassword, and in DBPassword.
var camelCase = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)

func hasSecretWord(key string) bool {
	previous := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(key), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(secretWords, word) || slices.Contains(secretWords, previous+word) {
			return true
		}
		previous = word
	}
	return false
}
