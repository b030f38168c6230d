package web

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"container_exporter/internal/spare"
)

// compressor is a gzip writer and the buffer behind it. The former writes a few
// hundred bytes at a time, which unbuffered would cost a system call every 4 kB.
type compressor struct {
	gzip   *gzip.Writer
	buffer *bufio.Writer
}

var spareCompressor spare.Slot[compressor]

func (c *compressor) reset(out io.Writer) {
	if c.gzip == nil {
		c.buffer = bufio.NewWriterSize(nil, 64<<10)
		c.gzip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
	}
	c.buffer.Reset(out)
	c.gzip.Reset(c.buffer)
}

// compressed streams what write writes to the client, in gzip if the client takes it.
func compressed(w http.ResponseWriter, req *http.Request, write func(body io.Writer) error) error {
	w.Header().Add("Vary", "Accept-Encoding")
	useGzip := prefersGzip(strings.Join(req.Header.Values("Accept-Encoding"), ","))
	if useGzip {
		w.Header().Set("Content-Encoding", "gzip")
	}
	if req.Method == http.MethodHead {
		return nil
	}
	if !useGzip {
		return write(w)
	}

	c := spareCompressor.Take()
	defer func() {
		c.buffer.Reset(nil)
		spareCompressor.Keep(c)
	}()
	c.reset(w)
	if err := write(c.gzip); err != nil {
		return err
	}
	if err := c.gzip.Close(); err != nil {
		return err
	}
	return c.buffer.Flush()
}

// prefersGzip reads an Accept-Encoding header, such as "gzip;q=0.5, identity, *;q=0".
func prefersGzip(header string) bool {
	weights := map[string]float64{}
	for offer := range strings.SplitSeq(strings.ToLower(header), ",") {
		coding, parameter, _ := strings.Cut(offer, ";")
		weight := 1.0
		if q, ok := strings.CutPrefix(strings.TrimSpace(parameter), "q="); ok {
			weight, _ = strconv.ParseFloat(q, 64) // What is malformed counts as a refusal.
		}
		weights[strings.TrimPrefix(strings.TrimSpace(coding), "x-")] = weight
	}
	weightOf := func(coding string) float64 {
		if weight, ok := weights[coding]; ok {
			return weight
		}
		return weights["*"]
	}
	return weightOf("gzip") > 0 && weightOf("gzip") >= weightOf("identity")
}
