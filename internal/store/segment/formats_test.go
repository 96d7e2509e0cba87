package segment

import (
	"archive/zip"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

var frameForms = [...]string{line: "a line", exceptions: "a frame with exceptions", gaps: "a frame of gaps", strays: "a frame with strays"}

// noteFields notes every stored field under a value, and whether any has been set.
func noteFields(v reflect.Value, used map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			noteFields(v.Elem(), used)
		}
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), used)
		}
	case reflect.Struct:
		if p, ok := v.Addr().Interface().(*packed); ok && p.Frames.Length > 0 {
			frames := kernel.View[frame](p.Frames.data)
			for _, f := range frames[:len(frames)-1] {
				used[frameForms[f.form()]] = true
			}
		}
		for field, member := range v.Fields() {
			if field.IsExported() {
				name := v.Type().Name() + "." + field.Name
				used[name] = used[name] || !member.IsZero()
				noteFields(member, used)
			}
		}
	}
}

// A new encoding must get into the folders that test/formats keeps for later releases.
func TestKeptFoldersUseEveryEncoding(t *testing.T) {
	used := map[string]bool{"a presence list": false}
	for kind := value.Null; kind < value.Kinds; kind++ {
		used["a column of "+kind.String()] = false
	}
	for _, form := range frameForms {
		used[form] = false
	}
	archives, _ := filepath.Glob("../../../test/formats/testdata/v*.zip")
	for _, path := range archives {
		archive, err := zip.OpenReader(path)
		if err != nil {
			t.Fatal(err)
		}
		err = fs.WalkDir(archive, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".segment") {
				return err
			}
			return fault.Guard(func() error { return noteSegment(archive, name, used) })
		})
		if _ = archive.Close(); err != nil {
			t.Fatal(err)
		}
	}
	for name, is := range used {
		if !is {
			t.Errorf("no kept segment has %s", name)
		}
	}
}

func noteSegment(folder fs.FS, name string, used map[string]bool) error {
	data, err := fs.ReadFile(folder, name)
	if err != nil {
		return err
	}
	f := newFile(name, memoryFile(data))
	foot, err := f.readFooter()
	if err != nil {
		return err
	}
	if _, err := foot.table(f); err != nil {
		return err
	}
	noteFields(reflect.ValueOf(foot), used)
	for _, n := range foot.Nodes {
		for _, c := range n.Columns {
			used["a column of "+c.Kind.String()] = true
			used["a presence list"] = used["a presence list"] || c.Present.list != nil
		}
	}
	return nil
}
