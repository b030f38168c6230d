package chunkgzip

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	library "github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"
)

func writeAll(w io.WriteCloser, chunks [][]byte) error {
	var err error
	for _, chunk := range chunks {
		_, failed := w.Write(chunk)
		err = errors.Join(err, failed)
	}
	return errors.Join(err, w.Close())
}

// The standard library's reader checks the checksum and the size too.
func TestEveryStreamIsOneMemberWithItsOwnContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunk := rapid.Custom(func(t *rapid.T) []byte {
			return bytes.Repeat([]byte(rapid.SampledFrom([]string{"up 0\n", "up 1\n"}).Draw(t, "line")), rapid.SampledFrom([]int{0, 1, 50, 30_000}).Draw(t, "lines"))
		})
		var cache Cache
		for _, chunks := range rapid.SliceOfN(rapid.SliceOfN(chunk, 0, 5), 1, 5).Draw(t, "streams") {
			var stream bytes.Buffer
			err := writeAll(cache.NewWriter(&stream), chunks)
			reader, invalid := gzip.NewReader(&stream)
			if err := errors.Join(err, invalid); err != nil {
				t.Fatal(err)
			}
			reader.Multistream(false)
			if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, bytes.Join(chunks, nil)) || stream.Len() > 0 {
				t.Fatalf("got %d bytes and the error %v, with %d bytes left over", len(got), err, stream.Len())
			}
		}
	})
}

func TestOnlyWhatRepeatsIsKept(t *testing.T) {
	noise := rand.NewChaCha8([32]byte{})
	chunks := make([][]byte, 40)
	for i := range chunks {
		chunks[i] = make([]byte, maxKept/20)
		_, _ = noise.Read(chunks[i])
	}
	var cache Cache
	for i, step := range []struct {
		chunks      [][]byte
		least, most int
	}{{chunks, 0, 0}, {chunks, maxKept * 9 / 10, maxKept}, {chunks, maxKept * 9 / 10, maxKept}, {nil, 0, 0}} {
		err, kept := writeAll(cache.NewWriter(io.Discard), step.chunks), 0
		for _, blocks := range *cache.last.Load() {
			kept += len(blocks)
		}
		if err != nil || kept < step.least || kept > step.most {
			t.Errorf("stream %d leaves %d bytes and the error %v, want %d to %d", i, kept, err, step.least, step.most)
		}
	}
}

func TestABrokenStreamFails(t *testing.T) {
	reader, out := io.Pipe()
	_ = reader.Close()
	var cache Cache
	if err := writeAll(cache.NewWriter(out), [][]byte{[]byte("up 1\n")}); !errors.Is(err, io.ErrClosedPipe) || cache.last.Load() != nil {
		t.Errorf("got %v", err)
	}
}

// BenchmarkStream has 100 chunks of series, of which a part changes from one stream to the next.
func BenchmarkStream(b *testing.B) {
	var lines strings.Builder
	for i := range 250 {
		fmt.Fprintf(&lines, `container_family{id="/kubepods/burstable/%x",image="example.test/app:1",name="%[1]x",pod="app-%d"} %d`+"\n", sha256.Sum256([]byte{byte(i)}), i, i*4096)
	}
	chunks := make([][]byte, 100)
	for i := range chunks {
		chunks[i] = fmt.Appendf(nil, " # %d\n%s", i, &lines)
	}
	run := func(name string, changing int, newWriter func() io.WriteCloser) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, chunk := range chunks[:changing] {
					chunk[0]++
				}
				if err := writeAll(newWriter(), chunks); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	plain, _ := library.NewWriterLevel(nil, library.BestSpeed)
	run("library", 100, func() io.WriteCloser { plain.Reset(io.Discard); return plain })
	for _, changing := range []int{100, 50} {
		var cache Cache
		run(fmt.Sprint(changing, "% changes"), changing, func() io.WriteCloser { return cache.NewWriter(io.Discard) })
	}
}
