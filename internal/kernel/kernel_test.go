//go:build unix

package kernel

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"testing"
	"unsafe"
)

// These tests hold every level, the Go twins included, to a naive model.

func bitmapOf(n int, set func(i int) bool) []uint64 {
	words := make([]uint64, (n+63)/64)
	for i := range n {
		if set(i) {
			words[i/64] |= 1 << (i % 64)
		}
	}
	return words
}

func has(words []uint64, i int) bool { return words[i/64]>>(i%64)&1 == 1 }

func checkRange[T rangeCode](r *rig, kernel func([]uint64, []T, T, T), least, most T) {
	for _, n := range lengths {
		a, b := T(r.Uint64()), T(r.Uint64())
		near := []T{a - 1, a, a + 1, b - 1, b, b + 1, least, most, 0, T(r.Uint64())}
		codes := guarded(r, fill(n, func(int) T { return near[r.IntN(len(near))] }))
		dst := random[uint64](r, (n+63)/64)
		for _, bounds := range [][2]T{{a, b}, {b, a}, {a, a}, {least, a}, {a, most}, {least, most}} {
			lo, hi := bounds[0], bounds[1]
			kernel(dst, codes, lo, hi)
			equal(r, dst, bitmapOf(n, func(i int) bool { return lo <= codes[i] && codes[i] <= hi }), n, bounds)
		}
	}
}

func TestRange(t *testing.T) {
	eachLevel(t, func(r *rig) {
		checkRange(r, Range8, 0, math.MaxUint8)
		checkRange(r, Range16, 0, math.MaxUint16)
		checkRange(r, Range32, 0, math.MaxUint32)
		checkRange(r, RangeInt64, math.MinInt64, math.MaxInt64)
	})
}

func TestBitmaps(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for words := range 75 {
			for _, density := range []float64{0, 0.002, 0.06, 0.25, 0.5, 0.9, 1} {
				n := 64 * words
				a := bitmapOf(n, func(int) bool { return r.Float64() < density })
				b := fill(words, func(int) uint64 { return r.Uint64() })
				base := r.Uint32()
				var rows []uint32
				for i := range n {
					if has(a, i) {
						rows = append(rows, base+uint32(i))
					}
				}
				dst := random[uint32](r, n)
				equal(r, dst[:Select(dst, guarded(r, a), base)], rows, "Select")
				equal(r, []int{Count(guarded(r, a))}, []int{len(rows)}, "Count")

				got := guarded(r, a)
				left := And(got, guarded(r, b))
				equal(r, got, fill(words, func(i int) uint64 { return a[i] & b[i] }), "And")
				equal(r, []bool{left}, []bool{Count(got) > 0}, "And")
				got = guarded(r, a)
				Or(got, guarded(r, b))
				equal(r, got, fill(words, func(i int) uint64 { return a[i] | b[i] }), "Or")
				got = guarded(r, a)
				AndNot(got, guarded(r, b))
				equal(r, got, fill(words, func(i int) uint64 { return a[i] &^ b[i] }), "AndNot")

				got, k := guarded(r, a), -1
				Deposit(got, got, guarded(r, b[:(len(rows)+63)/64]))
				equal(r, got, bitmapOf(n, func(i int) bool {
					if has(a, i) {
						k++
					}
					return has(a, i) && has(b, k)
				}), "Deposit")
			}
		}
	})
}

var widths = append(fill(57, func(i int) uint { return uint(i) }), 64)

func TestPack(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, width := range widths {
			for n := range 20 {
				codes := random[uint64](r, n)
				want := make([]byte, PackedSize(n, width))
				for bit := range n * int(width) {
					want[bit/8] |= byte(codes[bit/int(width)]>>(bit%int(width))&1) << (bit % 8)
				}
				equal(r, Pack(random[byte](r, 3+len(want))[:3], codes, width)[3:], want, width)
				if width <= 32 {
					equal(r, Pack(nil, fill(n, func(i int) uint32 { return uint32(codes[i]) }), width), want, width)
				}
			}
		}
	})
}

