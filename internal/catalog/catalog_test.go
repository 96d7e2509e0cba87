package catalog

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }

func newStore(t *testing.T) meta.Store {
	store := must(meta.Open(filepath.Join(t.TempDir(), "meta")))
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestRefusals(t *testing.T) {
	ctx := t.Context()
	c := must(Open(ctx, newStore(t)))
	must(c.CreateWorkspace(ctx, Object{Name: "w"}))
	must(c.CreateWorkspace(ctx, Object{Name: "w2"}))
	must(c.CreateCollection(ctx, Collection{Workspace: "w2", Object: Object{Name: "c"}}))
	want := func(kind fault.Kind, err error) {
		t.Helper()
		if err == nil || fault.KindOf(err) != kind {
			t.Errorf("got %v, want an error of kind %d", err, kind)
		}
	}
	for _, name := range []string{"", "_x", "-x", "a/b", "a.b", "..", "a\n", "é", strings.Repeat("n", 101)} {
		want(fault.Invalid, failure(c.CreateWorkspace(ctx, Object{Name: name})))
		want(fault.Invalid, failure(c.CreateCollection(ctx, Collection{Workspace: "w", Object: Object{Name: name}})))
	}
	want(fault.Invalid, failure(c.CreateWorkspace(ctx, Object{Name: "x", Description: strings.Repeat("d", maxDescription+1)})))
	want(fault.Exists, failure(c.CreateWorkspace(ctx, Object{Name: DefaultWorkspace})))
	want(fault.Exists, failure(c.CreateCollection(ctx, Collection{Workspace: "w2", Object: Object{Name: "c"}})))
	want(fault.NotFound, failure(c.CreateCollection(ctx, Collection{Workspace: "nowhere", Object: Object{Name: "c"}})))
	want(fault.NotFound, c.DropCollection(ctx, Name{"w", "c"}))
	want(fault.Invalid, failure(c.DeleteWorkspace(ctx, DefaultWorkspace)))
	want(fault.Dependent, failure(c.DeleteWorkspace(ctx, "w2")))
	must(c.DeleteWorkspace(ctx, "w")) // Empty, though its name starts that of one that is not.
	want(fault.NotFound, failure(c.Workspace(ctx, "w")))
}

func TestDrop(t *testing.T) {
	ctx := t.Context()
	var commitErr error
	store := meta.Twin{Store: newStore(t), Fail: func(step string) error {
		if step == "meta commit" {
			return commitErr
		}
		return nil
	}}
	c := must(Open(ctx, store))
	first := must(c.CreateCollection(ctx, Collection{Workspace: DefaultWorkspace, Object: Object{Name: "c"}}))

	commitErr = errors.New("disk full")
	if err := c.DropCollection(ctx, Name{DefaultWorkspace, "c"}); err == nil || len(must(c.Dropped(ctx))) != 0 {
		t.Fatalf("a failed drop gave %v, or condemned the files", err)
	}
	commitErr = nil
	if err := c.DropCollection(ctx, Name{DefaultWorkspace, "c"}); err != nil {
		t.Fatal(err)
	}
	second := must(c.CreateCollection(ctx, Collection{Workspace: DefaultWorkspace, Object: Object{Name: "c"}}))

	c = must(Open(ctx, store))
	if all := must(list[Collection](ctx, c.store, CollectionPrefix)); len(all) != 1 || all[0].ID != second.ID || second.ID == first.ID {
		t.Errorf("collections are %v after %s was recreated", all, first.ID)
	}
	dropped := must(c.Dropped(ctx))
	if !slices.Equal(dropped, []string{first.ID}) {
		t.Errorf("dropped is %v, want %s", dropped, first.ID)
	}
	if err := c.Forget(ctx, dropped); err != nil || len(must(c.Dropped(ctx))) != 0 {
		t.Errorf("forgetting failed: %v", err)
	}
}
