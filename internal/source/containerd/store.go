package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	contentapi "github.com/containerd/containerd/api/services/content/v1"
	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	introspectionapi "github.com/containerd/containerd/api/services/introspection/v1"
	snapshotsapi "github.com/containerd/containerd/api/services/snapshots/v1"

	"container_exporter/internal/node"
	"container_exporter/internal/source/cri"
	"container_exporter/internal/source/follow"
)

// The labels by which containerd's garbage collector finds what a blob holds, and CRI's of the sandbox image.
const (
	labelPrefixBlob     = "containerd.io/gc.ref.content"
	labelPrefixSnapshot = "containerd.io/gc.ref.snapshot."
	labelPinned         = "io.cri-containerd.pinned"
)

// announceStore asks at each listing until containerd has answered.
func (s *connection) announceStore(ctx context.Context) {
	if s.isUsers() || s.hasStore {
		return
	}
	dirs, err := s.client.directories(ctx)
	if err != nil {
		s.Logger.Debug("Cannot ask containerd where its store is", "err", err)
		return
	}
	s.hasStore = true
	s.Lock()
	defer s.Unlock()
	s.SetStore(node.Store{Runtime: node.Containerd, Address: s.address, Root: path.Dir(dirs.Content), Followed: strings.Join(s.Namespaces, ",")})
}

// Directories are the host's paths of containerd's plugins.
type Directories struct {
	Content string
	// Snapshotters has those that work, by name. One that does not tell its directory has "".
	Snapshotters map[string]string
}

func (c *client) directories(ctx context.Context) (Directories, error) {
	const content, snapshotter = "io.containerd.content.v1", "io.containerd.snapshotter.v1"
	reply, err := introspectionapi.NewIntrospectionClient(c.conn).Plugins(ctx,
		&introspectionapi.PluginsRequest{Filters: []string{"type==" + content, "type==" + snapshotter}})
	if err != nil {
		return Directories{}, err
	}
	dirs := Directories{Snapshotters: map[string]string{}}
	for _, plugin := range reply.GetPlugins() {
		root := plugin.GetExports()["root"]
		switch {
		case plugin.GetInitErr() != nil:
		case plugin.GetType() == snapshotter:
			dirs.Snapshotters[plugin.GetID()] = root
		case root != "":
			dirs.Content = root
		}
	}
	if !path.IsAbs(dirs.Content) {
		return Directories{}, errors.New("it does not tell where its content store is")
	}
	return dirs, nil
}

// Store is a connection for asking what containerd keeps on disk.
type Store struct {
	client    client
	closeConn func()
}

// OpenStore connects to one of root's containerds.
func OpenStore(ctx context.Context, socket follow.Socket) (*Store, error) {
	conn, closeConn, err := cri.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	return &Store{client: client{conn: conn}, closeConn: closeConn}, nil
}

// Close ends the connection.
func (s *Store) Close() { s.closeConn() }

// Directories takes one call.
func (s *Store) Directories(ctx context.Context) (Directories, error) {
	return s.client.directories(ctx)
}

// Namespaces takes one call.
func (s *Store) Namespaces(ctx context.Context) ([]string, error) { return s.client.namespaces(ctx) }

// StoredImage is one name of an image.
type StoredImage struct {
	// Target is the digest of its index or manifest.
	Target string
	// IsPinned is true of Kubernetes' sandbox image, from containerd 1.7.
	IsPinned bool
}

// Images takes one call.
func (s *Store) Images(ctx context.Context, namespace string) ([]StoredImage, error) {
	reply, err := imagesapi.NewImagesClient(s.client.conn).List(inNamespace(ctx, namespace), &imagesapi.ListImagesRequest{})
	var images []StoredImage
	for _, image := range reply.GetImages() {
		images = append(images, StoredImage{Target: image.GetTarget().GetDigest(), IsPinned: image.GetLabels()[labelPinned] == "pinned"})
	}
	return images, err
}

// StoredBlob is a file of the content store, and what it keeps from being collected.
type StoredBlob struct {
	Size      uint64
	Blobs     []string
	Snapshots []Snapshot
}

// Blobs takes one call, and returns them by digest.
func (s *Store) Blobs(ctx context.Context, namespace string) (map[string]StoredBlob, error) {
	ctx, cancel := context.WithTimeout(inNamespace(ctx, namespace), follow.ListTimeout)
	defer cancel()
	blobs := map[string]StoredBlob{}
	stream, err := contentapi.NewContentClient(s.client.conn).List(ctx, &contentapi.ListContentRequest{})
	for err == nil {
		var reply *contentapi.ListContentResponse
		reply, err = stream.Recv()
		for _, info := range reply.GetInfo() {
			blobs[info.GetDigest()] = storedBlob(namespace, info)
		}
	}
	return blobs, unlessEnded(err)
}