func TestUnpackAndGather(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, width := range widths {
			all := fill(2100, func(int) uint64 { return r.Uint64() & (1<<width - 1) })
			for _, n := range append(slices.Clone(lengths[:50]), 2048) {
				for first := range 9 {
					checkPacked(r, all[:first+n], first, width)
				}
			}
		}
	})
}

func checkPacked(r *rig, codes []uint64, first int, width uint) {
	n, packed := len(codes)-first, Pack(nil, codes, width)
	base, step := int64(r.Uint64()), []int64{1, int64(r.Uint64())}[r.IntN(2)]
	check := func(name string, rows []uint32, wide func([]int64, []byte), narrow func([]uint32, []byte)) {
		src, got := guarded(r, packed), random[int64](r, n)
		wide(got, src)
		equal(r, got, fill(n, func(i int) int64 { return base + step*int64(codes[rows[i]]) }), name, width, first)
		if width <= 32 {
			got := guarded(r, rows)
			narrow(got, src)
			equal(r, got, fill(n, func(i int) uint32 { return uint32(codes[rows[i]]) }), name, width, first)
		}
	}
	equal(r, fill(len(codes), func(i int) uint64 { return At(packed, i, width) }), codes, "At", width)
	check("Unpack", fill(n, func(i int) uint32 { return uint32(first + i) }),
		func(dst []int64, src []byte) { Unpack64(dst, src, first, width, base, step) },
		func(dst []uint32, src []byte) { Unpack32(dst, src, first, width) })
	anywhere := func(int) uint32 { return r.Uint32N(uint32(len(codes))) }
	near := func(i int) uint32 { // With a jump now and then.
		if r.IntN(100) == 0 {
			return anywhere(i)
		}
		return uint32(min(i+r.IntN(first+1), len(codes)-1))
	}
	for _, rows := range [][]uint32{fill(n, anywhere), fill(n, near), slices.Sorted(slices.Values(fill(n, anywhere)))} {
		check("Gather", rows,
			func(dst []int64, src []byte) { Gather64(dst, src, guarded(r, rows), width, base, step) },
			func(dst []uint32, src []byte) { Gather32(dst, src, dst, width) })
	}
}

func TestGroups(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, count := range []int{1, 3, 4, 5, 8, 9, FewGroups} {
			for _, n := range lengths {
				groups, ints := fill(n, func(int) uint32 { return r.Uint32N(uint32(count)) }), fill(n, func(int) int64 { return int64(r.Uint64()) })
				floats := fill(n, func(int) float64 { return float64(r.Int32()-1<<30) / 4 })
				counts, intSums, floatSums := make([]int64, count), fill(count, func(g int) int64 { return int64(g) }), fill(count, func(g int) float64 { return float64(g) })
				wantCounts, wantInts, wantFloats := slices.Clone(counts), slices.Clone(intSums), slices.Clone(floatSums)
				for i, g := range groups {
					wantCounts[g]++
					wantInts[g] += ints[i]
					wantFloats[g] += floats[i]
				}
				CountGroups(counts, guarded(r, groups))
				SumGroups(intSums, guarded(r, groups), guarded(r, ints))
				SumGroups(floatSums, guarded(r, groups), guarded(r, floats))
				equal(r, counts, wantCounts, "CountGroups", count)
				equal(r, intSums, wantInts, "SumGroups", count)
				equal(r, floatSums, wantFloats, "SumGroups", count)
			}
		}
	})
}

