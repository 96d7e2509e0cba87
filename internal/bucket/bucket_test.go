package bucket

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

var errInjected = errors.New("injected failure")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(text string, outcome error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, outcome)
	}
}

func expectNames(t *testing.T, b Bucket, prefix string, want ...string) {
	t.Helper()
	if got, err := b.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
		t.Fatalf("listing %q: got %q, %v; want %q", prefix, got, err, want)
	}
}

func TestBuckets(t *testing.T) {
	folder, err := OpenFolder(filepath.Join(t.TempDir(), "new"))
	check(t, err)
	for name, b := range map[string]Bucket{"folder": folder, "twin": NewTwin(nil)} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			files := map[string]string{"a/b/1": "", "a/b/2": strings.Repeat("x", 200_000), "a/b-c": "y", "top": "z"}
			for name, text := range files {
				check(t, b.Create(ctx, name, content("replaced", nil)))
				check(t, b.Create(ctx, name, content(text, nil)))
			}
			if err := b.Create(ctx, "a/half", content("half", errInjected)); !errors.Is(err, errInjected) {
				t.Fatalf("a failed write gave %v", err)
			}
			for _, name := range []string{"", "../out", "/abs", "a/../../out", staging + "/x"} {
				if err := b.Create(ctx, name, content("", nil)); fault.KindOf(err) != fault.Invalid {
					t.Errorf("creating %q: %v", name, err)
				}
			}
			expectNames(t, b, "", "a/b-c", "a/b/1", "a/b/2", "top")
			expectNames(t, b, "a/b", "a/b-c", "a/b/1", "a/b/2")
			expectNames(t, b, "a/b/", "a/b/1", "a/b/2")
			expectNames(t, b, "none/")
			for name, text := range files {
				f, err := b.Open(ctx, name)
				check(t, err)
				check(t, errors.Join(b.Delete(ctx, name), b.Delete(ctx, name), f.Fetch(0, int64(len(text)))))
				if string(f.Bytes()) != text {
					t.Errorf("%s has other bytes than were written", name)
				}
				check(t, f.Close())
				if _, err := b.Open(ctx, name); fault.KindOf(err) != fault.NotFound {
					t.Errorf("opening deleted %s: %v", name, err)
				}
			}
			expectNames(t, b, "")
		})
	}
}

func TestFolderLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, staging), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, staging, "crashed"), nil, 0o600))
	b, err := OpenFolder(dir)
	check(t, err)
	check(t, b.Create(t.Context(), "a/b/c", content("x", nil)))
	check(t, b.Delete(t.Context(), "a/b/c"))
	if b.Create(t.Context(), "d/e", content("x", errInjected)) == nil {
		t.Error("a failed write succeeded")
	}
	top, _ := os.ReadDir(dir)
	staged, _ := os.ReadDir(filepath.Join(dir, staging))
	if len(top) != 1 || len(staged) != 0 {
		t.Errorf("left %v and %v", top, staged)
	}
}

func TestTwinCrash(t *testing.T) {
	var syncErr error
	b := NewTwin(func(step string) error {
		if step == "bucket sync" {
			return syncErr
		}
		return nil
	})
	check(t, b.Create(t.Context(), "kept", content("", nil)))
	check(t, b.Create(t.Context(), "deleted", content("", nil)))
	check(t, b.Delete(t.Context(), "deleted"))
	syncErr = errInjected
	if b.Create(t.Context(), "unsynced", content("", nil)) == nil {
		t.Fatal("a failed sync succeeded")
	}
	expectNames(t, b.Crash(func() bool { return true }), "", "kept", "unsynced")
	expectNames(t, b.Crash(func() bool { return false }), "", "deleted", "kept")
}
