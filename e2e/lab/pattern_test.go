package lab

import "testing"

func TestNarrow(t *testing.T) {
	const whole = "^TestA$/^guest$"
	for pattern, want := range map[string]string{
		"":                            whole,
		"/guest":                      whole,
		"TestA/guest/x":               whole + "/x",
		"Test(A|B)/guest/(x|y)":       whole + "/(x|y)",
		"TestA|TestB/guest/x":         whole,
		"TestA/guest/x|TestA/guest/y": whole + "/x|" + whole + "/y",
	} {
		if got := narrow(pattern, "TestA/guest"); got != want {
			t.Errorf("narrow(%q) = %q, want %q", pattern, got, want)
		}
	}
}