func storedBlob(namespace string, info *contentapi.Info) StoredBlob {
	blob := StoredBlob{Size: uint64(max(info.GetSize(), 0))}
	for label, value := range info.GetLabels() {
		if strings.HasPrefix(label, labelPrefixBlob) {
			blob.Blobs = append(blob.Blobs, value)
		}
		if rest, ok := strings.CutPrefix(label, labelPrefixSnapshot); ok {
			snapshotter, _, _ := strings.Cut(rest, "/")
			blob.Snapshots = append(blob.Snapshots, Snapshot{Namespace: namespace, Snapshotter: snapshotter, Key: value})
		}
	}
	return blob
}

// StoredSnapshot is a layer.
type StoredSnapshot struct {
	// Parent is the key of the layer below it, or "".
	Parent    string
	IsActive  bool
	CreatedAt time.Time
}

// Snapshots takes one call for each snapshotter. It leaves out views, which have no files of their own.
func (s *Store) Snapshots(ctx context.Context, namespace string, dirs Directories) (map[Snapshot]StoredSnapshot, error) {
	ctx, cancel := context.WithTimeout(inNamespace(ctx, namespace), follow.ListTimeout)
	defer cancel()
	snapshots := map[Snapshot]StoredSnapshot{}
	for snapshotter := range dirs.Snapshotters {
		stream, err := snapshotsapi.NewSnapshotsClient(s.client.conn).List(ctx, &snapshotsapi.ListSnapshotsRequest{Snapshotter: snapshotter})
		for err == nil {
			var reply *snapshotsapi.ListSnapshotsResponse
			reply, err = stream.Recv()
			for _, info := range reply.GetInfo() {
				if info.GetKind() == snapshotsapi.Kind_VIEW {
					continue
				}
				snapshots[Snapshot{Namespace: namespace, Snapshotter: snapshotter, Key: info.GetName()}] = StoredSnapshot{
					Parent: info.GetParent(), IsActive: info.GetKind() == snapshotsapi.Kind_ACTIVE, CreatedAt: info.GetCreatedAt().AsTime(),
				}
			}
		}
		if err := unlessEnded(err); err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}

func unlessEnded(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cri.WrapTimeout(err)
}

// CommittedSize returns what containerd recorded at the commit, or 0 if the snapshot is gone.
// Never ask it of an active snapshot, which containerd would walk.
func (s *Store) CommittedSize(ctx context.Context, snapshot Snapshot) (uint64, error) {
	reply, err := snapshotsapi.NewSnapshotsClient(s.client.conn).Usage(inNamespace(ctx, snapshot.Namespace),
		&snapshotsapi.UsageRequest{Snapshotter: snapshot.Snapshotter, Key: snapshot.Key})
	return uint64(max(reply.GetSize(), 0)), unlessNotFound(err)
}

// ActiveDir is [LayerOf] on this connection.
func (s *Store) ActiveDir(ctx context.Context, snapshot Snapshot) (string, error) {
	return s.client.layerOf(ctx, snapshot)
}

// NerdctlVolumes returns the names of those that any container of a namespace has. containerd sends each whole record for it.
func (s *Store) NerdctlVolumes(ctx context.Context, namespace string) (map[string]bool, error) {
	names := map[string]bool{}
	err := s.client.records(ctx, namespace, func(encoded []byte) error {
		for number, label := range fields(encoded) {
			if number != fieldLabels {
				continue
			}
			for _, name := range volumesInLabel(string(field(label, fieldKey)), field(label, fieldValue)) {
				names[name] = true
			}
		}
		return nil
	})
	return names, err
}

// volumesInLabel reads nerdctl's list of mounts. Later versions have a numbered label for each.
func volumesInLabel(key string, value []byte) (names []string) {
	switch {
	case strings.HasPrefix(key, labelMounts+"."):
		value = fmt.Appendf(nil, "[%s]", value)
	case key != labelMounts:
		return nil
	}
	var mounts []struct{ Type, Name string }
	_ = json.Unmarshal(value, &mounts) // Any client can set the label.
	for _, mount := range mounts {
		if mount.Type == "volume" {
			names = append(names, mount.Name)
		}
	}
	return names
}
