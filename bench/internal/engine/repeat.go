package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Request is a query that is encoded already, so that sending it often takes little from the server's cores.
type Request []byte

// NewRequest encodes a query.
func NewRequest(sql string) (Request, error) { return encodeQuery(sql, nil) }

func encodeQuery(sql string, params suite.Params) ([]byte, error) {
	list := []map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		list = append(list, map[string]any{"name": name, "value": params[name]})
	}
	return json.Marshal(map[string]any{"sql": map[string]any{"query": sql, "parameters": list}})
}

// Documents returns a query's rows as the server spells them, so that they can be written back.
func (c *Client) Documents(ctx context.Context, sql string) ([]json.RawMessage, error) {
	request, err := NewRequest(sql)
	if err != nil {
		return nil, err
	}
	body, _, err := c.call(ctx, http.MethodPost, "/v1/orgs/self/queries", request)
	if err != nil {
		return nil, err
	}
	var reply struct{ Results []json.RawMessage }
	err = json.Unmarshal(body, &reply)
	return reply.Results, err
}

// Send runs a query and reads its whole reply, in which it looks only for failure.
func (c *Client) Send(ctx context.Context, r Request) error {
	reply, _, err := c.call(ctx, http.MethodPost, "/v1/orgs/self/queries", r)
	if err == nil && !bytes.Contains(reply, []byte(`"COMPLETED"`)) {
		err = fmt.Errorf("a query failed: %.300s", reply)
	}
	return err
}
