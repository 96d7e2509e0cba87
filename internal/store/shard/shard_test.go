package shard

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

// openLocal opens a shard on real files, with the real limits.
func openLocal(t testing.TB, dir string) *Shard {
	log, err := wal.Open(filepath.Join(dir, "log"))
	check(t, err)
	files, err := bucket.OpenFolder(filepath.Join(dir, "bucket"))
	check(t, err)
	s, err := Open(t.Context(), Options{Log: log, Bucket: files, Prefix: "c/"})
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(s.Close(), log.Close())) })
	return s
}

func TestLocalFiles(t *testing.T) {
	dir := t.TempDir()
	s := openLocal(t, dir)
	if made, _ := os.ReadDir(dir); len(made) != 1 {
		t.Errorf("an empty shard made files: %v", made)
	}
	var want model
	for round, ds := range [][]doc{docs("a", 5000, 1), docs("a", 40_000, 2), docs("a", 10, 3), docs("b", 10, 4)} {
		check(t, load(t, s, ds[:5], ds))
		want = want.with(ds...)
		if round == 2 {
			check(t, errors.Join(s.Seal(t.Context()), s.Merge(t.Context())))
		}
		check(t, s.Close())
		s = openLocal(t, dir)
		expect(t, s, want)
	}
}

func TestSnapshotKeepsItsFiles(t *testing.T) {
	r := newRig(t, true)
	r.seal(doc{"a", 1})
	r.seal(doc{"b", 1})
	first := r.Snapshot()
	r.seal(doc{"a", 2})
	check(t, r.Merge(t.Context()))
	if got, err := contents(first); err != nil || got["a"] != 1 || len(r.files(segmentSuffix)) != 3 {
		t.Errorf("the old snapshot has %v, %v; files are %q", got, err, r.files(""))
	}
	if first.Release(); len(r.files(segmentSuffix)) != 1 {
		t.Errorf("after its release, files are %q", r.files(""))
	}

	last := r.Snapshot()
	defer last.Release()
	check(t, r.Close())
	if got, err := contents(last); err != nil || got["a"] != 2 {
		t.Errorf("after Close, a snapshot has %v, %v", got, err)
	}
	if _, err := r.Write(t.Context(), table(doc{"c", 1})); !errors.Is(err, errClosed) || !r.Snapshot().Closed {
		t.Errorf("after Close, a write gives %v", err)
	}
}

func TestOversizedWriteIsRefused(t *testing.T) {
	r := newRig(t, true)
	ds := docs("a", tiny.segment.rows+1, 1)
	_, err := r.Write(t.Context(), table(ds...))
	if loadErr := load(t, r.Shard, ds); fault.KindOf(err) != fault.TooLarge || fault.KindOf(loadErr) != fault.TooLarge {
		t.Errorf("got %v and %v", err, loadErr)
	}
	r.write(doc{"b", 1})
	r.seal(ds[1:]...) // Fits a segment, but not beside the row before it.
	expect(t, r.Shard, model{"b": 1}.with(ds[1:]...))
}

func TestFieldNames(t *testing.T) {
	r := newRig(t, true)
	r.write(doc{"a", 1})
	_, err := r.Delete(t.Context(), []string{"a"})
	check(t, errors.Join(err, r.Seal(t.Context()), r.restart()))
	before := r.current.Load()
	if !slices.Equal(before.Fields(), []string{"_event_time", "_id", "f1", "n"}) || before.Holds("f2") {
		t.Fatalf("got %q", before.Fields())
	}
	if r.write(doc{"b", 1}); r.current.Load().FieldsVersion() != before.FieldsVersion() {
		t.Error("known names changed the version")
	}

	members := []value.Member{{Key: "_id", Value: value.NewString("wide")}}
	for i := range fieldLimit.rows {
		members = append(members, value.Member{Key: fmt.Sprint("a", i), Value: value.NewNull()})
	}
	b := segment.NewBuilder()
	b.Add(value.NewObject(members))
	_, err = r.Write(t.Context(), b.View())
	check(t, errors.Join(err, r.restart()))
	after := r.current.Load()
	if len(after.Fields()) != fieldLimit.rows || !after.Holds("any") || !slices.Contains(after.Fields(), "n") || after.FieldsVersion() <= before.FieldsVersion() {
		t.Errorf("past the limit: %d names, version %d", len(after.Fields()), after.FieldsVersion())
	}
}

func (r *rig) alter(name string, change func([]byte) []byte) {
	f, err := r.bucket.Open(r.t.Context(), name)
	check(r.t, err)
	check(r.t, r.bucket.Create(r.t.Context(), name, func(w io.Writer) error {
		_, err := w.Write(change(f.Bytes()))
		return errors.Join(err, f.Close())
	}))
}

