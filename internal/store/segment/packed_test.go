package segment

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

// stored returns the array that write packs, in plain memory.
func stored(t testing.TB, write func(*encoder) *packed) *packed {
	var file bytes.Buffer
	e := &encoder{writer: &writer{out: bufio.NewWriter(&file)}}
	p := write(e)
	if err := e.out.Flush(); err != nil {
		t.Fatal(err)
	}
	p.Bits.data = file.Bytes()[p.Bits.Offset:]
	for _, late := range e.summary {
		*late.part = part{Length: len(late.data), data: late.data}
	}
	return p
}

// only returns a copy of p that has rubbish outside the extent of some numbers.
func only(p *packed, first, end int) *packed {
	q := *p
	q.Bits.data = bytes.Repeat([]byte{0xA5}, len(p.Bits.data))
	lo, hi := p.extent(first, end)
	copy(q.Bits.data[lo:], p.Bits.data[lo:hi])
	return &q
}

func randomPicks(rng *rand.Rand, n int) (at Slots) {
	at.First = rng.IntN(n) &^ []int{0, 63, frameSize - 1}[rng.IntN(3)]
	if at.N = min(n-at.First, []int{1, 1 + rng.IntN(200), frameSize, 1 + rng.IntN(n)}[rng.IntN(4)]); rng.IntN(2) == 0 {
		return at
	}
	var list []uint32
	for i, apart := 0, 1<<rng.IntN(9); i < at.N; i += 1 + rng.IntN(apart) {
		list = append(list, uint32(at.First+i))
	}
	for range []int{0, 0, 2, len(list)}[rng.IntN(4)] {
		list[rng.IntN(len(list))] = uint32(rng.IntN(n))
	}
	return listed(list)
}

func checkPicks(rng *rand.Rand, p *packed, numbers []uint64, at Slots) error {
	if at.At == nil {
		p = only(p, at.First, at.First+at.N)
	} else {
		p = only(p, int(slices.Min(at.At)), int(slices.Max(at.At))+1)
	}
	words, base, step := make([]int64, at.N), rng.Int64(), 1+rng.Int64N(2)*999
	p.readWords(words, at, base, step)
	var narrow []uint32
	if p.Width <= 32 {
		into := slices.Clone(at.At) // The picks may be overwritten.
		narrow = p.read(into, Slots{First: at.First, N: at.N, At: into})
	}
	lo, hi := numbers[rng.IntN(len(numbers))], numbers[at.Get(rng.IntN(at.N))]
	lo, hi = min(lo, hi), max(lo, hi)
	within, compared, count := slices.Repeat([]uint64{0xA5}, (at.N+63)/64), p.comparesInPlace(at), 0
	if compared {
		p.within(within, at, lo, hi)
	}
	for i := range at.N {
		want := numbers[at.Get(i)]
		passes := lo <= want && want <= hi
		if passes {
			count++
		}
		if words[i] != base+step*int64(want) || narrow != nil && uint64(narrow[i]) != want ||
			i%7 == 0 && p.at(int(at.Get(i))) != want || compared && passes != (within[i/64]>>(i%64)&1 != 0) {
			return fmt.Errorf("number %d is not %d", at.Get(i), want)
		}
	}
	if compared && kernel.Count(within) != count {
		return fmt.Errorf("%d numbers are in a range, not %d", count, kernel.Count(within))
	}
	return nil
}

