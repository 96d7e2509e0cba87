package bucket

import (
	"context"
	"testing"

	_ "gocloud.dev/blob/memblob" // For mem:// URLs.

	"github.com/basalt-db/basalt/internal/fault"
)

// careless accepts the condition of CreateNew and ignores it. It may say otherwise.
type careless struct {
	Shared
	says error
}

func (b careless) CreateNew(ctx context.Context, name string, data []byte) error {
	if err := b.Create(ctx, name, content(string(data), nil)); err != nil {
		return err
	}
	return b.says
}

func TestCheckShared(t *testing.T) {
	store, err := OpenStore(t.Context(), "mem://name/folder")
	check(t, err)
	for _, b := range []Shared{store, NewTwin(nil)} {
		check(t, CheckShared(t.Context(), b))
		for _, says := range []error{nil, taken("it")} {
			if err := CheckShared(t.Context(), careless{b, says}); fault.KindOf(err) != fault.Unsupported {
				t.Errorf("a store that overwrites and says %v gave %v", says, err)
			}
		}
		expectNames(t, b, "")
		if _, err := b.Read(t.Context(), "absent"); fault.KindOf(err) != fault.NotFound {
			t.Errorf("reading what is absent gave %v", err)
		}
	}
}