func TestDamageStopsTheStartAndDeletesNothing(t *testing.T) {
	for name, harm := range map[string]func(r *rig){
		"manifest flipped": func(r *rig) { r.alter(r.files(manifestSuffix)[0], func(b []byte) []byte { b[12] ^= 1; return b }) },
		"manifest missing": func(r *rig) { check(t, r.bucket.Delete(t.Context(), r.files(manifestSuffix)[0])) },
		"segment cut":      func(r *rig) { r.alter(r.files(segmentSuffix)[1], func(b []byte) []byte { return b[:len(b)/2] }) },
		"segment missing":  func(r *rig) { check(t, r.bucket.Delete(t.Context(), r.files(segmentSuffix)[1])) },
		"log missing":      func(r *rig) { r.log = wal.NewTwin(nil) },
	} {
		r := newRig(t, true)
		r.seal(doc{"a", 1})
		r.seal(doc{"b", 1})
		harm(r)
		before := r.files("")
		if err := r.restart(); fault.KindOf(err) != fault.Corrupt || !slices.Equal(r.files(""), before) {
			t.Errorf("%s: got %v; files went from %q to %q", name, err, before, r.files(""))
		}
	}
}

func TestOrphansAreRemoved(t *testing.T) {
	r := newRig(t, true)
	r.write(doc{"a", 1})
	const foreign = "c/10/00000000000000000002.segment"
	for _, name := range []string{r.fileName(r.lastID.Load(), segmentSuffix), r.fileName(9, segmentSuffix), foreign} {
		check(t, r.bucket.Create(t.Context(), name, func(io.Writer) error { return nil }))
	}
	if check(t, r.restart()); !slices.Equal(r.files(""), []string{foreign}) {
		t.Errorf("files are %q", r.files(""))
	}
	expect(t, r.Shard, model{"a": 1})
}

func TestDamagedSegmentIsNotMerged(t *testing.T) {
	r := newRig(t, true)
	for i := range minFanIn {
		r.seal(docs(fmt.Sprint(i), 5, 1)...)
	}
	before := r.files(segmentSuffix)
	r.alter(before[0], func(b []byte) []byte { b[0] ^= 1; return b })
	check(t, r.restart())
	if err := r.merger.takeStep(t.Context()); fault.KindOf(err) != fault.Corrupt || !strings.Contains(err.Error(), before[0]) {
		t.Errorf("got %v", err)
	}
	if r.merger.due(r.current.Load()) || !slices.Equal(r.files(segmentSuffix), before) {
		t.Errorf("the merge is still due, or files changed to %q", r.files(segmentSuffix))
	}
}

func TestIDIndexWithCollidingHashes(t *testing.T) {
	var x idIndex
	last := map[string]uint32{}
	for i := range uint32(200) {
		id := strings.Repeat("x", int(i*i%61))
		x.add(keys{[]string{id}, []uint64{math.MaxUint64}})
		last[id] = i
	}
	x.find(x.ids, x.hashes, func(i int, position uint32) {
		if want, ok := last[x.ids[i]]; ok && position == want {
			delete(last, x.ids[i])
		}
	})
	x.find([]string{"absent"}, []uint64{math.MaxUint64}, func(int, uint32) { t.Error("found an absent id") })
	if len(last) > 0 {
		t.Errorf("did not find %v", last)
	}
}

// The policy runs on sizes alone here, at full scale.
func TestMergingIsBounded(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	limit := defaultLimits.segment
	for name, c := range map[string]struct {
		rows          func(i int) int
		amplification float64
	}{
		"full tails":   {func(int) int { return defaultLimits.tail.rows }, 2},
		"idle tails":   {func(int) int { return 2100 }, 4.5},
		"any size":     {func(int) int { return 1 << rng.IntN(19) }, 2},
		"big and tiny": {func(i int) int { return 1 + i%2*300_000 }, 1},
	} {
		var st state
		add := func(drop []uint64, rows int) {
			check(t, st.replace(drop, parts{{ID: st.lastID + 1, size: amount{rows: rows}, file: &file{rawSize: int64(rows) * 100}}}))
		}
		written, rewritten, most := 0, 0, 0
		for i := range 600 {
			rows := c.rows(i)
			add(nil, rows)
			written += rows
			for run := pickMerge(st.parts, limit); len(run) > 0; run = pickMerge(st.parts, limit) {
				var drop []uint64
				rows := 0
				for _, p := range run {
					drop, rows = append(drop, p.ID), rows+p.live()
				}
				if rows > limit.rows {
					t.Fatalf("%s: a merge of %d rows", name, rows)
				}
				add(drop, rows)
				rewritten += rows
			}
			most = max(most, len(st.parts)-written/(limit.rows/minFanIn))
		}
		if got := float64(rewritten) / float64(written); got > c.amplification || most > 2*crowd {
			t.Errorf("%s: rows were rewritten %.1f times, and there were up to %d small segments", name, got, most)
		}
	}
}
