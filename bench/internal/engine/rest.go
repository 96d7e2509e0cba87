package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Client speaks to Basalt over one kept-alive connection, on the caller's goroutine as pgx
// does. http.Client would add two goroutine hand-offs to queries that take microseconds.
type Client struct {
	address, key string
	conn         net.Conn // Nil until it is needed.
	body         []byte   // Kept, like wire and reply, because fresh pages would cost the client a good part of a write.
	wire, reply  bytes.Buffer
	reader       *bufio.Reader
	watched      context.Context // Closes conn, until unwatch is called.
	unwatch      func() bool
	segments     int // As of the last query.
}

// Query leaves encoding the request and decoding the reply out of the time.
func (c *Client) Query(ctx context.Context, sql string, params suite.Params) ([]answer.Row, time.Duration, error) {
	request, err := encodeQuery(sql, params)
	if err != nil {
		return nil, 0, err
	}
	body, elapsed, err := c.call(ctx, http.MethodPost, "/v1/orgs/self/queries", request)
	if err != nil {
		return nil, 0, err
	}
	var reply struct {
		Results json.RawMessage
		Columns []struct{ Name string } `json:"column_fields"`
		Stats   struct{ Segments int }
		Errors  []struct{ Message string } `json:"query_errors"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, 0, fmt.Errorf("decoding reply %.200q: %w", body, err)
	}
	if len(reply.Errors) > 0 {
		return nil, 0, errors.New(reply.Errors[0].Message)
	}
	c.segments = reply.Stats.Segments
	var columns []string
	for _, column := range reply.Columns {
		columns = append(columns, column.Name)
	}
	rows, err := decodeRows(reply.Results, columns)
	return rows, elapsed, err
}

// Write adds (POST) or patches (PATCH) documents, given as a JSON array. Any refusal is an error.
func (c *Client) Write(ctx context.Context, method, table string, documents []byte) error {
	c.body = append(append(append(c.body[:0], `{"data":`...), documents...), '}')
	reply, _, err := c.call(ctx, method, "/v1/orgs/self/ws/commons/collections/"+table+"/docs", c.body)
	if at := bytes.Index(reply, []byte(`"ERROR"`)); err == nil && at >= 0 {
		err = fmt.Errorf("a document was refused: %.300s", reply[at:])
	}
	return err
}

// call returns the body of a 200 reply, valid until the next call, and the time from the first byte sent to the last byte read.
func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, time.Duration, error) {
	if err := c.connect(ctx); err != nil {
		return nil, 0, err
	}
	wire := &c.wire
	wire.Reset()
	fmt.Fprintf(wire, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: ApiKey %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		method, path, c.address, c.key, len(body))
	wire.Write(body)

	start := time.Now()
	response, reply, err := c.exchange(wire.Bytes())
	elapsed := time.Since(start)
	if err != nil || response.Close {
		c.HangUp()
	}
	if err == nil && response.StatusCode != http.StatusOK {
		refusal := struct{ Message string }{string(reply)}
		_ = json.Unmarshal(reply, &refusal) // A body that is not JSON is shown whole.
		err = fmt.Errorf("%s: %s", response.Status, refusal.Message)
	}
	return reply, elapsed, err
}

// connect readies a connection that closes when ctx ends. Watching ctx anew for each call would cost what pgx is spared.
func (c *Client) connect(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil || c.conn != nil && ctx == c.watched {
		return err
	}
	if c.conn == nil || !c.unwatch() {
		if c.conn, err = net.Dial("tcp", c.address); err != nil {
			return err
		}
		c.reader = bufio.NewReaderSize(c.conn, 64<<10)
	}
	conn := c.conn
	c.watched, c.unwatch = ctx, context.AfterFunc(ctx, func() { _ = conn.Close() })
	return nil
}

func (c *Client) exchange(request []byte) (*http.Response, []byte, error) {
	if _, err := c.conn.Write(request); err != nil {
		return nil, nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, nil, err
	}
	c.reply.Reset()
	_, err = c.reply.ReadFrom(response.Body)
	return response, c.reply.Bytes(), errors.Join(err, response.Body.Close())
}

// HangUp closes the connection. The next request opens another.
func (c *Client) HangUp() {
	if c.conn != nil {
		c.unwatch()
		_ = c.conn.Close() // No request is under way.
		c.conn = nil
	}
}
