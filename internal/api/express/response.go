package express

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"
)

// response is the [http.ResponseWriter] of a connection that has been taken over. Errors of writing stay in out.
type response struct {
	conn    *conn
	header  http.Header
	out     *bufio.Writer
	date    []byte // Spells second.
	second  int64
	started bool
	chunks  io.WriteCloser // Nil if the header gives the length.
	left    int64          // Of that length.
	timed   bool           // A write deadline is set.
}

var responses = sync.Pool{New: func() any { return &response{header: http.Header{}, out: bufio.NewWriterSize(nil, 32<<10)} }}

func newResponse(c *conn) *response {
	w := responses.Get().(*response)
	w.conn = c
	w.out.Reset(c.socket)
	return w
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(code int) {
	if w.started {
		return
	}
	w.started = true
	b := strconv.AppendInt(append(w.out.AvailableBuffer(), "HTTP/1.1 "...), int64(code), 10)
	b = append(append(append(b, ' '), http.StatusText(code)...), "\r\nDate: "...)
	if now := time.Now(); now.Unix() != w.second {
		w.second, w.date = now.Unix(), now.UTC().AppendFormat(w.date[:0], http.TimeFormat)
	}
	b = append(append(b, w.date...), "\r\n"...)
	if length := w.header["Content-Length"]; len(length) > 0 {
		w.left, _ = strconv.ParseInt(length[0], 10, 64) // With a bad one, nothing can be written.
	} else {
		b, w.chunks = append(b, "Transfer-Encoding: chunked\r\n"...), httputil.NewChunkedWriter(w.out)
	}
	if w.conn.server.stopping.Err() != nil {
		b = append(b, "Connection: close\r\n"...)
	}
	_, _ = w.out.Write(b)
	_ = w.header.Write(w.out)
	_, _ = w.out.WriteString("\r\n")
}

func (w *response) Write(p []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); w.chunks != nil {
		return w.chunks.Write(p)
	}
	if w.left -= int64(len(p)); w.left < 0 {
		return 0, http.ErrContentLength
	}
	return w.out.Write(p)
}

// SetWriteDeadline is called by [http.ResponseController].
func (w *response) SetWriteDeadline(deadline time.Time) error {
	w.timed = true
	return w.conn.socket.SetWriteDeadline(deadline)
}

// finish sends the rest of the reply and lets go of w. It reports whether the connection can take another request.
func (w *response) finish() bool {
	if w.WriteHeader(http.StatusOK); w.chunks != nil {
		_ = w.chunks.Close()
		_, _ = w.out.WriteString("\r\n")
	}
	whole := w.out.Flush() == nil && w.left == 0 && (!w.timed || w.SetWriteDeadline(time.Time{}) == nil)
	clear(w.header)
	w.out.Reset(nil)
	*w = response{header: w.header, out: w.out, date: w.date, second: w.second}
	responses.Put(w)
	return whole
}
