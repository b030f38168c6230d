package containerd

import (
	"bytes"
	"maps"
	"testing"

	containersapi "github.com/containerd/containerd/api/services/containers/v1"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"container_exporter/internal/node"
	"container_exporter/internal/source/oci"
)

const fullSpec = `{
	"process": {"env": ["APP_MODE=fast", "TOKEN=secret"]},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
		{"destination": "/dev/shm", "type": "bind", "source": "/run/shm", "options": ["rbind", "rw"]},
		{"destination": "/run", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "strictatime", "mode=755", "size=65536k"]},
		{"destination": "/devices", "type": "none", "source": "/srv/devices", "options": ["ro", "rbind", "rw"]},
		{"destination": "/etc/app", "type": "bind", "source": "/etc/app", "options": ["rbind", "ro"]},
		{"destination": "/cache", "type": "bind", "source": "/hidden"},
		{"destination": "cache/", "type": "tmpfs", "source": "tmpfs", "options": ["size=1m"]}
	],
	"linux": {"cgroupsPath": "/default/web", "resources": {"cpu": {"shares": 512}}}
}`

func encode(tb testing.TB, specJSON string) []byte {
	tb.Helper()
	encoded, err := proto.Marshal(&containersapi.Container{
		ID: "web", Labels: map[string]string{"note": "caf?", "empty": ""}, Spec: &anypb.Any{Value: []byte(specJSON)},
	})
	if err != nil {
		tb.Fatal(err)
	}
	return encoded
}

func TestDecodeSpec(t *testing.T) {
	r := decodeRecord("default", encode(t, fullSpec), node.EnvPrefixes{"APP_"})
	want := oci.Settings{
		Env: map[string]string{"APP_MODE": "fast"}, Cgroups: []string{"/default/web"}, CPUShares: 512,
		Volumes: []node.Volume{{Source: "/srv/devices", Destination: "/devices"}, {Destination: "/cache"}},
	}
	if diff := cmp.Diff(want, r.spec); r.err != nil || diff != "" {
		t.Errorf("error %v, (-want +got):\n%s", r.err, diff)
	}
}

func TestOddRecordsKeepTheirNames(t *testing.T) {
	latin1 := bytes.Replace(encode(t, "not JSON"), []byte("caf?"), []byte("caf\xe9"), 1)
	r := decodeRecord("default", latin1, nil)
	if r.err == nil {
		t.Error("no error for the spec")
	}
	if diff := cmp.Diff(map[string]string{"note": "caf\xe9", "empty": ""}, r.labels); r.id != "web" || diff != "" {
		t.Errorf("id %q, labels (-want +got):\n%s", r.id, diff)
	}
}

// FuzzDecodeRecord holds the decoder to the generated one, wherever that accepts.
func FuzzDecodeRecord(f *testing.F) {
	f.Add(encode(f, fullSpec))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		r := decodeRecord("default", encoded, nil)
		var want containersapi.Container
		if proto.Unmarshal(encoded, &want) != nil {
			return
		}
		if r.id != want.GetID() || r.image != want.GetImage() || !maps.Equal(r.labels, want.GetLabels()) {
			t.Errorf("got %+v, want %v", r, &want)
		}
	})
}

func TestAttemptIsKnownBeforeCRIAnswers(t *testing.T) {
	var o record
	if err := o.decodeCRIMetadata([]byte(`{"Metadata": {"Config": {"metadata": {"name": "app", "attempt": 7}}}}`)); err != nil || o.attempt != 7 {
		t.Errorf("got attempt %d and %v", o.attempt, err)
	}
}
