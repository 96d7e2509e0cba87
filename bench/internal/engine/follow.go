package engine

import (
	"context"
	"encoding/json"
	"net/http"
)

// Follow makes an integration and a collection, both with a name, and a source that fills the collection.
func (c *Client) Follow(ctx context.Context, name, kind string, integration, settings map[string]any) error {
	post := func(path string, request map[string]any) error {
		body, err := json.Marshal(request)
		if err == nil {
			_, _, err = c.call(ctx, http.MethodPost, "/v1/orgs/self/"+path, body)
		}
		return err
	}
	if err := post("integrations", map[string]any{"name": name, kind: integration}); err != nil {
		return err
	} else if err := post("ws/commons/collections", map[string]any{"name": name}); err != nil {
		return err
	}
	return post("ws/commons/collections/"+name+"/sources", map[string]any{"integration_name": name, kind: settings})
}
