package ingest

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

func newTarget(t testing.TB, rules shard.Rules) Target {
	s := must(shard.Open(t.Context(), shard.Options{
		Log: must(wal.Open(t.TempDir())), Bucket: must(bucket.OpenFolder(t.TempDir())), Rules: rules,
	}))
	t.Cleanup(func() { _ = s.Close() })
	return Target{Shard: shard.CollectionOf(s)}
}

// total returns the number of documents and the sum of their n.
func (t Target) total() (count, sum int64) {
	snap := t.Shard.Local()
	defer snap.Release()
	for _, p := range snap.Parts {
		for _, row := range p.Dead.Live(p.Table.Rows()) {
			count, sum = count+1, sum+p.Table.Field(row, "n").Word()
		}
	}
	return count, sum
}

func TestRepeatedWriteGivesTheFirstOutcome(t *testing.T) {
	target := newTarget(t, shard.Rules{})
	body := []byte(`[{"n":1},7,{"_id":"a","_op":"update","n":5},{"_id":"a","_op":"insert","n":2},{"_op":"delete"}]`)
	first := must(target.Write(t.Context(), body, WriteOptions{Key: "k"}))
	again := must(target.Write(t.Context(), body, WriteOptions{Key: "k"}))
	if d := first.Documents; d[0].ID == "" || d[1].Err == nil || !d[2].Ignored || d[3].Ignored || d[4].Err == nil {
		t.Errorf("the statuses are %v", d)
	}
	if first.Replayed = true; fmt.Sprint(first) != fmt.Sprint(again) {
		t.Errorf("first %v, then %v", first, again)
	}
	if _, err := target.Write(t.Context(), []byte(`[{}]`), WriteOptions{Key: "k"}); fault.KindOf(err) != fault.Invalid {
		t.Errorf("another body gave %v", err)
	}
	if count, sum := target.total(); count != 2 || sum != 3 {
		t.Errorf("%d documents sum to %d", count, sum)
	}
}

func TestLoadResumesExactlyOnce(t *testing.T) {
	const lines = 4000
	line := `{"_id":"a","n":1,"padding":"` + strings.Repeat("x", 2000) + "\"}\n"
	input := []byte("bad\n" + strings.Repeat(line, lines) + `{"_id":"a","n":"x"}`)
	for _, opts := range []LoadOptions{{Key: "k"}, {Source: "file"}} {
		target := newTarget(t, shard.Rules{Merge: map[string]patch.Rule{"n": patch.Add}})
		_, err := target.Load(t.Context(), io.MultiReader(bytes.NewReader(input[:len(input)-9]), failing{}), opts)
		if _, sum := target.total(); err == nil || sum >= lines {
			t.Fatalf("a broken load stored %d lines and gave %v", sum, err)
		}
		first := must(target.Load(t.Context(), bytes.NewReader(input), opts))
		again := must(target.Load(t.Context(), bytes.NewReader(input), opts))
		if _, sum := target.total(); sum != lines || first.Loaded != lines || !reflect.DeepEqual(first, again) ||
			len(first.Errors) != 2 || first.Errors[1].Line != lines+2 {
			t.Errorf("the sum is %d after %+v and %+v", sum, first, again)
		}
		if _, err := target.Load(t.Context(), bytes.NewReader(input[1:]), opts); fault.KindOf(err) != fault.Invalid {
			t.Errorf("another input gave %v", err)
		}
	}
}

type failing struct{}

