package segment

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

type memoryFile []byte

func (m memoryFile) Bytes() []byte        { return m }
func (memoryFile) Fetch(_, _ int64) error { return nil }

// A lazyFile has rubbish wherever it has not been fetched, to show up a reader that does not ask first.
type lazyFile struct {
	mu          sync.Mutex
	whole, here []byte
}

func (f *lazyFile) Bytes() []byte { return f.here }

func (f *lazyFile) Fetch(offset, n int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if from, to := f.whole[offset:offset+n], f.here[offset:offset+n]; !bytes.Equal(from, to) {
		copy(to, from)
	}
	return nil
}

// sampleDocuments have a field for each encoding and each form of presence and index.
func sampleDocuments(t testing.TB, n int) (docs []value.Value) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		text := fmt.Sprintf(`{"_id":"%08x-0000-4000-8000-%012x","sorted":%d,"wide":%d,"stepped":%d,"few":%d,"price":%d.%02d,`+
			`"real":%v,"word":"w%d","text":"%s","at":"2024-03-%02dT10:%02d:00%s",`+
			`"mixed":%s,"items":[{"n":%d},{"n":%d}],"map":{"k%d":%d}`,
			rng.Uint32(), i, i/3, rng.Int64()-1<<62, 1000*rng.IntN(900), rng.IntN(3)<<40, rng.IntN(99), rng.IntN(100),
			rng.NormFloat64(), rng.IntN(40), strings.Repeat(fmt.Sprintf("the quick fox %d jumps ", rng.Int()), 7), 1+rng.IntN(28), rng.IntN(60), []string{"Z", "+02:00"}[i%2],
			[]string{"1", "2.5", `"1"`, "null", "[]", "{}", "true", "18446744073709551616"}[rng.IntN(8)], rng.IntN(50), i, i, i%7)
		text += fmt.Sprintf(`,"usual":%d,"flag":%t,"stray":%d,"rising":%d,"visit":%d,"counted":"%s"`,
			max(rng.IntN(5000), 4700), rng.IntN(2) == 0, min(rng.IntN(9000), 99), i<<19+rng.IntN(99), (i+rng.IntN(30))/8*7919%1000, countedID(i^1))
		if i%200 == 7 {
			text += fmt.Sprintf(`,"rare":%d`, i)
		}
		doc, err := value.ParseJSON([]byte(text + "}"))
		if err != nil {
			t.Fatal(err)
		}
		docs = append(docs, doc)
	}
	return docs
}

// countedID is in series of several lengths, out of order and with holes. One of them runs over the last 32 bits.
func countedID(i int) string {
	return fmt.Sprintf("0190%04x-0000-7000-8000-%012x", i/700*37%100, 1<<32-1000+i+i/50)
}

func freshTable(docs []value.Value) *Table {
	b := NewBuilder()
	for _, doc := range docs {
		b.Add(doc)
	}
	return b.View()
}

func sealed(t testing.TB, inputs ...Input) (*Table, []byte) {
	var file bytes.Buffer
	if err := Write(t.Context(), &file, inputs); err != nil {
		t.Fatal(err)
	}
	table, err := Open("test", &lazyFile{whole: file.Bytes(), here: bytes.Repeat([]byte{0xA5}, file.Len())})
	if err != nil {
		t.Fatal(err)
	}
	return table, file.Bytes()
}

func firstDifference(table *Table, docs []value.Value) (err error) {
	return fault.Guard(func() error {
		for row, want := range docs {
			if got := table.Document(uint32(row)); value.CompareStrict(got, want) != 0 {
				return fmt.Errorf("row %d is %s, not %s", row, got, want)
			}
		}
		return nil
	})
}

func TestDocumentsSurviveEveryForm(t *testing.T) {
	docs := sampleDocuments(t, 9000)
	decoded, err := Decode(freshTable(docs).Encode(nil))
	if err != nil {
		t.Fatal(err)
	}
	first, _ := sealed(t, Input{Table: decoded})
	merged, _ := sealed(t, Input{Table: first, Rows: []uint32{0, 1, 2}}, Input{Table: freshTable(docs[3:])})
	packed := decoded.Pack()
	loaded, _ := sealed(t, Input{Table: packed, Rows: []uint32{0, 1, 2}}, Input{Table: freshTable(docs[3:5000]).Pack()}, Input{Table: freshTable(docs[5000:]).Pack()})
	if packed.Held() >= decoded.Held() {
		t.Errorf("packing %d bytes gave %d", decoded.Held(), packed.Held())
	}
	forms := map[string]*Table{"logged": decoded, "sealed": first, "merged": merged, "unpacked": packed.Unpacked(), "loaded": loaded}
	for name, table := range forms {
		if err := firstDifference(table, docs); err != nil || table.Rows() != len(docs) {
			t.Errorf("%s: %d rows, %v", name, table.Rows(), err)
		}
	}
}

