package host

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAUsersPathLeadsOnlyToTheirOwnFiles(t *testing.T) {
	root, uid := t.TempDir(), cmp.Or(os.Geteuid(), 4242)
	at := func(name string) string { return filepath.Join(root, name) }
	err := errors.Join(
		os.Mkdir(at("home"), 0o700), os.Mkdir(at("home/dir"), 0o700), unix.Mkfifo(at("home/pipe"), 0o600),
		os.WriteFile(at("home/dir/own"), []byte("mine"), 0o600), os.WriteFile(at("home/large"), []byte(strings.Repeat("x", 9)), 0o600),
		os.WriteFile(at("secret"), []byte("root's"), 0o600), os.Link(at("secret"), at("home/hard")),
		os.Symlink("dir/own", at("home/link")), os.Symlink("dir", at("home/linked")),
	)
	for _, name := range []string{"home", "home/dir", "home/dir/own", "home/large", "home/pipe", "home/link", "home/linked"} {
		err = errors.Join(err, os.Lchown(at(name), uid, -1))
	}
	if err != nil {
		t.Fatal(err)
	}
	if content, _, err := UID(uid).ReadFile(root, "/home/dir/own", 8); string(content) != "mine" {
		t.Errorf("read %q, %v", content, err)
	}
	refused := []string{"/home/link", "/home/linked/own", "/home/pipe", "/home/large", "/home/dir"}
	if os.Geteuid() == 0 { // Only root can make another's file.
		refused = append(refused, "/secret", "/home/hard", "/home/../secret", "/")
	}
	for _, path := range refused {
		if content, _, err := UID(uid).ReadFile(root, path, 8); err == nil {
			t.Errorf("%s gave %q", path, content)
		}
	}
}
