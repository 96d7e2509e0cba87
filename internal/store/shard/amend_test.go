package shard

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

func parsed(t *testing.T, format string, args ...any) value.Value {
	t.Helper()
	v, err := value.ParseJSON(fmt.Appendf(nil, format, args...))
	check(t, err)
	return v
}

func patchChange(t *testing.T, id, format string, args ...any) Change {
	t.Helper()
	p, err := patch.Parse(parsed(t, format, args...), func(string) bool { return false })
	check(t, err)
	return Change{Op: Patch, ID: id, Patch: p}
}

func roomyRig(t *testing.T) *rig {
	r := newRig(t, true)
	r.limits, r.opts.Now = defaultLimits, func() time.Time { return time.Unix(1e9, 0) }
	return r
}

func (r *rig) texts() map[string]string {
	snap, texts := r.Snapshot(), map[string]string{}
	defer snap.Release()
	for _, p := range snap.Parts {
		for _, row := range p.Dead.Live(p.Table.Rows()) {
			doc := p.Table.Document(row)
			texts[strings.Clone(doc.Field("_id").Text())] += string(value.AppendJSON(nil, doc))
		}
	}
	return texts
}

// A batch copies columns, and a single change rebuilds its document.
func TestBatchesAmendAsSingleChangesDo(t *testing.T) {
	rng, batched, single := rand.New(rand.NewPCG(1, 2)), roomyRig(t), roomyRig(t)
	id := func() string { return fmt.Sprint("k", rng.IntN(600)) }
	for part := range 3 {
		var changes []Change
		for i := part; i < 600; i += 3 {
			optional := []string{``, `,"gap":null`, `,"gap":[1,"a",{"b":[]}]`, `,"gap":"2026-01-01T00:00:00Z"`}[rng.IntN(4)]
			doc := parsed(t, `{"_id":"k%d","n":%[1]d,"s":"text %[1]d","o":{"a":[%[1]d,2],"b":{"c":1.5}}%s}`, i, optional)
			changes = append(changes, Change{ID: doc.Field("_id").Text(), Doc: doc})
		}
		for _, r := range []*rig{batched, single} {
			r.do(changes...)
			check(t, r.Seal(t.Context()))
		}
	}
	forms := []string{
		`[{"op":"INCREMENT","path":"/n","value":%d}]`,
		`[{"op":"ADD","path":"/o/a/-","value":"x%d"}]`,
		`[{"op":"REMOVE","path":"/gap"},{"op":"ADD","path":"/new","value":%d}]`,
		`[{"op":"MOVE","from":"/s","path":"/o/s%d"}]`,
		`[{"op":"COPY","from":"","path":"/all%d"}]`,
		`[{"op":"TEST","path":"/gap","value":null},{"op":"REPLACE","path":"/n","value":%d}]`,
	}
	for round := range 8 {
		var changes []Change
		for range 300 {
			switch id, form := id(), rng.IntN(len(forms)+3); {
			case form < len(forms):
				changes = append(changes, patchChange(t, id, forms[form], rng.IntN(2)))
			case rng.IntN(20) == 0:
				changes = append(changes, Change{Op: Delete, ID: id})
			default:
				changes = append(changes, Change{Op: []Op{Upsert, Update, Set}[form-len(forms)], ID: id, Doc: parsed(t, `{"_id":%q,"gap":%d}`, id, round)})
			}
		}
		applied := 0
		for _, c := range changes {
			applied += single.do(c).Applied
		}
		if got := batched.do(changes...).Applied; got != applied {
			t.Fatalf("round %d: %d changes count, not %d", round, got, applied)
		}
		got, want := batched.texts(), single.texts()
		for id := range 600 {
			if id := fmt.Sprint("k", id); got[id] != want[id] {
				t.Fatalf("round %d: %s, not %s", round, got[id], want[id])
			}
		}
		if round%3 != 2 {
			check(t, batched.Seal(t.Context()))
		}
	}
}

func TestAmendedDocumentsKeepToTheLimit(t *testing.T) {
	r := roomyRig(t)
	var writes, patches []Change
	for i := range minAmended {
		id := fmt.Sprint(i)
		writes = append(writes, Change{ID: id, Doc: parsed(t, `{"_id":%q,"s":%q}`, id, strings.Repeat("s", 2000))})
		patches = append(patches, patchChange(t, id, `[{"op":"ADD","path":"/n","value":1}]`))
	}
	r.do(writes...)
	check(t, r.Seal(t.Context()))
	patches[0] = Change{Op: Set, ID: "0", Doc: patch.With(parsed(t, `{"_id":"0"}`), "t", value.NewString(strings.Repeat("t", MaxDocument-1000)))}
	if result := r.do(patches...); result.Applied != minAmended-1 || result.Skips[0].Index != 0 {
		t.Errorf("%d changes count, with the skips %v", result.Applied, result.Skips)
	}
}
