package symtab

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
)

// sentences returns text whose made-up words are as skewed as a language's.
func sentences(n int) []string {
	rng := rand.New(rand.NewPCG(1, 1))
	syllables := strings.Fields("a an ar ba co de e en er for i in ing is la ly me ne o on ou pro re s st te th tion u ver")
	words := make([]string, 5000)
	for i := range words {
		for range 1 + rng.IntN(4) {
			words[i] += syllables[rng.IntN(len(syllables))]
		}
	}
	zipf := rand.NewZipf(rng, 1.1, 2, uint64(len(words)-1))
	all := make([]string, n)
	for i := range all {
		for range 3 + rng.IntN(20) {
			all[i] += words[zipf.Uint64()] + " "
		}
	}
	return all
}

func urls(n int) []string {
	rng := rand.New(rand.NewPCG(2, 2))
	sections := []string{"products", "search", "account/orders", "blog/posts", "help"}
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("https://shop%d.example.com/%s/%d?ref=%x",
			rng.IntN(20), sections[rng.IntN(len(sections))], rng.IntN(100000), rng.IntN(4096))
	}
	return all
}

// noise returns strings over a few bytes, among them zero and the escape code.
func noise(n int) []string {
	rng := rand.New(rand.NewPCG(3, 3))
	all := make([]string, n)
	for i := range all {
		b := make([]byte, rng.IntN(40))
		for j := range b {
			b[j] = []byte{0, 0, 255, 255, 'a', 'b', byte(rng.Uint32())}[rng.IntN(7)]
		}
		all[i] = string(b)
	}
	return all
}

func encodeAll(table *Table, all []string) (src []byte, ends []uint32) {
	for _, s := range all {
		src = table.Encode(src, s)
		ends = append(ends, uint32(len(src)))
	}
	return src, ends
}

func checkRoundTrip(t *testing.T, sample, all []string) {
	t.Helper()
	trained := Train(sample)
	table, err := Parse(trained.AppendBinary(nil))
	if err != nil {
		t.Fatal(err)
	}
	src, ends := encodeAll(trained, all)
	want, wantEnds, start := []byte("kept"), []uint32(nil), uint32(0)
	for i, s := range all {
		if got := table.Decode([]byte("kept"), src[start:ends[i]]); string(got) != "kept"+s {
			t.Fatalf("Decode gave %q for %q", got, s)
		}
		want, start = append(want, s...), ends[i]
		wantEnds = append(wantEnds, uint32(len(want)))
	}
	for _, level := range kernel.Levels() {
		restore := kernel.Use(level)
		gotEnds := slices.Clone(ends)
		got := table.DecodeRun([]byte("kept"), src, gotEnds)
		restore()
		if !bytes.Equal(got, want) || !slices.Equal(gotEnds, wantEnds) {
			t.Fatalf("DecodeRun differs at level %v", level)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	sets := [][]string{nil, {"", "", "a", ""}, {strings.Repeat("ab", 40000)}, sentences(500), urls(500), noise(500)}
	for _, sample := range sets {
		for _, all := range sets {
			checkRoundTrip(t, sample, all)
		}
	}
}

func TestCompresses(t *testing.T) {
	for _, all := range [][]string{sentences(4000), urls(4000)} {
		src, _ := encodeAll(Train(all[:400]), all)
		if size := len(strings.Join(all, "")); len(src)*5 > size*2 {
			t.Errorf("%d bytes like %q became %d", size, all[0], len(src))
		}
	}
}

func TestTrainIsDeterministic(t *testing.T) {
	sample := append(sentences(200), noise(200)...)
	if !bytes.Equal(Train(sample).AppendBinary(nil), Train(sample).AppendBinary(nil)) {
		t.Error("one sample gave two tables")
	}
}

func TestParseRefusesDamage(t *testing.T) {
	stored := Train(urls(100)).AppendBinary(nil)
	damaged := [][]byte{append(slices.Clone(stored), 0), {1, 0}, []byte("\x01\x09123456789")}
	for n := range stored {
		damaged = append(damaged, stored[:n])
	}
	for _, b := range damaged {
		if _, err := Parse(b); fault.KindOf(err) != fault.Corrupt {
			t.Fatalf("Parse(%q) gave %v", b, err)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("the cat|the hat|the bat", "the rat||\x00\xff\xff")
	f.Add("a\x00a\x00a\x00|\xff\xff\xff", strings.Repeat("a\x00|\xff", 100))
	f.Fuzz(func(t *testing.T, sample, text string) {
		checkRoundTrip(t, strings.Split(sample, "|"), strings.Split(text+sample, "|"))
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("\x02\x01a\x03bcd"), bytes.Repeat([]byte{0, 1, 7, 255}, 50), uint32(3))
	f.Fuzz(func(t *testing.T, stored, src []byte, end uint32) {
		table, err := Parse(stored)
		if err != nil {
			return
		}
		if !bytes.Equal(table.AppendBinary(nil), stored) {
			t.Fatal("the table changed")
		}
		ends := []uint32{end, uint32(len(src))}
		got := table.DecodeRun(nil, src, ends)
		if !bytes.Equal(got, table.Decode(nil, src)) || int(slices.Max(ends)) > len(got) {
			t.Fatalf("DecodeRun gave %q and %v", got, ends)
		}
	})
}

func BenchmarkTable(b *testing.B) {
	for name, all := range map[string][]string{"sentences": sentences(2048), "urls": urls(2048)} {
		size := len(strings.Join(all, ""))
		sample := all[:len(all)*(32<<10)/size]
		table := Train(sample)
		src, ends := encodeAll(table, all)
		buf, outEnds := make([]byte, 0, 2*size), slices.Clone(ends)
		run := func(op string, fn func()) {
			b.Run(name+"/"+op, func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					fn()
				}
				b.ReportMetric(float64(size)/float64(len(src)), "ratio")
			})
		}
		b.Run(name+"/Train", func(b *testing.B) {
			for b.Loop() {
				Train(sample)
			}
		})
		run("Encode", func() {
			for _, s := range all {
				table.Encode(buf, s)
			}
		})
		run("Decode", func() {
			start := uint32(0)
			for _, end := range ends {
				table.Decode(buf, src[start:end])
				start = end
			}
		})
		for _, level := range kernel.Levels() {
			restore := kernel.Use(level)
			run("DecodeRun/"+level.String(), func() {
				copy(outEnds, ends)
				table.DecodeRun(buf, src, outEnds)
			})
			restore()
		}
	}
}
