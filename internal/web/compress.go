package web

import (
	"bufio"
	"cmp"
	"io"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzhttp/writer"
	"github.com/klauspost/compress/gzhttp/writer/gzkp"
	"github.com/klauspost/compress/gzip"

	"container_exporter/internal/web/chunkgzip"
)

// compression wraps a handler so that it answers with gzip, if the client accepts that.
type compression func(http.Handler) http.HandlerFunc

var plainGzip = gzipWith(gzkp.NewWriter)

// repeatingGzip is for one route, whose answers have much in common.
func repeatingGzip() compression {
	var cache chunkgzip.Cache
	return gzipWith(func(out io.Writer, _ int) writer.GzipWriter { return cache.NewWriter(out) })
}

func gzipWith(newWriter func(out io.Writer, level int) writer.GzipWriter) compression {
	// It can fail only for an unknown level.
	wrapper, _ := gzhttp.NewWrapper(gzhttp.Implementation(writer.GzipWriterFactory{Levels: gzkp.Levels, New: newWriter}),
		gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))
	return wrapper
}

// stream sends the output of write to the client.
func (withGzip compression) stream(w http.ResponseWriter, req *http.Request, write func(body io.Writer) error) (err error) {
	// gzip writes a few hundred bytes at a time, which would cost a system call every 4 kB.
	buffered := bufferedResponse{ResponseWriter: w, buffer: bufio.NewWriterSize(w, 64<<10)}
	withGzip(http.HandlerFunc(func(body http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodHead {
			err = write(body)
		}
	}))(buffered, req)
	return cmp.Or(err, buffered.buffer.Flush())
}

type bufferedResponse struct {
	http.ResponseWriter
	buffer *bufio.Writer
}

func (w bufferedResponse) Write(p []byte) (int, error) { return w.buffer.Write(p) }
