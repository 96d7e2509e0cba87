package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/basalt-db/basalt/internal/api/rest"
)

type keyCommand struct{ clientFlags }

// Run prints the key that the other commands would send, once the server has taken it.
func (k *keyCommand) Run() error {
	ctx := context.Background()
	c, err := k.connect(ctx)
	if err == nil {
		err = c.call(ctx, http.MethodGet, rest.Prefix+"/ws", nil, nil)
	}
	if err == nil {
		_, err = fmt.Println(c.key)
	}
	return err
}