func (failing) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func TestHookSeesEveryDocument(t *testing.T) {
	target := newTarget(t, shard.Rules{})
	target.Hook = func(doc value.Value, whole bool) (value.Value, error) {
		if whole && doc.Field("n").Kind() != value.Int {
			return doc, fault.New(fault.Invalid, "n is no integer")
		}
		return patch.With(doc, "_id", doc.Field("key")), nil
	}
	outcomes := ""
	for i, body := range []string{
		`[{"key":1,"n":1},{"key":2},{"key":1,"_op":"UPDATE","x":1},{"key":3,"_op":"UPSERT"}]`,
		`[{"_id":"1","patch":[{"op":"remove","path":"/n"}]},{"_id":"1","patch":[{"op":"increment","path":"/key","value":1}]},
		  {"_id":1,"patch":[{"op":"increment","path":"/n","value":1}]}]`,
	} {
		for _, s := range must(target.Write(t.Context(), []byte(body), WriteOptions{Op: []shard.Op{shard.Put, shard.Patch}[i]})).Documents {
			outcomes += fmt.Sprint(s.Err == nil, " ")
		}
	}
	if count, sum := target.total(); outcomes != "true false true false false false true " || count != 1 || sum != 2 {
		t.Errorf("accepted: %s; %d documents sum to %d", outcomes, count, sum)
	}
}

var oddLayouts = map[string]struct {
	text            string
	loaded, refused int64
}{
	"unclosed": {"{\"a\":\n", 0, 1},
	"fenced":   {"```json\n[\n  {\"a\":1},\n  {\"a\":2}\n]\n// Done.\n", 2, 2},
	"arrays":   {"[{\"a\":1}]\n[ ]\n[{\"a\":1}, 2]", 2, 1},
}

func TestOddLayouts(t *testing.T) {
	for name, c := range oddLayouts {
		report := must(newTarget(t, shard.Rules{}).Load(t.Context(), strings.NewReader(strings.Repeat(c.text, 300)), LoadOptions{}))
		if report.Loaded != 300*c.loaded || report.Refused != 300*c.refused {
			t.Errorf("%s: %d loaded and %d refused", name, report.Loaded, report.Refused)
		}
	}
}

func TestRefusalsNameWhatJSONLacks(t *testing.T) {
	report := must(newTarget(t, shard.Rules{}).Load(t.Context(), strings.NewReader("// c\n{\"a\":NaN}\n{\"a\":-Infinity}\n"), LoadOptions{}))
	for i, want := range []string{"no comments", "no NaN", "no NaN"} {
		if got := report.Errors[i].Message; !strings.Contains(got, want) {
			t.Errorf("line %d: %s", i+1, got)
		}
	}
}

func BenchmarkOddLayouts(b *testing.B) {
	for name, c := range oddLayouts {
		b.Run(name, func(b *testing.B) {
			target, input := newTarget(b, shard.Rules{}), strings.Repeat(c.text, 2<<20/len(c.text))
			for b.SetBytes(int64(len(input))); b.Loop(); {
				must(target.Load(b.Context(), strings.NewReader(input), LoadOptions{}))
			}
		})
	}
}

// BenchmarkPatch changes one field of random documents of 10 KB and 150 fields, a thousand at a time.
func BenchmarkPatch(b *testing.B) {
	const documents, batch = 5000, 1000
	target, rng := newTarget(b, shard.Rules{}), rand.New(rand.NewPCG(1, 1))
	var input []byte
	for i := range documents {
		input = fmt.Appendf(input, `{"_id":"%d","n":0`, i)
		for field := range 75 {
			input = fmt.Appendf(input, `,"n%d":%d,"s%d":"`, field, rng.IntN(1e6), field)
			for range 16 {
				input = fmt.Appendf(input, "w%05d ", rng.IntN(20000))
			}
			input = append(input, '"')
		}
		input = append(input, "}\n"...)
	}
	must(target.Load(b.Context(), bytes.NewReader(input), LoadOptions{}))
	for b.Loop() {
		body := []byte{'['}
		for range batch {
			body = fmt.Appendf(body, `{"_id":"%d","patch":[{"op":"increment","path":"/n","value":1}]},`, rng.IntN(documents))
		}
		body[len(body)-1] = ']'
		must(target.Write(b.Context(), body, WriteOptions{Op: shard.Patch}))
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "docs/s")
}
