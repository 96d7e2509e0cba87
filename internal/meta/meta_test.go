package meta

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/basalt-db/basalt/internal/fault"
)

var errInjected = errors.New("injected failure")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) Store {
	t.Helper()
	s, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func put(t *testing.T, s Store, key, value string) error {
	return s.Update(t.Context(), func(tx Tx) error { return tx.Put(key, []byte(value)) })
}

func list(t *testing.T, s Store, prefix string) (text string, err error) {
	var pairs []Pair
	err = s.View(t.Context(), func(r Reader) (err error) {
		pairs, err = r.List(prefix)
		return err
	})
	return fmt.Sprintf("%s", pairs), err
}

func TestTransactions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "meta.db")
	s := open(t, path)
	check(t, errors.Join(put(t, s, "c/2", "two"), put(t, s, "c/1", ""), put(t, s, "c/3", "three"), put(t, s, "d", "other")))
	check(t, s.Update(t.Context(), func(tx Tx) error {
		check(t, tx.Delete("c/3"))
		gone, err1 := tx.Get("c/3")
		empty, err2 := tx.Get("c/1")
		if gone != nil || empty == nil {
			t.Errorf("a deleted key gives %#v and an empty value %#v", gone, empty)
		}
		return errors.Join(err1, err2)
	}))
	for _, failing := range []string{"meta commit", "meta reply"} {
		twin := Twin{s, func(step string) error {
			if step == failing {
				return errInjected
			}
			return nil
		}}
		if err := put(t, twin, "c/"+failing, "x"); !errors.Is(err, errInjected) {
			t.Fatalf("failing %s: %v", failing, err)
		}
	}
	check(t, s.Close())
	if got, err := list(t, open(t, path), "c/"); err != nil || got != "[{c/1 } {c/2 two} {c/meta reply x}]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSecondServerIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "meta.db")
	open(t, path)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "in use by another") {
		t.Errorf("got %v", err)
	}
}

func TestOtherVersionIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "meta.db")
	s := open(t, path)
	check(t, s.(bolt).db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(formatBucket).Put(versionKey, []byte("99")) }))
	check(t, s.Close())
	for range 2 { // The first refusal must let go of the lock.
		if _, err := Open(path); fault.KindOf(err) != fault.Unsupported {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamagedValueIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "meta.db")
	s := open(t, path)
	check(t, errors.Join(put(t, s, "key", "precious"), s.Close()))
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("precious"), []byte("previous")), 0o600))
	if got, err := list(t, open(t, path), ""); fault.KindOf(err) != fault.Corrupt {
		t.Errorf("got %s, %v", got, err)
	}
}
