package expr

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func op(o Op, args ...*Node) *Node { return &Node{Op: o, Args: args} }
func col(i int) *Node              { return &Node{Op: Column, Index: i} }
func num(i int64) *Node            { return &Node{Op: Const, Value: value.NewInt(i)} }
func arg(i int) *Node              { return &Node{Op: Local, Index: i} }

func fn(name string, args ...*Node) *Node {
	return &Node{Op: Call, Func: function.LookupScalar(name), Args: args}
}

func over(name string, array, body *Node, captured ...*Node) *Node {
	l := &Node{Op: Lambda, Index: 1, Args: append([]*Node{body}, captured...)}
	return &Node{Op: Apply, Higher: function.LookupHigherOrder(name), Args: []*Node{array, l}}
}

// generator makes expressions over three columns of small numbers, many of which fail for some rows.
type generator struct{ *rand.Rand }

func (g generator) pick(names ...string) string { return names[g.IntN(len(names))] }

func (g generator) number(depth int) *Node {
	if depth == 0 {
		return []*Node{col(0), col(1), col(2), num(0), num(2), {Op: Const, Value: value.NewNull()}}[g.IntN(6)]
	}
	a, b := g.number(depth-1), g.number(g.IntN(depth))
	switch g.IntN(9) {
	case 0:
		return op(Case, g.condition(depth-1), a, b)
	case 1:
		return op(Case, g.condition(depth-1), a, g.condition(depth-1), b, g.number(0))
	case 2:
		return op(Coalesce, a, b)
	case 3:
		return op(Try, a)
	case 4:
		body := op(Case, fn(">", arg(0), num(0)), fn(g.pick("+", "/"), arg(1), arg(0)), arg(0))
		return over("array_sum", fn("array_create", a, g.number(0)), body, b)
	case 5:
		return fn("+", fn("*", a, b), fn("*", a, b))
	}
	return fn(g.pick("+", "-", "*", "/"), a, b)
}

func (g generator) condition(depth int) *Node {
	switch choice := g.IntN(6); {
	case depth > 0 && choice < 2:
		return op([]Op{And, Or}[choice], g.condition(depth-1), g.condition(depth-1))
	case choice == 2:
		return op(In, g.number(depth), num(1), g.number(0))
	case choice == 3:
		return over(g.pick("any_match", "all_match"), fn("array_create", g.number(0), g.number(0)), fn(">", fn("/", arg(1), arg(0)), num(0)), g.number(depth))
	}
	return fn(g.pick("<", "=", ">="), g.number(depth), g.number(0))
}

// batch has a column of ints, one of mixed kinds, and one that is coded.
func (g generator) batch(n int) *vector.Batch {
	mixed := []value.Value{value.NewInt(0), value.NewInt(1), value.NewInt(3), value.NewFloat(0.5), value.NewNull(), {}}
	var ints, dict, coded vector.Vector
	for _, x := range mixed {
		dict.Push(x)
	}
	recode := func() *vector.Vector {
		coded.SetCoded(&dict, n)
		for i := range n {
			coded.Codes[i] = uint32(g.IntN(len(mixed)))
		}
		return &coded
	}
	for range n {
		ints.Push(value.NewInt(g.Int64N(4)))
	}
	b, flat := new(vector.Batch), recode().Flat(new(vector.Vector))
	b.Hold(n, &ints, flat, recode())
	return b
}

// alone evaluates n for one row, as constants.
func alone(n *Node, b *vector.Batch, row int) (value.Value, error) {
	var bind func(n *Node) *Node
	bind = func(n *Node) *Node {
		if n.Op == Column {
			return &Node{Op: Const, Value: b.Column(n.Index).Value(row)}
		}
		bound := *n
		bound.Args = nil
		for _, arg := range n.Args {
			bound.Args = append(bound.Args, bind(arg))
		}
		return &bound
	}
	return Constant(bind(n), new(Env))
}

func TestBatchesAgreeWithSingleRows(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(5, 6))}
	for range 600 {
		n := op(Try, g.number(3))
		if g.IntN(2) == 0 {
			n = n.Args[0]
		}
		p, spelt := new(Shared).Compile(n, nil), n.Format(func(i int) string { return "abc"[i : i+1] }, nil)
		for range 2 { // The second batch meets what the first left behind.
			b := g.batch(1 + g.IntN(12))
			got, err := p.Eval(b)
			failed := false
			for row := range b.N {
				want, rowErr := alone(n, b, row)
				if failed = failed || rowErr != nil; err == nil && rowErr == nil && value.CompareStrict(got.Value(row), want) != 0 {
					t.Fatalf("%s: row %d is %v, want %v", spelt, row, got.Value(row), want)
				}
			}
			if failed != (err != nil) {
				t.Fatalf("%s: the batch gave the error %v, but whether a row fails is %v", spelt, err, failed)
			}
		}
	}
}

func TestFilterKeepsTheTrueRows(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(7, 8))}
	for range 600 {
		n, b := g.condition(2), g.batch(70)
		v, err := Compile(n, nil).Eval(b)
		if err != nil {
			continue
		}
		want := slices.DeleteFunc(vector.Sequence(nil, 0, b.N), func(row uint32) bool { return !v.Value(int(row)).Bool() })
		if got, err := Compile(n, nil).Filter(b); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: got %v, %v, want %v", n.Format(func(i int) string { return "abc"[i : i+1] }, nil), got, err, want)
		}
	}
}

