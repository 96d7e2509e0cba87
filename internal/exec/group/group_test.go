package group

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// draws are the ways in which a column's values may come.
var draws = []func(r *rand.Rand) value.Value{
	func(r *rand.Rand) value.Value { return value.NewInt(r.Int64N(5)) },
	func(r *rand.Rand) value.Value { return value.NewInt(r.Int64N(3000) - 1000) },
	func(r *rand.Rand) value.Value { return value.NewInt(r.Int64N(3000) * 1_000_003) },
	func(r *rand.Rand) value.Value { return value.NewInt(math.MaxInt64 + r.Int64N(40) - 20) },
	func(r *rand.Rand) value.Value { return value.NewWord(value.Date, r.Int64N(300)) },
	func(r *rand.Rand) value.Value { return value.NewFloat(float64(r.IntN(40)) / 4) },
	func(r *rand.Rand) value.Value { return value.NewString(fmt.Sprint(r.IntN(9))) },
	func(r *rand.Rand) value.Value { return value.NewString(fmt.Sprint(r.IntN(9000))) },
	func(r *rand.Rand) value.Value { return []value.Value{{}, value.NewNull()}[r.IntN(2)] },
	func(r *rand.Rand) value.Value { return value.NewArray([]value.Value{value.NewInt(r.Int64N(9))}) },
}

// randomColumn mostly draws in the usual way, and is flat, coded or constant.
func randomColumn(r *rand.Rand, usual, n int) *vector.Vector {
	first, second := draws[usual], draws[usual]
	if r.IntN(8) == 0 {
		second = draws[r.IntN(len(draws))]
	}
	flat, other := new(vector.Vector), new(vector.Vector)
	for range n {
		flat.Push([]func(*rand.Rand) value.Value{first, second}[r.IntN(2)](r))
	}
	switch r.IntN(8) {
	case 0:
		other.SetConst(flat.Value(0), n)
	case 1, 2:
		other.SetCoded(flat, n)
		for i := range other.Codes {
			other.Codes[i] = r.Uint32N(uint32(n))
		}
	default:
		return flat
	}
	return other
}

func spell(keys []*vector.Vector, row int) string {
	var key []byte
	for _, v := range keys {
		key = value.AppendKey(key, v.Value(row))
	}
	return string(key)
}

// model checks a table's numbers against a map.
type model map[string]uint32

func (m model) add(t *testing.T, table *Table, keys []*vector.Vector) {
	t.Helper()
	groups, back := table.Add(keys), make([]*vector.Vector, len(keys))
	for i := range back {
		back[i] = new(vector.Vector)
		table.Key(i, groups, back[i])
	}
	for row, g := range groups {
		key := spell(keys, row)
		if want, ok := m[key]; ok && g != want || spell(back, row) != key {
			t.Fatalf("row %d is of group %d, whose key is %q; want %q, group %d", row, g, spell(back, row), key, want)
		}
		m[key] = g
	}
	if table.Len() != len(m) {
		t.Fatalf("%d groups, want %d", table.Len(), len(m))
	}
}

func (m model) find(t *testing.T, finder *Table, keys []*vector.Vector) {
	t.Helper()
	for row, g := range finder.Add(keys) {
		if want, ok := m[spell(keys, row)]; ok && g != want || !ok && g != Missing {
			t.Fatalf("found group %d for %q; want %d, if %v", g, spell(keys, row), want, ok)
		}
	}
}

