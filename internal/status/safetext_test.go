package status

import "testing"

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`web "1" \ é 👩‍💻`:       `web "1" \ é 👩‍💻`,
		"a\nb\tc\r":             `a\nb\tc\r`,
		"\x1b[2Jcleared":        `\x1b[2Jcleared`,
		"C1 \u009b DEL \x7f":    `C1 \u009b DEL \x7f`,
		"gpj.\u202eexe\u2028":   `gpj.\u202eexe\u2028`,
		"bad \xff, real \ufffd": `bad \xff, real ` + "\ufffd",
	} {
		if got := SafeText(text); got != want {
			t.Errorf("SafeText(%q) = %q, want %q", text, got, want)
		}
	}
}
