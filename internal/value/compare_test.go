package value

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNumbersCompareExactly(t *testing.T) {
	beyond := func(v Value) int {
		switch f, _ := v.AsFloat(); {
		case math.IsNaN(f):
			return 2
		case math.IsInf(f, 0):
			return int(math.Copysign(1, f))
		}
		return 0
	}
	for _, a := range numbers {
		for _, b := range numbers {
			want := cmp.Compare(beyond(a), beyond(b))
			if beyond(a) == 0 && beyond(b) == 0 {
				want = a.rat().Cmp(b.rat())
			}
			if got := Compare(a, b); got != want {
				t.Fatalf("Compare(%s %s, %s %s) = %d, want %d", a.kind, a, b.kind, b, got, want)
			}
		}
		want := beyond(a) == 0 && a.rat().IsInt() && a.rat().Num().IsInt64()
		if i, ok := a.ExactInt(); ok != want || ok && Compare(NewInt(i), a) != 0 {
			t.Errorf("ExactInt(%s %s) = %d, %v", a.kind, a, i, ok)
		}
	}
}

func TestOrderKeysAndHashesAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	values := append([]Value{{}}, numbers...)
	for range 400 {
		values = append(values, randomValue(r, 2))
	}
	slices.SortFunc(values, CompareStrict)
	for i, a := range values {
		for _, b := range values[i:] {
			order := Compare(a, b)
			if order > 0 || Compare(b, a) != -order {
				t.Fatalf("%s and %s are out of order", a, b)
			}
			if bytes.Equal(AppendKey(nil, a), AppendKey(nil, b)) != (order == 0) || order == 0 && Hash(a) != Hash(b) {
				t.Fatalf("the keys or hashes of %s %s and %s %s disagree with their order", a.kind, a, b.kind, b)
			}
			if bytes.Equal(AppendBinary(nil, a), AppendBinary(nil, b)) != (CompareStrict(a, b) == 0) {
				t.Fatalf("CompareStrict(%s, %s) = %d", a, b, CompareStrict(a, b))
			}
		}
	}
	if last := values[len(values)-1]; last.kind != Undefined {
		t.Errorf("%s sorts last", last)
	}
}

func TestHashIsStable(t *testing.T) {
	for text, want := range map[string]uint64{
		`null`: 0xe12ef9d2eb86ceeb, `1`: 0xa2a27a2a65b09a01, `0.1`: 0xb2c3ef18a2ddab42, `"a"`: 0xe6c632b61e964e1f,
		`18446744073709551617`: 0xc64186d31c0e8de, `{"a":[true]}`: 0xa42ad15e661631e9,
	} {
		if got := Hash(mustParse(t, text)); got != want {
			t.Errorf("Hash(%s) = %#x, want %#x", text, got, want)
		}
	}
}

func TestHashOfScalarDoesNotAllocate(t *testing.T) {
	scalars := append([]Value{NewString("text")}, numbers...)
	if n := testing.AllocsPerRun(5, func() {
		for _, v := range scalars {
			Hash(v)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCompareSQL(t *testing.T) {
	day, noon := NewWord(Date, 1), int64(MicrosPerDay+12*MicrosPerHour)
	for _, c := range []struct {
		a, b  Value
		order int
		ok    bool
	}{
		{NewInt(1), NewFloat(1), 0, true},
		{NewInt(1), NewString("1"), 0, false},
		{NewNull(), NewNull(), 0, false},
		{NewString("1970-01-02"), day, 0, true},
		{NewString("soon"), day, 0, false},
		{NewString("1970-01-02T14:00:00+02:00"), NewWord(Timestamp, noon), 0, true},
		{NewString("1970-01-02T14:00:00+02:00"), NewWord(Datetime, noon), 1, true},
		{day, NewWord(Timestamp, noon), -1, true},
		{day, NewWord(Datetime, MicrosPerDay), 0, true},
		{NewWord(Datetime, noon), NewWord(Timestamp, noon), 0, true},
		{day, NewWord(Time, 1), 0, false},
	} {
		order, ok := CompareSQL(c.a, c.b)
		back, backOK := CompareSQL(c.b, c.a)
		if order != c.order || ok != c.ok || back != -order || backOK != ok {
			t.Errorf("CompareSQL(%s, %s) = %d, %v, and reversed %d, %v", c.a, c.b, order, ok, back, backOK)
		}
	}
}