func TestTablesAgainstAMap(t *testing.T) {
	for trial := range 150 {
		r := rand.New(rand.NewPCG(uint64(trial), 1))
		restore := kernel.Use(kernel.Levels()[trial%len(kernel.Levels())])
		usual := make([]int, 1+r.IntN(3))
		for i := range usual {
			usual[i] = r.IntN(len(draws))
		}
		batch := func() (keys []*vector.Vector) {
			n := 1 + r.IntN(1<<r.IntN(12))
			for _, way := range usual {
				keys = append(keys, randomColumn(r, way, n))
			}
			return keys
		}
		table, m, hashes := &Table{columns: make([]column, len(usual)), lean: r.IntN(2) == 0}, model{}, map[string]uint32{}
		var hasher Hasher
		for range r.IntN(14) {
			keys := batch()
			if r.IntN(6) == 0 {
				table.Clear()
				clear(m)
			}
			m.add(t, table, keys)
			for row, hash := range hasher.Hash(keys) {
				if want, ok := hashes[spell(keys, row)]; ok && hash != want {
					t.Fatalf("%q has two hashes", spell(keys, row))
				}
				hashes[spell(keys, row)] = hash
			}
		}
		if !table.lean && len(m) > 0 {
			m.find(t, table.Finder(), batch())
		}
		restore()
	}
}

// Hashes have 32 bits, so some of a few hundred thousand keys share one.
func TestKeysThatShareAHash(t *testing.T) {
	var pairs []int64
	for seen, w := map[uint32]int64{}, int64(1); len(pairs) < 6; w += 1 << 40 / 3 {
		hash := []uint32{0}
		if kernel.HashWords(hash, []int64{w}, seed); seen[hash[0]] != 0 {
			pairs = append(pairs, seen[hash[0]], w)
		}
		seen[hash[0]] = w
	}
	for _, width := range []int{1, 2} {
		keys := func(picks ...int) []*vector.Vector {
			v, same := new(vector.Vector), new(vector.Vector)
			for _, i := range picks {
				v.Push(value.NewInt(pairs[i]))
			}
			same.SetConst(value.NewInt(7), v.N)
			return []*vector.Vector{v, same}[:width]
		}
		table, m := New(width), model{}
		for i := range table.columns {
			if table.hashed = width > 1; table.hashed {
				table.columns[i].raw = value.Int
			}
		}
		m.add(t, table, keys(0, 1, 2, 1, 0, 4))
		m.add(t, table, keys(3, 2, 1, 3))
		if width == 1 {
			m.find(t, table.Finder(), keys(5, 4, 3, 2, 1, 0))
		}
	}
}

func TestVocabulariesKeepValuesApart(t *testing.T) {
	long := value.NewString(strings.Repeat("x", chunkMask+5))
	for trial := range 60 {
		r := rand.New(rand.NewPCG(uint64(trial), 2))
		room := []int{1 << 30, 30_000}[trial%2]
		coder := Coder{Vocabulary: NewVocabulary(trial%3 == 0, func(bytes int) bool { return bytes < room })}
		table, m := New(1), map[string]uint32{}
		var dict, back vector.Vector
		dict.Push(value.NewString(""))
		if dict.Append(randomColumn(r, 7, 3000)); trial%20 == 0 {
			dict.Push(long)
		}
		for range 8 {
			column := randomColumn(r, 7, 1+r.IntN(300))
			var encoded *vector.Vector
			if r.IntN(2) == 0 {
				encoded = coder.Encode(column)
			} else {
				column.SetCoded(&dict, column.N)
				for i := range column.Codes {
					column.Codes[i] = r.Uint32N(uint32(dict.N))
				}
				column.Codes[0] = uint32(dict.N - 1)
				spelling := column.Spelling()
				spelling.Expected = []int{1, 100, 5000}[r.IntN(3)]
				encoded = coder.EncodeSpelling(&spelling)
			}
			groups := table.Add([]*vector.Vector{encoded})
			coder.Decode(encoded, &back)
			for row, g := range groups {
				key := spell([]*vector.Vector{column}, row)
				if want, ok := m[key]; ok && g != want || spell([]*vector.Vector{&back}, row) != key {
					t.Fatalf("trial %d: %.40q is of group %d, and comes back as %.40s; want group %d", trial, key, g, back.Value(row), want)
				}
				m[key] = g
			}
		}
		if table.Len() != len(m) {
			t.Fatalf("trial %d: %d groups, want %d", trial, table.Len(), len(m))
		}
	}
}
