package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Request is a query that is encoded already, so that sending it often takes little from the server's cores.
type Request []byte

// NewRequest encodes a query.
func NewRequest(sql string) (Request, error) {
	return json.Marshal(map[string]any{"sql": map[string]any{"query": sql}})
}

// Send runs a query and reads its whole reply, in which it looks only for failure.
func (c *Client) Send(ctx context.Context, r Request) error {
	reply, _, err := c.call(ctx, http.MethodPost, "/v1/orgs/self/queries", r)
	if err == nil && !bytes.Contains(reply, []byte(`"COMPLETED"`)) {
		err = fmt.Errorf("a query failed: %.300s", reply)
	}
	return err
}
