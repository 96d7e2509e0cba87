package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

var errInjected = errors.New("injected failure")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFiles(t testing.TB, dir string) *files {
	t.Helper()
	l, err := Open(dir)
	check(t, err)
	return l.(*files)
}

func add(t testing.TB, l Log, entries ...string) (offset uint64) {
	t.Helper()
	for _, entry := range entries {
		var err error
		offset, err = l.Append(t.Context(), []byte(entry))
		check(t, err)
	}
	return offset
}

func read(t testing.TB, l Log, from uint64) (entries []string, err error) {
	err = l.Read(t.Context(), from, func(offset uint64, entry []byte) error {
		if want := from + uint64(len(entries)); offset != want {
			return fmt.Errorf("got offset %d, want %d", offset, want)
		}
		entries = append(entries, string(entry))
		return nil
	})
	return entries, err
}

func expect(t *testing.T, l Log, from uint64, want ...string) {
	t.Helper()
	if got, err := read(t, l, from); err != nil || !slices.Equal(got, want) {
		t.Fatalf("from %d: got %q, %v; want %q", from, got, err, want)
	}
}

// image returns the file of a log that holds these entries.
func image(t testing.TB, entries ...string) []byte {
	l := openFiles(t, t.TempDir())
	add(t, l, entries...)
	data, err := os.ReadFile(l.path(1))
	check(t, err)
	return data
}

func openImage(t *testing.T, dir string, data []byte) (Log, error) {
	check(t, os.WriteFile(filepath.Join(dir, fileName(1)), data, 0o600))
	return Open(dir)
}

func TestLogsMatchModel(t *testing.T) {
	dir, twin := t.TempDir(), NewTwin(nil)
	for name, reopen := range map[string]func() Log{
		"files": func() Log { l := openFiles(t, dir); l.fileSize = 200; return l },
		"twin":  func() Log { twin = twin.Crash(false); return twin },
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			l, kept := reopen(), 0
			var model []string
			for i := range 300 {
				switch rng.IntN(10) {
				case 0:
					check(t, l.Close())
					if _, err := l.Append(t.Context(), nil); err == nil {
						t.Fatal("a closed log took an entry")
					}
					l = reopen()
				case 1:
					kept = min(kept+rng.IntN(20), len(model))
					check(t, l.Trim(t.Context(), uint64(kept+1)))
				default:
					model = append(model, strings.Repeat(fmt.Sprint(i), rng.IntN(20)))
					if offset := add(t, l, model[len(model)-1]); offset != uint64(len(model)) {
						t.Fatalf("got offset %d, want %d", offset, len(model))
					}
				}
				from := kept + rng.IntN(len(model)-kept+1)
				expect(t, l, uint64(from+1), model[from:]...)
			}
			for _, from := range []int{1, len(model) + 2} {
				if _, err := read(t, l, uint64(from)); fault.KindOf(err) != fault.Corrupt {
					t.Errorf("reading from %d, outside the log: %v", from, err)
				}
			}
		})
	}
}

func TestUnusedSpaceIsNotHeld(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	l := openFiles(t, dir)
	expect(t, l, 1)
	check(t, l.Trim(t.Context(), 1))
	if _, err := os.Stat(dir); err == nil {
		t.Error("an empty log made its folder")
	}
	check(t, l.Trim(t.Context(), add(t, l, "x", "y")+1))
	check(t, os.WriteFile(filepath.Join(dir, "1.tmp"), nil, 0o600))
	l = openFiles(t, dir)
	if left, _ := os.ReadDir(dir); len(left) != 1 || l.end.size != fileHeaderSize || l.end.next != 3 {
		t.Errorf("a wholly trimmed log has files %v and ends at %+v", left, l.end)
	}
}

func TestTornLastRecordIsDropped(t *testing.T) {
	// The last entry holds a whole other log, whose headers must not pass for this one's.
	last := string(image(t, "a", "b", "c", "d"))
	whole := image(t, "one", "two", last)
	whole = whole[:len(whole)-recordHeaderSize] // The mark comes only after the sync.
	start := len(whole) - len(last) - recordHeaderSize
	dir := t.TempDir()
	for cut := start; cut < len(whole); cut++ {
		hole := slices.Clone(whole)
		hole[cut] ^= 0xff
		for _, torn := range [][]byte{whole[:cut], hole, append(slices.Clone(hole[:cut+1]), make([]byte, 300)...)} {
			l, err := openImage(t, dir, torn)
			check(t, err)
			add(t, l, "three")
			expect(t, openFiles(t, dir), 1, "one", "two", "three")
		}
	}
	l, err := openImage(t, dir, whole)
	check(t, err)
	expect(t, l, 1, "one", "two", last)
}

