package function

import (
	"math"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

var casts [value.Kinds]*Scalar

// CastTo returns the function that casts its argument to a kind.
func CastTo(kind value.Kind) *Scalar { return casts[kind] }

func init() {
	for kind := range value.Kinds {
		casts[kind] = newScalar("cast", castFrom(anyParam, kind))
		casts[kind].KeepsUndefined = true
	}

	const f family = "Types"
	f.scalar("typeof", "(x)", "The name of x's type.", "TYPEOF(1.5)", `"float"`, loop(typeOf, anyParam)).infallible().takesNulls()
	f.scalar("is_scalar", "(x)", "Whether x is neither an array, an object nor null.", "IS_SCALAR([1])", "false",
		hasKind(^kindSet(1<<value.Array|1<<value.Object|1<<value.Null|1<<value.Undefined))).infallible().takesNulls()
	f.scalar("to_decimal", "(x, precision[, scale]), CAST(x AS decimal(precision, scale))",
		"A decimal rounded to scale digits after the point. It is an error if it then has more than precision digits.",
		"TO_DECIMAL('1.255', 5, 2)", "1.26", fn3(toDecimal).or(value.NewInt(0))).KeepsUndefined = true
	f.scalar("num_nulls", "(x, ...)", "Counts the arguments that are null.", "NUM_NULLS(1, NULL)", "1", countNulls(true)).infallible().takesNulls()
	f.scalar("num_nonnulls", "(x, ...)", "Counts the others.", "NUM_NONNULLS(1, NULL, 2)", "2", countNulls(false)).infallible().takesNulls()
	f.scalar("static_cast", "(x AS type)", "A cast that never reads or prints text. To bool, zero and whatever is empty are false.",
		"STATIC_CAST('' AS bool)", "false",
		fn2(func(c *Call, x value.Value, name string) (value.Value, error) {
			kind, err := remember(c, name, kindNamed)
			if err != nil {
				return x, err
			}
			return value.StaticCast(x, kind)
		})).KeepsUndefined = true
}

func toDecimal(c *Call, x value.Value, precision, scale int64) (value.Value, error) {
	if precision < 1 || scale < 0 || scale > min(precision, value.DecimalDigits) {
		return x, problemf("a decimal needs a positive precision, and a scale from 0 to the lesser of that and %d", value.DecimalDigits)
	}
	d, ok := x.AsDec()
	if !ok {
		cast, err := value.Cast(x, value.Decimal)
		if err != nil {
			return x, err
		}
		d = cast.Dec()
	}
	d, err := d.Round(int(scale))
	if err == nil && (d.Scale() < int(scale) || int64(d.WholeDigits()) > precision-scale) {
		err = problemf("%s does not fit decimal(%d, %d)", x.Brief(), precision, scale)
	}
	return c.decimal(d, err)
}

func countNulls(null bool) overload {
	return fnRow(func(_ *Call, args []value.Value) (n int64, _ error) {
		for _, x := range args {
			n += bit(x.IsNull() == null)
		}
		return n, nil
	}, anyParam).repeated(1)
}

func kindNamed(name string) (value.Kind, error) {
	if kind, ok := value.KindNamed(name); ok {
		return kind, nil
	}
	return 0, problemf("there is no type %s", brief(name))
}

func typeOf(c *Call) error {
	v, out := c.Args[0], results[string](c)
	for i := range out {
		out[i] = v.KindAt(i).String()
	}
	return nil
}

func castFrom(from param, to value.Kind) overload {
	return loop(func(c *Call) error { return c.cast(c.Out, c.Args[0], to) }, from)
}

func castString(to value.Kind) overload { return castFrom(paramFor(value.String), to) }

// cast sets dst to src as another kind. A row that fails leniently gets a harmless value of that kind.
func (c *Call) cast(dst, src *vector.Vector, to value.Kind) error {
	z, err := c.sessionZone()
	if err != nil {
		return err
	}
	zoned := z != utcZone && src.Kind != to && (to == value.Timestamp || src.Kind == value.Timestamp || src.Kind == vector.Mixed)
	if src.Const {
		x, err := value.Cast(src.Value(0), to)
		if zoned && err == nil {
			x, _ = c.castInZone(src.Value(0), to, z)
		}
		dst.SetConst(x, c.N)
		return err
	}
	dst.Reset(to, c.N)
	switch from := src.Kind; {
	case zoned:
		return c.castRows(dst, src, to, func(v value.Value, to value.Kind) (value.Value, bool) { return c.castInZone(v, to, z) })
	case from == value.Int && to == value.Float:
		kernel.Unscale(dst.Floats(), src.Words[:c.N], 1)
	case from == value.Float && to == value.Int && truncateFloats(dst.Words, src.Floats()):
	case to.IsWord() && from == to, from == value.Bool && to == value.Int, min(from, to) == value.Datetime && max(from, to) == value.Timestamp:
		copy(dst.Words, src.Words)
	case (from == value.Datetime || from == value.Timestamp) && to == value.Date:
		for i, t := range src.Words[:c.N] {
			dst.Words[i] = floorDiv(t, value.MicrosPerDay)
		}
	case to == value.String && from != value.String && from != value.Bytes:
		for i := range dst.Texts {
			var err error
			if dst.Texts[i], err = c.text(value.AppendText(c.buffer(), src.Value(i))); err != nil {
				return err
			}
		}
	default:
		return c.castRows(dst, src, to, value.TryCast)
	}
	return nil
}

// truncateFloats reports whether every float is small enough for an int.
func truncateFloats(out []int64, floats []float64) bool {
	fit := int64(1)
	for i, x := range floats[:len(out)] {
		out[i], fit = int64(x), fit&bit(math.Abs(x) < 1<<63)
	}
	return fit != 0
}

func (c *Call) castRows(dst, src *vector.Vector, to value.Kind, try func(value.Value, value.Kind) (value.Value, bool)) error {
	for i := range c.N {
		x, ok := try(src.Value(i), to)
		switch {
		case !ok && !c.Lenient:
			_, err := value.Cast(src.Value(i), to)
			return err
		case !ok:
			c.Failed, x = append(c.Failed, uint32(i)), value.Value{}
		}
		switch {
		case to.IsWord():
			dst.Words[i] = x.Word()
		case to.IsText():
			dst.Texts[i] = x.Text()
		case to.IsNested():
			dst.Nested[i] = x
		}
	}
	return nil
}
