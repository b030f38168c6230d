package containerd

import (
	"context"
	"errors"
	"strings"

	snapshotsapi "github.com/containerd/containerd/api/services/snapshots/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/follow"
)

// Snapshot names a container's root file system.
type Snapshot struct{ Namespace, Snapshotter, Key string }

// LayerOf connects to a containerd for the directory that a snapshot's writes go to. It is for
// Docker, whose own API does not tell that of a container in containerd's image store.
func LayerOf(ctx context.Context, socket follow.Socket, snapshot Snapshot) (string, error) {
	conn, closeConn, err := cri.Dial(ctx, socket)
	if err != nil {
		return "", err
	}
	defer closeConn()
	return (&client{conn: conn}).layerOf(ctx, snapshot)
}

// layerOf returns "" for a snapshot that is gone, or that is mounted from a device, as on btrfs and ZFS.
func (c *client) layerOf(ctx context.Context, snapshot Snapshot) (string, error) {
	reply, err := snapshotsapi.NewSnapshotsClient(c.conn).Mounts(inNamespace(ctx, snapshot.Namespace),
		&snapshotsapi.MountsRequest{Snapshotter: snapshot.Snapshotter, Key: snapshot.Key})
	for _, mount := range reply.GetMounts() {
		if mount.GetType() == "bind" {
			return mount.GetSource(), nil
		}
		for _, option := range mount.GetOptions() {
			if dir, ok := strings.CutPrefix(option, "upperdir="); ok {
				return dir, nil
			}
		}
	}
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.Unavailable {
		return "", err
	}
	return "", nil
}