func TestEveryFormOfArray(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	rarely := func(in int, rare, usual uint64) uint64 {
		if rng.IntN(in) == 0 {
			return rare
		}
		return usual
	}
	const plain = -1
	for name, shape := range map[string]struct {
		form   int
		number func(i, before uint64) uint64
	}{
		"random":   {plain, func(_, _ uint64) uint64 { return rng.Uint64N(1 << 11) }},
		"flags":    {plain, func(_, _ uint64) uint64 { return rarely(50, 1, 0) }},
		"counting": {line, func(i, _ uint64) uint64 { return i }},
		"offsets":  {line, func(_, before uint64) uint64 { return before + rng.Uint64N(90) }},
		"times":    {line, func(i, _ uint64) uint64 { return i*900_000 + rng.Uint64N(5000) }},
		"leaps":    {line, func(_, before uint64) uint64 { return before + rarely(4000, 1<<45, 1) + 1<<8 }},
		"batches":  {line, func(i, _ uint64) uint64 { return (9-i/frameSize)<<20 + rng.Uint64N(100) }},
		"sparse":   {exceptions, func(_, _ uint64) uint64 { return rarely(4, rng.Uint64N(1<<12), 0) }},
		"rare":     {strays, func(_, _ uint64) uint64 { return rarely(200, rng.Uint64N(1<<32), 77) }},
		"greatest": {exceptions, func(_, _ uint64) uint64 { return rarely(15, rng.Uint64N(9), 5000) }},
		"lists":    {gaps, func(_, before uint64) uint64 { return (before + 1 + rng.Uint64N(300)) % 1e6 }},
		"visits":   {gaps, func(_, before uint64) uint64 { return rarely(5, rng.Uint64N(1e6), (before+1)%1e6) }},
		"mixed": {gaps, func(i, before uint64) uint64 {
			return []uint64{rng.Uint64N(1e6), before + 1}[min(i/frameSize, 1)] % 1e6
		}},
	} {
		found := false
		for _, n := range []int{frameSize + 1, 3 * frameSize, 4*frameSize + 777} {
			numbers, order, before := make([]uint64, n), make([]uint32, n), uint64(0)
			for i := range numbers {
				before = shape.number(uint64(i), before)
				numbers[i], order[i] = before, uint32(before)
			}
			p := stored(t, func(e *encoder) *packed {
				if shape.form == gaps {
					return e.packOrder(order, 1e6)
				}
				p := new(packed)
				packCodes(e, 0, p, &e.sizes.Columns, numbers, slices.Max(numbers))
				return p
			})
			found = found || p.isFramed() && p.frames()[1].form() == shape.form
			for _, level := range kernel.Levels() {
				restore := kernel.Use(level)
				for range 30 {
					at := randomPicks(rng, n)
					if err := checkPicks(rng, p, numbers, at); err != nil {
						t.Errorf("%s of %d, at level %v, %d picks from %d: %v", name, n, level, at.N, at.Get(0), err)
						break
					}
				}
				restore()
			}
		}
		if found != (shape.form != plain) {
			t.Errorf("%s did not take the form %d", name, shape.form)
		}
	}
}

func TestCountedKeysNeedNoTable(t *testing.T) {
	for name, place := range map[string]func(int) int{
		"in order": func(i int) int { return i }, "shuffled": func(i int) int { return i * 7919 % 5000 }, "thinned": func(i int) int { return 2 * i },
	} {
		var docs []value.Value
		rows := map[string]int{}
		for i := range 5000 {
			id := countedID(place(i))
			docs, rows[id] = append(docs, value.NewObject([]value.Member{{Key: IDField, Value: value.NewString(id)}})), i+1
		}
		table, _ := sealed(t, Input{Table: freshTable(docs)})
		if err := firstDifference(table, docs); err != nil || !table.idColumn().isSerial() || table.ids.Table.Length > 0 {
			t.Fatalf("%s: a table of %d bytes, %v", name, table.ids.Table.Length, err)
		}
		ids := []string{"", "x", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}
		for i := range 12000 {
			id := countedID(i)
			ids = append(ids, id, id[:len(id)-1]+"f", id[:20]+"1"+id[21:])
		}
		hashes, got := make([]uint64, len(ids)), make([]int, len(ids))
		table.Find(ids, hashes, func(i int, row uint32) { got[i] = int(row) + 1 })
		for i, id := range ids {
			if got[i] != rows[id] {
				t.Fatalf("%s: %q is at row %d, not %d", name, id, got[i]-1, rows[id]-1)
			}
		}
	}
}

func BenchmarkPacked(b *testing.B) {
	const n = 1 << 20
	rng := rand.New(rand.NewPCG(7, 8))
	half, scattered := make([]uint32, frameSize/2), make([]uint32, frameSize)
	for i := range scattered {
		half[i/2], scattered[i] = uint32(i-i%2*rng.IntN(2)), rng.Uint32N(n)
	}
	for form, number := range []func(i uint32) uint32{
		line:       func(i uint32) uint32 { return 30*i + rng.Uint32N(30) },
		exceptions: func(uint32) uint32 { return rng.Uint32N(5) / 4 * rng.Uint32N(4000) },
		strays:     func(uint32) uint32 { return rng.Uint32N(50) / 49 * rng.Uint32N(4000) },
		gaps:       func(i uint32) uint32 { return (i/4*7919*4 + i%4) % n },
		gaps + 1:   func(uint32) uint32 { return rng.Uint32N(4000) },
	} {
		numbers := make([]uint32, n)
		for i := range numbers {
			numbers[i] = number(uint32(i))
		}
		p := stored(b, func(e *encoder) *packed {
			if form == gaps {
				return e.packOrder(numbers, n)
			}
			p := new(packed)
			packCodes(e, 0, p, &e.sizes.Columns, numbers, uint64(slices.Max(numbers)))
			return p
		})
		for name, at := range map[string]Slots{"run": {N: frameSize}, "half": listed(half), "scattered": listed(scattered)} {
			b.Run([]string{"line", "exceptions", "strays", "gaps", "plain"}[form]+"/"+name, func(b *testing.B) {
				var dst []uint32
				for b.Loop() {
					dst = p.read(dst, at)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*at.N), "ns/number")
			})
		}
	}
}