func selected(table *Table, p Predicate, access Access) (rows []uint32, exact bool) {
	s := table.Filter([]Predicate{p}).Select(nil, access)
	var m Matcher
	for piece := range s.Pieces() {
		slots := s.Piece(piece, &m)
		for i := range slots.N {
			rows = append(rows, slots.Get(i))
		}
	}
	return rows, s.Answered[0]
}

func TestEveryAccessPathFindsTheRows(t *testing.T) {
	docs := sampleDocuments(t, 9000)
	table, _ := sealed(t, Input{Table: freshTable(docs)})
	rng := rand.New(rand.NewPCG(3, 4))
	for _, member := range docs[7].Members() {
		for range 12 {
			lo, hi := docs[rng.IntN(40)*200+7].Field(member.Key), docs[rng.IntN(40)*200+7].Field(member.Key)
			if lo.IsNull() || hi.IsNull() || rng.IntN(2) == 0 {
				lo, hi = member.Value, member.Value
			}
			var want []uint32
			for row, doc := range docs {
				above, ok1 := value.CompareSQL(doc.Field(member.Key), lo)
				below, ok2 := value.CompareSQL(doc.Field(member.Key), hi)
				if ok1 && ok2 && above >= 0 && below <= 0 {
					want = append(want, uint32(row))
				}
			}
			for access := range ByScan + 1 {
				got, exact := selected(table, Predicate{{Path: value.Path{{Key: member.Key}}, Ranges: []Range{{Lo: lo, Hi: hi}}}}, access)
				if !exact {
					got = slices.DeleteFunc(got, func(row uint32) bool { return !slices.Contains(want, row) })
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%s from %s to %s, access %d: %d rows, want %d", member.Key, lo, hi, access, len(got), len(want))
				}
			}
		}
	}
}

func TestDamageIsNeverAWrongAnswer(t *testing.T) {
	docs := sampleDocuments(t, 600)
	_, file := sealed(t, Input{Table: freshTable(docs)})
	for at := len(file) - 1; at >= 0; at -= 1 + (len(file)-at)/16 {
		damaged := slices.Clone(file)
		damaged[at] ^= 0x10
		table, err := Open("named.segment", memoryFile(damaged))
		if err == nil {
			if err = firstDifference(table, docs); err == nil {
				err = table.Verify()
			}
		}
		if fault.KindOf(err) != fault.Corrupt || !bytes.Contains([]byte(err.Error()), []byte("named.segment")) {
			t.Fatalf("damage at byte %d of %d gave %v", at, len(file), err)
		}
	}
}

// FuzzOpen changes the footer and mends its checksum, to reach what lies behind that.
func FuzzOpen(f *testing.F) {
	table, file := sealed(f, Input{Table: freshTable(sampleDocuments(f, 8))})
	body := table.file.body
	f.Add(file[body : len(file)-trailerSize])
	f.Fuzz(func(t *testing.T, end []byte) {
		data := binary.LittleEndian.AppendUint64(slices.Concat(file[:body], end), uint64(body))
		data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(data[body:], castagnoli))
		table, err := Open("fuzzed", memoryFile(append(data, file[len(file)-12:]...)))
		if err == nil {
			err = table.Verify()
		}
		if err != nil && fault.KindOf(err) != fault.Corrupt {
			t.Fatalf("not reported as damage: %v", err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(freshTable(sampleDocuments(f, 8)).Encode(nil))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		table, err := Decode(encoded)
		if err != nil {
			if fault.KindOf(err) != fault.Corrupt {
				t.Fatalf("not reported as damage: %v", err)
			}
			return
		}
		if again, err := Decode(table.Encode(nil)); err != nil || again.Rows() != table.Rows() {
			t.Fatalf("what was read cannot be written and read again: %v", err)
		}
	})
}

// Few different times get a dictionary, whose codes say nothing of how far apart they are.
func TestTimeSpan(t *testing.T) {
	const first, last = 1_000_001, 1 << 50
	for _, distinct := range []int{3, 999} {
		var docs []value.Value
		for i := range 1000 {
			at := int64(first + i%distinct)
			if i == 500 {
				at = last
			}
			docs = append(docs, value.NewObject([]value.Member{
				{Key: IDField, Value: value.NewString(fmt.Sprint(i))}, {Key: TimeField, Value: value.NewWord(value.Timestamp, at)},
			}))
		}
		table, _ := sealed(t, Input{Table: freshTable(docs)})
		if from, to, ok := table.TimeSpan(); !ok || from != first || to != last {
			t.Errorf("%d different times span %d to %d (%t), want %d to %d", distinct, from, to, ok, first, last)
		}
	}
}
