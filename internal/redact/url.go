package redact

import (
	"slices"
	"strings"
)

var (
	// notificationSchemes are Shoutrrr's and Apprise's, whose URLs have tokens in any of their parts.
	notificationSchemes = []string{
		"bark", "discord", "generic", "googlechat", "gotify", "gotifys", "ifttt", "join", "matrix", "mattermost", "msteams",
		"ntfy", "ntfys", "opsgenie", "pbul", "pover", "pushbullet", "pushover", "rocketchat", "slack", "teams", "telegram",
		"tgram", "zulip",
	}
	// webhookParts are in the host or path of a webhook or a heartbeat, whose path is its only secret.
	webhookParts = []string{
		"hooks.", "webhook.", "/hook/", "/hooks/", "/webhook/", "/webhooks/", "/ping/", "/api/push/", "/heartbeat/",
		"hc-ping.com/", "cronitor.link/", "nosnch.in/", "ntfy.sh/", "api.telegram.org/",
	}
)

// withoutURLSecrets replaces the secret parts of each URL and data source name in a text.
func withoutURLSecrets(text string) string {
	if !strings.Contains(text, "://") && !strings.Contains(text, "@") {
		return text
	}
	var out strings.Builder
	written := 0
	for start, field := range runs(text, func(c byte) bool { return c > ' ' && c != '"' && c != '`' }) {
		out.WriteString(text[written:start])
		writeField(&out, field)
		written = start + len(field)
	}
	out.WriteString(text[written:])
	return out.String()
}

// writeField takes text without spaces, which may be a list of URLs.
func writeField(out *strings.Builder, field string) {
	scheme := ""
	for {
		part, rest, more := strings.Cut(field, "://")
		nextScheme := ""
		if more {
			nextScheme = trailing(part, alphanumericOr("+"))
		}
		part = strings.TrimSuffix(part, nextScheme)
		if scheme == "" {
			out.WriteString(withoutDSNPassword(part))
		} else {
			out.WriteString(redactURL(strings.ToLower(scheme), part))
		}
		if !more {
			return
		}
		out.WriteString(nextScheme + "://")
		scheme = nextScheme
		field = rest
	}
}

// withoutDSNPassword is for a data source name with no scheme, such as app:password@tcp(db)/shop.
func withoutDSNPassword(text string) string {
	at := strings.LastIndexByte(text, '@')
	if at < 0 || isDigest(text[at+1:]) {
		return text
	}
	user, _, hasPassword := strings.Cut(text[:at], ":")
	if !hasPassword || user == "mailto" {
		return text
	}
	if hasSecret(text[:at]) { // The "@" may be inside it, as in Server=tcp:db;Password=p@ss.
		return Placeholder
	}
	return user + ":" + Placeholder + text[at:]
}

// isDigest takes what follows an "@". In an image's name, a tag or a port comes before it.
func isDigest(text string) bool { return hasAnyPrefix(text, []string{"sha256:", "sha512:"}) }

// redactURL takes and returns what follows a URL's "://". net/url would refuse the many that have a
// password or a template that is not escaped.
func redactURL(scheme, rest string) string {
	service, _, _ := strings.Cut(scheme, "+")
	if slices.Contains(notificationSchemes, service) {
		return Placeholder
	}
	userinfo, location := cutUserinfo(rest)
	if hasSecret(userinfo) { // The "@" may be inside it, as in db:$PORT?password=p@ss.
		return Placeholder
	}
	user, _, hasPassword := strings.Cut(userinfo, ":")
	switch {
	case hasPassword:
		userinfo = user + ":" + Placeholder + "@"
	case userinfo != "" && !strings.HasSuffix(scheme, "ssh"): // A token is often given as the user.
		userinfo = Placeholder + "@"
	}
	address, _, _ := strings.Cut(location, "?")
	host, path, _ := strings.Cut(address, "/")
	if strings.HasPrefix(scheme, "http") && path != "" && (containsAny(address, webhookParts) || hasRandomPart(path)) {
		return userinfo + host + "/" + Placeholder
	}
	return userinfo + withoutSecretParameters(location)
}

// cutUserinfo cuts after the "@" that ends the user and password, if there are any. A password may
// itself have an "@" or a "/".
func cutUserinfo(rest string) (userinfo, location string) {
	end := strings.LastIndexByte(rest, '@') + 1
	user, password, hasColon := strings.Cut(rest[:end], ":")
	if !hasColon || isPortAndPath(password) || isDigest(rest[end:]) || strings.ContainsAny(user, "/?[") {
		authority := leading(rest, func(c byte) bool { return c != '/' && c != '?' && c != ';' })
		end = strings.LastIndexByte(authority, '@') + 1
	}
	return rest[:end], rest[end:]
}

// isPortAndPath takes what lies between a ":" and an "@". "12/ab@" may as well be a password, so
// only a path element that begins with the "@", or parameters, count.
func isPortAndPath(text string) bool {
	port := leading(text, isDigit)
	after := text[len(port):]
	return port != "" && (strings.HasSuffix(after, "/@") || strings.ContainsAny(after, "?;") && strings.Contains(after, "="))
}

// hasRandomPart tells whether a path has a UUID, or a long run of digits and letters of both cases.
// A commit or a digest has one case.
func hasRandomPart(path string) bool {
	const (
		uuidLength  = 36
		uuidHyphens = 4
	)
	for _, run := range runs(path, func(c byte) bool { return isHex(c) || c == '-' }) {
		if len(run) == uuidLength && strings.Count(run, "-") == uuidHyphens {
			return true
		}
	}
	for _, run := range runs(path, isAlphanumeric) {
		if len(run) >= minTokenLength && has(run, isUpper) && has(run, isLower) && has(run, isDigit) {
			return true
		}
	}
	return false
}

func withoutSecretParameters(location string) string {
	start := strings.IndexAny(location, "?;")
	if start < 0 {
		return location
	}
	var out strings.Builder
	out.WriteString(location[:start])
	for rest := location[start:]; rest != ""; {
		parameter := leading(rest[1:], func(c byte) bool { return c != '&' && c != ';' })
		name, value, _ := strings.Cut(parameter, "=")
		out.WriteByte(rest[0])
		if value != "" && (isSecretName(name) || name == "code") { // Azure Functions' key, and OAuth's grant.
			out.WriteString(name + "=" + Placeholder)
		} else {
			out.WriteString(parameter)
		}
		rest = rest[1+len(parameter):]
	}
	return out.String()
}
