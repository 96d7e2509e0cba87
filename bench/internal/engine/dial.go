package engine

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Dialer is an engine that many clients can connect to.
type Dialer interface {
	Dial(ctx context.Context) (Conn, error)
}

// Conn is a client that takes as little as it can from the server's cores.
type Conn interface {
	// Prepare encodes a query. send runs it and reads the whole reply, in which it looks only for failure.
	Prepare(ctx context.Context, sql string, params suite.Params) (send func() error, err error)
	Close() error
}

// httpConn sends requests that are encoded whole.
type httpConn struct {
	*Client
	encode  func(sql string, params suite.Params) (path string, body []byte, err error)
	failure []byte // Marks a reply of status 200 that failed.
}

// Dial implements [Dialer].
func (b *Basalt) Dial(context.Context) (Conn, error) {
	return httpConn{b.Connect(), func(sql string, params suite.Params) (string, []byte, error) {
		body, err := encodeQuery(sql, params)
		return "/v1/orgs/self/queries", body, err
	}, []byte(`"ERROR"`)}, nil
}

// Dial implements [Dialer].
func (o *OpenSearch) Dial(context.Context) (Conn, error) {
	return httpConn{o.Connect(), func(search string, params suite.Params) (string, []byte, error) {
		words, body := parseSearch(search, params)
		return words[0], body, nil
	}, []byte(`"failures"`)}, nil
}

// Prepare makes the request once in the usual way, and keeps its bytes.
func (c httpConn) Prepare(ctx context.Context, sql string, params suite.Params) (func() error, error) {
	path, body, err := c.encode(sql, params)
	if err == nil {
		_, _, err = c.call(ctx, http.MethodPost, path, body)
	}
	request := bytes.Clone(c.wire.Bytes())
	return func() error {
		response, reply, err := c.exchange(request)
		if err == nil && (response.StatusCode != http.StatusOK || bytes.Contains(reply, c.failure)) {
			err = fmt.Errorf("a query failed: %.300s", reply)
		}
		return err
	}, err
}

func (c httpConn) Close() error {
	c.HangUp()
	return nil
}

type pgConn struct{ *pgx.Conn }

func (w *overWire) Dial(ctx context.Context) (Conn, error) { return w.wire.Dial(ctx) }

func (p *postgres) Dial(ctx context.Context) (Conn, error) {
	conn, err := pgx.Connect(ctx, p.URL())
	return pgConn{conn}, err
}

func (c pgConn) Prepare(ctx context.Context, sql string, params suite.Params) (func() error, error) {
	statement, values, err := prepare(ctx, c.Conn, sql, params)
	return func() error {
		_, err := execute(c.Conn, statement, values).Close()
		return err
	}, err
}

func (c pgConn) Close() error { return c.Conn.Close(context.Background()) }
