package vector

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

// sample returns a vector in a random form, of a random few kinds, and its rows.
func sample(r *rand.Rand, n int) (*Vector, []value.Value) {
	k := r.Int64N(100)
	kinds := []value.Value{
		{}, value.NewNull(), value.NewInt(k), value.NewInt(-k), value.NewFloat(0.5), value.NewString(""),
		value.NewString(strconv.Itoa(int(k))), value.NewArray([]value.Value{value.NewInt(k)}),
	}
	first := r.IntN(len(kinds))
	kinds = kinds[first : first+1+r.IntN(len(kinds)-first)]
	v, rows := new(Vector), make([]value.Value, n)
	form := r.IntN(3)
	if form == 0 {
		v.SetConst(kinds[0], n)
		return v, slices.Repeat(kinds[:1], n)
	}
	dict := new(Vector)
	for _, x := range kinds {
		dict.Push(x)
	}
	v.SetCoded(dict, n)
	for i := range rows {
		v.Codes[i] = uint32(r.IntN(len(kinds)))
		rows[i] = kinds[v.Codes[i]]
	}
	if form == 1 {
		v = v.Flat(new(Vector))
	}
	return v, rows
}

// check compares v with its rows, and tests what loops over a flat vector rely on.
func check(t *testing.T, what string, v *Vector, want []value.Value) {
	t.Helper()
	if v.N != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, v.N, len(want))
	}
	for i, x := range want {
		switch got := v.Value(i); {
		case value.CompareStrict(got, x) != 0:
			t.Fatalf("%s: row %d is %v, want %v", what, i, got, x)
		case !x.IsNull() && v.Kind != x.Kind() && v.Kind != Mixed:
			t.Fatalf("%s: a vector of kind %s holds %v", what, v.Kind, x)
		case x.IsNull() && v.Dict == nil && i < len(v.Words) && v.Words[i] != 0:
			t.Fatalf("%s: the null row %d holds %d", what, i, v.Words[i])
		}
	}
}

func TestCopiesKeepRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var taken, scattered Vector // Reused, as operators do.
	for range 2000 {
		n := 1 + r.IntN(9)
		v, rows := sample(r, n)
		check(t, "Flat", v.Flat(new(Vector)), rows)

		picks := make([]uint32, 1+r.IntN(9))
		for i := range picks {
			picks[i] = uint32(r.IntN(n))
		}
		taken.Take(v, picks)
		check(t, "Take", &taken, Gather(nil, rows, picks))

		scattered.Blank(n + 2)
		scattered.Scatter(v, Sequence(nil, 1, n))
		scattered.Hoist()
		check(t, "Scatter", &scattered, slices.Concat([]value.Value{{}}, rows, []value.Value{{}}))

		var appended Vector
		more, moreRows := sample(r, n)
		appended.Append(v)
		appended.Append(more)
		check(t, "Append", &appended, slices.Concat(rows, moreRows))

		built := Values(rows)
		built.Read(nil, false, Picks{N: len(picks), At: picks}, &taken)
		check(t, "Read", &taken, Gather(nil, rows, picks))
	}
}

func TestPushBorrowsNothing(t *testing.T) {
	text := []byte("kept")
	var v Vector
	v.Push(value.NewString(value.Borrow(text)))
	v.Push(value.NewArray([]value.Value{value.NewString(value.Borrow(text))}))
	copy(text, "lost")
	kept := value.NewString("kept")
	check(t, "Push", &v, []value.Value{kept, value.NewArray([]value.Value{kept})})
}

// recorder is a source whose row i holds i, and that notes the rows asked for.
type recorder struct{ asked [][]uint32 }

func (s *recorder) Fill(_ int, rows []uint32, out *Vector) {
	s.asked = append(s.asked, slices.Clone(rows))
	out.Reset(value.Int, len(rows))
	for i, row := range rows {
		out.Words[i] = int64(row)
	}
}

func (s *recorder) Enter(_ int, rows []uint32, _ *List) bool {
	s.asked = append(s.asked, slices.Clone(rows))
	return true
}

func TestBatchFetchesOnlyTheRowsLeft(t *testing.T) {
	var all, some, few Batch
	source := new(recorder)
	all.Defer(10, 3, source)
	some.Select(&all, []uint32{1, 4, 7, 9})
	few.Select(&some, []uint32{1, 3})
	some.Column(0)
	for _, column := range []int{0, 1, 1} {
		check(t, "Column", few.Column(column), []value.Value{value.NewInt(4), value.NewInt(9)})
	}
	few.Enter(2, new(List))
	if want := [][]uint32{{1, 4, 7, 9}, {4, 9}, {4, 9}}; !slices.EqualFunc(source.asked, want, slices.Equal) {
		t.Errorf("the source was asked for %v, want %v", source.asked, want)
	}
	if all.Hold(1, few.Column(0)); all.Enter(0, new(List)) {
		t.Error("a batch with no source was entered")
	}
}