func TestLookup(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, entries := range append(slices.Clone(lengths[1:70]), 1000) {
			for _, n := range append(slices.Clone(lengths[:50]), 2048) {
				codes := guarded(r, fill(n, func(int) uint32 { return r.Uint32N(uint32(entries)) }))
				wide, got := random[int64](r, entries), random[int64](r, n)
				Lookup64(got, wide, codes)
				equal(r, got, fill(n, func(i int) int64 { return wide[codes[i]] }), entries)
				narrow := random[uint32](r, entries)
				want := fill(n, func(i int) uint32 { return narrow[codes[i]] })
				Prefetch(unsafe.Pointer(&narrow[0]), codes, 12)
				Lookup32(codes, narrow, codes)
				equal(r, codes, want, entries)
			}
		}
	})
}

func TestNumbers(t *testing.T) {
	eachLevel(t, func(r *rig) {
		kinds := []func(int) int64{
			func(int) int64 { return int64(r.Uint64()) },
			func(int) int64 { return int64(r.Uint64()) >> r.IntN(64) },
			func(int) int64 { return math.MaxInt64 },
			func(int) int64 { return math.MinInt64 },
			func(int) int64 { return -1 },
		}
		for _, n := range lengths {
			for _, kind := range kinds {
				checkInts(r, guarded(r, fill(n, kind)))
			}
			codes := random[uint32](r, n)
			equal(r, []uint32{Max32(codes)}, []uint32{slices.Max(append(codes, 0))}, "Max32")
			sum := 0.0 // Of quarters, so that every order of addition is exact.
			floats := fill(n, func(int) float64 { return float64(r.Int32()-1<<30) / 4 })
			for _, x := range floats {
				sum += x
			}
			equal(r, []float64{SumFloat64(guarded(r, floats))}, []float64{sum}, "SumFloat64")
		}
	})
}

func checkInts(r *rig, v []int64) {
	sum, least, most := new(big.Int), int64(math.MaxInt64), int64(math.MinInt64)
	for _, x := range v {
		sum.Add(sum, big.NewInt(x))
		least, most = min(least, x), max(most, x)
	}
	upper, lower := SumInt64(v)
	got := new(big.Int).Lsh(big.NewInt(upper), 64)
	if got.Add(got, new(big.Int).SetUint64(lower)); got.Cmp(sum) != 0 {
		r.Fatalf("SumInt64 of %d values is %v, want %v", len(v), got, sum)
	}
	lo, hi := MinMaxInt64(v)
	equal(r, []int64{lo, hi}, []int64{least, most}, "MinMaxInt64")

	divisor := math.Pow10(r.IntN(16))
	want := fill(len(v), func(i int) float64 { return float64(v[i]) / divisor })
	inPlace := unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(v))), len(v))
	for _, dst := range [][]float64{random[float64](r, len(v)), inPlace} {
		Unscale(dst, v, divisor)
		equal(r, dst, want, "Unscale")
	}
}

func TestIndex(t *testing.T) {
	eachLevel(t, func(r *rig) {
		text := func(b []byte) string { return unsafe.String(unsafe.SliceData(guarded(r, b)), len(b)) }
		for _, n := range append(slices.Clone(lengths), 20000) {
			for _, letters := range []int{1, 2, 26} {
				letter := func(int) byte { return byte(250 + r.IntN(letters)) }
				for _, size := range []int{0, 1, 2, 3, 4, 9, 20, 70, 200} {
					haystack, needle := fill(n, letter), fill(size, letter)
					if size > 3 {
						needle[size/3] = 'X'
					}
					if size <= n {
						copy(haystack[[]int{n - size, r.IntN(n + 1), n}[r.IntN(3)]:], needle)
					}
					got := Index(text(haystack), text(needle))
					equal(r, []int{got}, []int{bytes.Index(haystack, needle)}, n, letters, size)
				}
			}
		}
	})
}

func TestExpandRun(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, n := range append(slices.Clone(lengths), 4095, 4096, 4097, 9000) {
			for _, escapes := range []float64{0, 0.05, 0.7, 1} {
				symbols := &guarded(r, make([]Symbols, 1))[0]
				for code := range uint8(Escape) {
					symbols.Set(code, r.Uint64(), max(r.IntN(9), 8*(n%2)))
				}
				checkExpandRun(r, symbols, guarded(r, fill(n, func(int) byte {
					if r.Float64() < escapes {
						return Escape
					}
					return byte(r.IntN(Escape))
				})))
			}
		}
	})
}