func TestDamageIsNamedAndLeftAlone(t *testing.T) {
	whole, dir := image(t, "one", "two", "three"), t.TempDir()
	for i := range len(whole) - recordHeaderSize {
		damaged := slices.Clone(whole)
		damaged[i] ^= 1
		_, err := openImage(t, dir, damaged)
		if fault.KindOf(err) != fault.Corrupt || !strings.Contains(err.Error(), fileName(1)) {
			t.Fatalf("byte %d flipped: %v", i, err)
		}
		if after, _ := os.ReadFile(filepath.Join(dir, fileName(1))); !bytes.Equal(after, damaged) {
			t.Fatalf("byte %d flipped: the file was changed", i)
		}
	}
}

func TestEarlierFileCannotEndEarly(t *testing.T) {
	for name, harm := range map[string]func(string) error{
		"cut":     func(path string) error { return os.Truncate(path, fileHeaderSize+5) },
		"removed": os.Remove,
	} {
		l := openFiles(t, t.TempDir())
		l.fileSize = fileHeaderSize + 1
		add(t, l, "one", "two", "three")
		check(t, harm(l.path(2)))
		if got, err := read(t, openFiles(t, l.dir), 1); fault.KindOf(err) != fault.Corrupt {
			t.Errorf("middle file %s: got %q, %v", name, got, err)
		}
	}
}

func TestFailedSyncBreaksTheLog(t *testing.T) {
	l := openFiles(t, t.TempDir())
	add(t, l, "one")
	for _, outcome := range []error{errInjected, nil} {
		l.syncData = func(*os.File) error { return outcome }
		if _, err := l.Append(t.Context(), []byte("lost")); !errors.Is(err, ErrBroken) || !errors.Is(err, errInjected) {
			t.Fatalf("got %v, want a broken log", err)
		}
	}
	expect(t, l, 1, "one")
	l = openFiles(t, l.dir)
	add(t, l, "two")
	expect(t, l, 1, "one", "two")
}

func TestTwinLosesOnlyUnsyncedEntries(t *testing.T) {
	var failing string
	l := NewTwin(func(step string) error {
		if step == failing {
			return errInjected
		}
		return nil
	})
	add(t, l, "one")
	for _, failing = range []string{"log append", "log sync"} {
		if _, err := l.Append(t.Context(), []byte(failing)); err == nil || errors.Is(err, ErrBroken) != (failing == "log sync") {
			t.Fatalf("failing %s: %v", failing, err)
		}
	}
	expect(t, l.Crash(false), 1, "one")
	expect(t, l.Crash(true), 1, "one", "log sync")
}

// FuzzScan splices bytes into a sound file. What is read must be a prefix of what was written, and all of it unless
// there is an error or the mark was hit.
func FuzzScan(f *testing.F) {
	entries := []string{"one", "", "three"}
	whole := fileHeader(1, 7)
	for i, entry := range entries {
		whole = append(append(whole, salt(7).recordHeader(uint64(i+1), []byte(entry))...), entry...)
	}
	whole = append(whole, salt(7).mark(4)...)
	f.Add(uint8(0), uint8(255), whole)
	f.Add(uint8(40), uint8(3), []byte("xyz"))
	f.Fuzz(func(t *testing.T, at, n uint8, insert []byte) {
		from, to := min(int(at), len(whole)), min(int(at)+int(n), len(whole))
		var got []string
		_, _, err := scan("f", slices.Concat(whole[:from], insert, whole[to:]), 1, func(_ uint64, entry []byte) error {
			got = append(got, string(entry))
			return nil
		})
		if len(got) > len(entries) || !slices.Equal(got, entries[:len(got)]) {
			t.Fatalf("read %q", got)
		}
		if err == nil && to <= len(whole)-recordHeaderSize && len(got) < len(entries) {
			t.Fatalf("lost entries without an error: %q", got)
		}
	})
}
