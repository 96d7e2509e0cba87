package shard

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/wal"
)

// A new part of an entry must get into the folders that test/formats keeps for later releases.
func TestKeptFoldersUseEveryPartOfAnEntry(t *testing.T) {
	used := map[string]bool{"a loose segment": false, "a skipped change": false, "a held intent": false}
	note := func(name string, is bool) { used[name] = used[name] || is }
	noteEntry := func(_ uint64, data []byte) error {
		e, err := decodeLogged(data)
		if err != nil {
			return err
		}
		for _, v := range []reflect.Value{reflect.ValueOf(*e), reflect.ValueOf(e.marks)} {
			for field, member := range v.Fields() {
				note(field.Name, !member.IsZero())
			}
		}
		note("a loose segment", slices.ContainsFunc(e.add, func(p Part) bool { return loose(p.ID) }))
		note("a skipped change", slices.ContainsFunc(e.receipts, func(r *receipt) bool { return len(r.skips) > 0 }))
		note("a held intent", slices.ContainsFunc(e.intents, func(in intent) bool { return in.held }))
		return nil
	}

	archives, _ := filepath.Glob("../../../test/formats/testdata/v*.zip")
	for _, path := range archives {
		archive, err := zip.OpenReader(path)
		if err != nil {
			t.Fatal(err)
		}
		dir, read := t.TempDir(), map[string]bool{}
		if err := errors.Join(os.CopyFS(dir, archive), archive.Close()); err != nil {
			t.Fatal(err)
		}
		err = filepath.WalkDir(filepath.Join(dir, "log"), func(name string, _ fs.DirEntry, err error) error {
			folder, file := filepath.Split(name)
			first, notFirst := strconv.ParseUint(strings.TrimSuffix(file, ".log"), 10, 64)
			if err != nil || notFirst != nil || !strings.HasSuffix(file, ".log") || read[folder] {
				return err
			}
			read[folder] = true
			log, err := wal.Open(folder)
			if err != nil {
				return err
			}
			return errors.Join(log.Read(t.Context(), first, noteEntry), log.Close())
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	delete(used, "claim") // Only a log in a bucket has these, and they have no bytes.
	delete(used, "onces") // They are logged among the receipts.
	for name, is := range used {
		if !is {
			t.Errorf("no kept entry has %s", name)
		}
	}
}