func TestSharedPartsFollowTheBatch(t *testing.T) {
	var shared Shared
	product := func(k int64) *Node { return fn("*", col(0), fn("+", col(1), num(k))) }
	programs := []*Program{shared.Compile(product(1), nil), shared.Compile(product(1), nil), shared.Compile(product(2), nil)}
	var b vector.Batch
	for x := range int64(3) {
		var v vector.Vector
		v.Push(value.NewInt(x + 1))
		b.Hold(1, &v, &v)
		var results [3]*vector.Vector
		for i, p := range programs {
			if results[i], _ = p.Eval(&b); results[i].Words[0] != (x+1)*(x+2+int64(i/2)) {
				t.Errorf("program %d gives %v for %d", i, results[i].Value(0), x+1)
			}
		}
		if results[0] != results[1] {
			t.Error("one product was computed twice")
		}
	}
}

func TestAddendsMakeTheSameSum(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(9, 10))}
	sum := func(total *float64) func(*vector.Vector) error {
		return func(v *vector.Vector) error {
			for i := range v.N {
				f, _ := v.Value(i).AsFloat()
				*total += f
			}
			return nil
		}
	}
	array, b := fn("array_create", col(0), col(1), col(2)), g.batch(vector.Size)
	for _, n := range []*Node{col(1), over("array_sum", array, arg(0)), over("array_sum", array, fn("*", arg(0), arg(1)), col(0))} {
		var got, want float64
		v, err := Compile(n, nil).Eval(b)
		if err = errors.Join(err, sum(&want)(v), Compile(n, nil).Addends(b, sum(&got))); err != nil || got != want {
			t.Errorf("the addends come to %v, want %v; error %v", got, want, err)
		}
	}
}

func TestLambdasStopWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	n := op(Try, over("array_sum", fn("sequence", num(1), num(10)), arg(0)))
	if _, err := Constant(n, &Env{Context: ctx}); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}

func BenchmarkEval(b *testing.B) {
	r, columns := rand.New(rand.NewPCG(1, 1)), make([]*vector.Vector, 6)
	for i := range columns {
		columns[i] = new(vector.Vector)
		for range vector.Size {
			columns[i].Push([]value.Value{value.NewInt(r.Int64N(100)), value.NewFloat(r.Float64())}[i/3])
		}
	}
	half, net := fn("<", col(0), num(50)), fn("*", col(3), fn("-", num(1), col(4)))
	for name, nodes := range map[string][]*Node{
		"case_constants": {op(Case, half, num(1), num(0))},
		"case_column":    {op(Case, half, col(1), num(0))},
		"int_arithmetic": {fn("+", fn("*", col(0), col(1)), col(2))},
		"conjunction":    {op(Case, op(And, half, fn(">", col(1), num(10)), fn("<", col(2), num(90))), num(1), num(0))},
		"common_part":    {net, fn("*", net, fn("+", num(1), col(5)))},
	} {
		b.Run(name, func(b *testing.B) {
			var shared Shared
			var programs []*Program
			for _, n := range nodes {
				programs = append(programs, shared.Compile(n, nil))
			}
			var batch vector.Batch
			for b.Loop() {
				batch.Hold(vector.Size, columns...)
				for _, p := range programs {
					if _, err := p.Eval(&batch); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

// Enough rows pass for the two dictionaries to be ranked, and then others take their place.
func TestCodedStrings(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	text := func(s string) *Node { return &Node{Op: Const, Value: value.NewString(s)} }
	for _, n := range []*Node{
		fn("<", col(0), col(1)), fn("=", col(0), col(1)), fn(">=", col(1), col(0)),
		op(Case, fn("<", col(0), col(1)), text("less"), fn("=", col(0), col(1)), &Node{Op: Const, Value: value.NewNull()}, text("other")),
	} {
		p := Compile(n, nil)
		for round := range 4 {
			var dicts, columns [2]vector.Vector
			for i := range 20 {
				if x := value.NewString("abcdefg"[random.IntN(3):][:random.IntN(3)]); i < 18 || round%2 == 0 {
					dicts[i%2].Push(x)
				} else {
					dicts[i%2].Push(value.Value{})
				}
			}
			for range 5 {
				for i := range columns {
					columns[i].SetCoded(&dicts[i], 40)
					for row := range columns[i].Codes {
						columns[i].Codes[row] = random.Uint32N(10)
					}
				}
				b := new(vector.Batch)
				b.Hold(40, &columns[0], &columns[1])
				kept, failure := p.Filter(b)
				kept = slices.Clone(kept)
				got, err := p.Eval(b)
				if err != nil || failure != nil {
					t.Fatal(err, failure)
				}
				for row := range b.N {
					want, _ := alone(n, b, row)
					if value.CompareStrict(got.Value(row), want) != 0 || slices.Contains(kept, uint32(row)) != (want.Kind() == value.Bool && want.Bool()) {
						t.Fatalf("%v and %v give %v, want %v; kept %v", columns[0].Value(row), columns[1].Value(row), got.Value(row), want, kept)
					}
				}
			}
		}
	}
}
