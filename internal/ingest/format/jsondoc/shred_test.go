package jsondoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

var now = time.UnixMicro(1_700_000_000_000_000)

// shredAll reads a stream in chunks of the given size.
func shredAll(r io.Reader, size int) (docs []value.Value, refusals []Refusal, err error) {
	var s Shredder
	b := segment.NewBuilder()
	for chunks := NewSplitter(r, size); err == nil; {
		var chunk Chunk
		if chunk, err = chunks.Next(); err == nil {
			err = s.Shred(chunk, now, b, func(r Refusal) { refusals = append(refusals, r) })
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	for rows := b.View(); len(docs) < rows.Rows(); {
		docs = append(docs, rows.Document(uint32(len(docs))))
	}
	return docs, refusals, nil
}

// ordinary returns a document without its special fields.
func ordinary(doc value.Value) value.Value {
	var members []value.Member
	for _, m := range doc.Members() {
		if !document.IsSpecial(m.Key) {
			members = append(members, m)
		}
	}
	return value.NewSortedObject(members)
}

// expected is the slow way to read a line: the document that must be stored, with the given id if it names none.
func expected(line string, madeID value.Value) (value.Value, bool) {
	doc, err := value.ParseJSON([]byte(line))
	if err != nil || doc.Kind() != value.Object {
		return value.Value{}, false
	}
	var stamper document.Stamper
	stamper.Reset(now)
	special := document.Special{ID: doc.Field("_id"), EventTime: doc.Field("_event_time"), Op: doc.Field("_op")}
	if special.ID.IsNull() {
		special.ID = madeID
	}
	id, eventTime, err := stamper.Stamp(&special)
	return value.NewObject(append(ordinary(doc).Members(),
		value.Member{Key: "_id", Value: value.NewString(id)},
		value.Member{Key: "_event_time", Value: value.NewWord(value.Timestamp, eventTime)})), err == nil
}

// checkLines shreds each line as a chunk of its own, into one builder, and compares it with [value.ParseJSON].
func checkLines(t *testing.T, lines []string) {
	var s Shredder
	b := segment.NewBuilder()
	var kept []string
	for _, line := range lines {
		before, refused := b.Rows(), 0
		if err := s.Shred(Chunk{Data: []byte(line)}, now, b, func(Refusal) { refused++ }); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		added := b.Rows() - before
		if _, ok := expected(line, value.Value{}); ok && (added != 1 || refused != 0) || !ok && added == 1 && refused == 0 {
			t.Fatalf("%q: %d added and %d refused, but acceptable is %v", line, added, refused, ok)
		}
		for range added {
			kept = append(kept, line)
		}
	}
	rows := b.View()
	for row, line := range kept {
		got := rows.Document(uint32(row))
		if want, ok := expected(line, got.Field("_id")); ok && value.CompareStrict(got, want) != 0 {
			t.Fatalf("%q is stored as %s, want %s", line, got, want)
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var scalars = []string{
	`null`, `true`, `false`, `0`, `-0`, `-0.0`, `1e3`, `-1.5E-3`, `0.1`, `9007199254740993.0`, `9223372036854775807`,
	`-9223372036854775809`, `123456789012345678901234567890123456789`, `""`, `"repsert"`, `"a longer plain string"`,
	`"é😀\n\"\\\/\u00e9\ud83d\ude00"`, `"2024-01-02T03:04:05Z"`, `{"__rockset_type":"timestamp","value":5}`,
	`{"value":"2020-01-01","__rockset_type":"date"}`, `{"__rockset_type":"undefined"}`,
	`{"__rockset_type":"object","value":{"a":[1]}}`,
}

func randomJSON(r *rand.Rand, depth int, object bool) string {
	space := func() string { return pick(r, "", "", "", " ", "\t\r") }
	var parts []string
	switch n := r.IntN(10); {
	case object || depth > 0 && n < 2:
		for range r.IntN(6) {
			key := pick(r, "a", "b", "c", "d", "ab", "", "value", `\u0061`, `a\":1,\"b`, "é", fmt.Sprint(r.IntN(5000)),
				pick(r, "_id", "_event_time", "_meta", "_op", `\u005fid`, "__rockset_typo"))
			parts = append(parts, space()+`"`+key+`"`+space()+":"+space()+randomJSON(r, depth-1, false)+space())
		}
		return "{" + strings.Join(parts, ",") + space() + "}"
	case depth > 0 && n < 4:
		for range r.IntN(4) {
			parts = append(parts, space()+randomJSON(r, depth-1, false)+space())
		}
		return "[" + strings.Join(parts, ",") + space() + "]"
	case n == 4:
		return fmt.Sprintf("%.*f", r.IntN(12), r.NormFloat64()*pick(r, 1, 1e6, 1e12))
	}
	return pick(r, scalars...)
}

func TestShredderAgreesWithParseJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 30 {
		lines := make([]string, pick(r, 50, 2000))
		for i := range lines {
			line := []byte(randomJSON(r, 3, true))
			if spot := r.IntN(len(line)); r.IntN(4) == 0 {
				line[spot] = pick(r, []byte("{}[],:\"\\0-.e \x00\xff")...)
			}
			lines[i] = string(line)
		}
		checkLines(t, lines)
	}
}

func TestDepthLimit(t *testing.T) {
	for _, key := range []string{"a", "_meta"} {
		for _, depth := range []int{value.MaxDepth - 1, value.MaxDepth, 100_000} {
			checkLines(t, []string{
				`{"` + key + `":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}`,
				`{"` + key + `":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) + `}`,
			})
		}
	}
}

func FuzzShred(f *testing.F) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		line := randomJSON(r, 2, true)
		f.Add(line + "\n" + line)
	}
	f.Add("[\n {\"a\":1},\n {\"a\":\"]\"}\n]")
	f.Fuzz(func(t *testing.T, text string) {
		checkLines(t, strings.Split(text, "\n"))
		docs, refusals, err := shredAll(strings.NewReader(text), 8)
		if err != nil && fault.KindOf(err) != fault.Invalid {
			t.Fatal(err)
		}
		array, parseErr := value.ParseJSON([]byte(text))
		if parseErr == nil && strings.HasPrefix(text, "[") && len(docs)+len(refusals) != len(array.Elems()) {
			t.Fatalf("%d documents and %d refusals, %v", len(docs), len(refusals), err)
		}
	})
}

// events returns lines of about 500 bytes. The format of their time has one verb, for the text.
func events(count int, timeFormat string) []byte {
	r := rand.New(rand.NewPCG(3, 3))
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, `{"_id":"%032x","ts":%s,"type":%q,"account":%d,"user":{"id":%d,"name":"user%d","plan":%q,`+
			`"beta":%t},"device":{"os":%q,"version":"%d.%d"},"geo":{"country":"DE","lat":%.4f,"lon":%.4f},`+
			`"url":"https://shop.example.com/products/%d?ref=mail","status":200,"ms":%d,%s"message":%q,"tags":["new","sale"],"items":[`,
			r.Uint64(), fmt.Sprintf(timeFormat, now.Add(time.Duration(i)*time.Millisecond).UTC().Format(time.RFC3339Nano)),
			pick(r, "view", "click", "purchase"), r.IntN(1e4), r.IntN(1e6), r.IntN(1e6), pick(r, "free", "pro"), r.IntN(2) == 0,
			pick(r, "android", "ios", "linux"), r.IntN(20), r.IntN(10), r.Float64()*90, r.Float64()*-180, r.IntN(1e5), r.IntN(900),
			pick(r, "", "", `"coupon":"SPRING",`), strings.Repeat("some free text ", 1+r.IntN(5)))
		for item := range r.IntN(4) {
			text = fmt.Appendf(text, `%s{"sku":"SKU-%d","qty":%d,"price":%.2f}`, ","[:min(item, 1)], r.IntN(1e4), r.IntN(5), r.Float64()*100)
		}
		text = append(text, "]}\n"...)
	}
	return text
}

const wrappedTime = `{"__rockset_type":"timestamp","value":%q}`

func TestShredderDoesNotAllocate(t *testing.T) {
	var s Shredder
	b := segment.NewBuilder()
	chunk := Chunk{Data: append(events(100, wrappedTime), `{"text":"no id\n","_meta":{"a":[1]},"n":1.5e300}`...)}
	if n := testing.AllocsPerRun(3, func() {
		b.Reset()
		if err := s.Shred(chunk, now, b, func(r Refusal) { t.Error(r.Err) }); err != nil {
			t.Error(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkShred(b *testing.B) {
	for name, timeFormat := range map[string]string{"plain": "%q", "wrappers": wrappedTime} {
		b.Run(name, func(b *testing.B) {
			var s Shredder
			builder, chunk := segment.NewBuilder(), Chunk{Data: events(2000, timeFormat)}
			b.SetBytes(int64(len(chunk.Data)))
			b.ReportAllocs()
			for b.Loop() {
				builder.Reset()
				if err := s.Shred(chunk, now, builder, func(r Refusal) { b.Fatal(r.Err) }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkSplit(b *testing.B) {
	lines := events(20_000, "%q")
	array := fmt.Appendf(nil, "[%s]", bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(",")))
	for name, text := range map[string][]byte{"lines": lines, "array": array} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				var err error
				for chunks := NewSplitter(bytes.NewReader(text), 1<<20); err == nil; {
					_, err = chunks.Next()
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
		})
	}
}
