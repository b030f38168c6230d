// Package chunkgzip writes gzip streams that repeat much of the one before, as scrapes do. Each write
// is compressed on its own, so one that the last stream had too need not be compressed again.
// BenchmarkStream measures the gain. See RFC 1952 for the format.
package chunkgzip

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"hash/maphash"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
)

const (
	// header says: deflate, no name, no time, the fastest method, Unix.
	header = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\x03"
	// lastBlock is an empty deflate block that is marked as final.
	lastBlock = "\x03\x00"
	// maxKept limits the compressed bytes that a [Cache] holds.
	maxKept = 2 << 20
)

// Cache remembers the chunks of the last stream. The zero value is ready, and safe for concurrent use.
type Cache struct {
	last atomic.Pointer[chunks]
	// spare takes a megabyte. A sync.Pool would keep one for each CPU.
	spare atomic.Pointer[compressor]
}

// chunks has the deflate blocks of each chunk that came twice in a row, and nil for one that came once.
type chunks map[digest][]byte

// digest identifies a chunk. Its seed is secret, so that nobody can choose labels that collide.
type digest struct {
	hash uint64
	size int
}

var seed = maphash.MakeSeed()

type compressor struct {
	flate  *flate.Writer
	blocks bytes.Buffer
}

// Writer is one stream.
type Writer struct {
	cache      *Cache
	out        io.Writer
	compressor *compressor
	last, next chunks
	kept       int

	checksum, size uint32
	err            error
}

// NewWriter starts a stream, which must be closed.
func (c *Cache) NewWriter(out io.Writer) *Writer {
	w := &Writer{cache: c, out: out}
	if last := c.last.Load(); last != nil {
		w.last = *last
	}
	w.next = make(chunks, len(w.last))
	w.compressor = c.spare.Swap(nil)
	if w.compressor == nil {
		w.compressor = new(compressor)
		w.compressor.flate, _ = flate.NewWriter(nil, flate.BestSpeed) // It fails only for an unknown level.
	}
	w.send([]byte(header))
	return w
}

// Write sends one chunk. Those of under a few kilobytes compress badly.
func (w *Writer) Write(chunk []byte) (int, error) {
	id := digest{hash: maphash.Bytes(seed, chunk), size: len(chunk)}
	kept, cameBefore := w.last[id]
	blocks := kept
	if blocks == nil {
		blocks = w.compressor.compress(chunk)
		if cameBefore && w.kept < maxKept {
			kept = bytes.Clone(blocks)
		}
	}
	w.kept += len(kept)
	if w.kept > maxKept {
		kept = nil
	}
	w.next[id] = kept

	w.checksum = crc32.Update(w.checksum, crc32.IEEETable, chunk)
	w.size += uint32(len(chunk))
	w.send(blocks)
	if w.err != nil {
		return 0, w.err
	}
	return len(chunk), nil
}

// compress returns blocks that refer to nothing before them, and that end on a byte's boundary.
func (c *compressor) compress(chunk []byte) []byte {
	c.blocks.Reset()
	c.flate.Reset(&c.blocks)
	_, _ = c.flate.Write(chunk) // A bytes.Buffer takes every write.
	_ = c.flate.Flush()
	return c.blocks.Bytes()
}

// Flush returns the first error. Each write has been sent already.
func (w *Writer) Flush() error { return w.err }

// Close ends the stream. If it was sent whole, the cache now holds its chunks.
func (w *Writer) Close() error {
	w.cache.spare.Store(w.compressor)
	w.compressor = nil
	w.send(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), w.checksum), w.size))
	if next := w.next; w.err == nil {
		w.cache.last.Store(&next)
	}
	return w.err
}

func (w *Writer) send(p []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(p)
	}
}
