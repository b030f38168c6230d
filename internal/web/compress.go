package web

import (
	"bufio"
	"cmp"
	"io"
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
)

// withGzip can fail only for an unknown level.
var withGzip, _ = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))

// compressed streams the output of write to the client, with gzip if the client accepts it.
func compressed(w http.ResponseWriter, req *http.Request, write func(body io.Writer) error) (err error) {
	// gzip writes a few hundred bytes at a time, which would cost a system call every 4 kB.
	buffered := bufferedResponse{w, bufio.NewWriterSize(w, 64<<10)}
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
