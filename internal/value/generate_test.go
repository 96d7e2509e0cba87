package value

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func mustParse(t testing.TB, text string) Value {
	t.Helper()
	v, err := ParseJSON([]byte(text))
	if err != nil {
		t.Fatalf("ParseJSON(%s): %v", text, err)
	}
	return v
}

func randomDec(r *rand.Rand) Dec {
	digits := make([]byte, 1+r.IntN(pick(r, 3, 20, DecimalDigits)))
	for i := range digits {
		digits[i] = pick(r, '0', '9', '5', '0'+byte(r.IntN(10)))
	}
	point := r.IntN(len(digits) + 1)
	d, _ := ParseDecimal(pick(r, "", "-") + string(digits[:point]) + "." + string(digits[point:]))
	return d
}

// edgeNumbers holds numbers of every kind on and beside the places where one kind stops being exact.
func edgeNumbers() []Value {
	numbers := []Value{NewFloat(math.NaN()), NewWord(Float, -1), NewFloat(math.Inf(1)), NewFloat(math.Inf(-1)),
		NewFloat(math.Copysign(0, -1))}
	texts := []string{"0", "0.00", "1", "1.00", "0.1", "0.5", "0.50", "2.375", "1e37", "1e38", strings.Repeat("9", 38)}
	for _, power := range []uint{53, 63, 64, 100, 127, 255} {
		for step := range int64(3) {
			n := new(big.Int).Lsh(big.NewInt(1), power)
			texts = append(texts, n.Add(n, big.NewInt(step-1)).String())
		}
	}
	for _, text := range texts {
		for _, kind := range []Kind{Int, Float, Decimal, U256} {
			for _, sign := range []string{"", "-"} {
				if v, ok := TryCast(NewString(sign+text), kind); ok {
					numbers = append(numbers, v)
				}
			}
		}
	}
	return numbers
}

var numbers = edgeNumbers()

// randomValue draws from a small range, so that equal values are common.
func randomValue(r *rand.Rand, depth int) Value {
	switch kind := Kind(1 + r.IntN(int(Kinds)-1)); {
	case kind == Null || kind.IsNested() && depth == 0:
		return NewNull()
	case kind.IsNumber():
		return pick(r, numbers...)
	case kind.IsWord():
		return NewWord(kind, r.Int64N(2))
	case kind == Geography:
		return NewText(kind, `{"type":"Point","coordinates":[1.0,2.5]}`)
	case kind.IsText():
		return NewText(kind, pick(r, "", "a", "a\x00", "é\"\n"))
	case kind == Array:
		elems := make([]Value, r.IntN(3))
		for i := range elems {
			elems[i] = randomValue(r, depth-1)
		}
		return NewArray(elems)
	}
	members := make([]Member, r.IntN(4))
	for i := range members {
		members[i] = Member{pick(r, "", "a", "b", "c"), randomValue(r, depth-1)}
	}
	return NewObject(members)
}