func checkExpandRun(r *rig, symbols *Symbols, codes []byte) {
	want, start := []byte("kept"), 0
	var ends, wantEnds []uint32
	for i := 0; ; i++ {
		i = min(i, len(codes))
		for again := i == len(codes) || r.IntN(8) == 0; again; again = r.IntN(4) == 0 {
			want, start = symbols.Expand(want, codes[start:i]), i
			ends, wantEnds = append(ends, uint32(i)), append(wantEnds, uint32(len(want)))
		}
		if i == len(codes) {
			break
		}
		if codes[i] == Escape {
			i++
		}
	}
	dst := random[byte](r, 4+MaxSymbol*((len(codes)+63)&^63))
	dst, ends = append(dst[:0], "kept"...), guarded(r, ends)
	equal(r, symbols.ExpandRun(dst, codes, ends), want, len(codes))
	equal(r, ends, wantEnds, len(codes))

	for i := range ends {
		ends[i] = r.Uint32() >> r.IntN(32)
	}
	if got := symbols.ExpandRun(dst, codes, ends); int(slices.Max(ends)) > len(got) {
		r.Fatalf("damaged ends became %v, past %d", ends, len(got))
	}
}

func TestMisusePanics(t *testing.T) {
	eachLevel(t, func(r *rig) {
		words, codes, ints := make([]uint64, 16), make([]uint32, 64), make([]int64, 64)
		src := Pack(nil, codes, 20)
		misuses := []func(){
			func() { Range32(words[:0], codes, 0, 1) },
			func() { Select(codes[:63], words[:1], 0) },
			func() { And(words, words[:15]) },
			func() { Or(words, words[:15]) },
			func() { AndNot(words, words[:15]) },
			func() { Deposit(words, []uint64{math.MaxUint64, 1}, words[:1]) },
			func() { Unpack32(codes, src, 1, 20) },
			func() { Unpack32(codes[:16], src, 0, 33) },
			func() { Unpack64(ints, src, -1, 20, 0, 1) },
			func() { Unpack64(ints, src, math.MaxInt/4, 16, 0, 1) },
			func() { Gather32(codes, nil, codes, 8) },
			func() { Lookup32(codes, nil, codes) },
			func() { Lookup64(ints[:63], ints, codes) },
			func() { Unscale(make([]float64, 64)[:63], ints, 1) },
		}
		for _, bad := range []uint32{100, 1 << 31, math.MaxUint32} {
			for place := range 40 {
				at := make([]uint32, 40)
				at[place] = bad
				misuses = append(misuses,
					func() { Lookup32(codes, make([]uint32, 100), at) },
					func() { Lookup32(codes, codes[:20], at) },
					func() { Lookup64(ints, make([]int64, 100), at) },
					func() { Lookup64(ints, ints[:20], at) },
					func() { Gather32(codes, src, at, 20) },
					func() { Gather64(ints, src, at, 20, 0, 1) })
			}
		}
		for i, misuse := range misuses {
			func() {
				defer func() {
					if recover() == nil {
						r.Errorf("misuse %d did not panic", i)
					}
				}()
				misuse()
			}()
		}
	})
}

func TestNoAllocation(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, op := range operations(200) {
			if n := testing.AllocsPerRun(3, op.run); n > 0 {
				r.Errorf("%s allocates %v times", op.name, n)
			}
		}
	})
}

func TestCapped(t *testing.T) {
	for name, want := range map[string]Level{"": AVX2, "portable": Portable, "avx2": AVX2, "avx512": AVX2} {
		if got := capped(AVX2, name); got != want {
			t.Errorf("%q caps AVX2 at %v, want %v", name, got, want)
		}
	}
}
