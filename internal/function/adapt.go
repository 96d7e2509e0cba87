package function

import (
	"unsafe"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// The Go types of a function's parameters and result say which kinds it takes and gives. Besides these there are
// int64, float64, string, and value.Value for any kind. Each has the layout of the vector array that holds it.
type (
	truth     int64
	date      int64
	clock     int64
	datetime  int64
	timestamp int64
	micros    int64
	months    int64
	blob      string
	array     struct{ value.Value }
	object    struct{ value.Value }
	decimal   struct{ value.Value }
	number    struct{ value.Value }
)

// sqlType is the Go types that stand for kinds.
type sqlType interface {
	~int64 | float64 | ~string | array | object | decimal | number | value.Value
}

func truthOf(b bool) truth { return truth(bit(b)) }

// bit compiles to no branch.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func paramOf[T sqlType]() param {
	switch any((*T)(nil)).(type) {
	case *truth:
		return paramFor(value.Bool)
	case *int64:
		return paramFor(value.Int)
	case *float64:
		return paramFor(value.Float)
	case *string:
		return paramFor(value.String)
	case *blob:
		return paramFor(value.Bytes)
	case *date:
		return paramFor(value.Date)
	case *clock:
		return paramFor(value.Time)
	case *datetime:
		return paramFor(value.Datetime)
	case *timestamp:
		return paramFor(value.Timestamp)
	case *micros:
		return paramFor(value.MicroInterval)
	case *months:
		return paramFor(value.MonthInterval)
	case *array:
		return paramFor(value.Array)
	case *object:
		return paramFor(value.Object)
	case *decimal:
		return param{kind: vector.Mixed, exact: 1 << value.Decimal}
	case *number:
		return numberParam
	}
	return anyParam
}

// recast sees a slice as one of another type with the same layout.
func recast[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// bytesOf sees a string as bytes, which must not be changed.
func bytesOf[S ~string](s S) []byte { return unsafe.Slice(unsafe.StringData(string(s)), len(s)) }

// storage returns the array of v that holds its kind, as T.
func storage[T sqlType](v *vector.Vector) []T {
	switch {
	case v.Kind.IsWord():
		return recast[T](v.Words)
	case v.Kind.IsText():
		return recast[T](v.Texts)
	}
	return recast[T](v.Nested)
}

// column is an argument's rows. A constant has one, and a mask of zero.
type column[T any] struct {
	rows []T
	mask int
}

func (c column[T]) at(i int) T { return c.rows[i&c.mask] }

func columnOf[T any](v *vector.Vector, rows []T) column[T] {
	return column[T]{rows, int(bit(v.Const)) - 1}
}

func words(v *vector.Vector) column[int64] { return columnOf(v, v.Words) }

// arg returns argument i as T.
func arg[T sqlType](c *Call, i int) column[T] {
	v := c.Args[i]
	if paramOf[T]().kind != vector.Mixed {
		return columnOf(v, storage[T](v))
	}
	n := c.N
	if v.Const {
		n = 1
	}
	t := c.temp()
	t.boxed = vector.Resize(t.boxed, n)
	for row := range t.boxed {
		t.boxed[row] = v.Value(row)
	}
	return columnOf(v, recast[T](t.boxed))
}

// results returns the rows to fill. Unless R has one kind, finish must then be called.
func results[R sqlType](c *Call) []R {
	if kind := paramOf[R]().kind; kind != vector.Mixed {
		c.Out.Reset(kind, c.N)
		return storage[R](c.Out)
	}
	t := c.temp()
	t.boxed = vector.Resize(t.boxed, c.N)
	return recast[R](t.boxed)
}

func finish[R sqlType](c *Call, out []R) error {
	if paramOf[R]().kind == vector.Mixed {
		boxed := recast[value.Value](out)
		fill(c.Out, len(boxed), func(i int) value.Value { return boxed[i] })
	}
	return nil
}

// fill makes v a flat vector of n values, borrowing their memory.
func fill(v *vector.Vector, n int, row func(i int) value.Value) {
	v.Reset(value.Null, 0)
	for i := range n {
		x := row(i)
		if i == 0 {
			v.Reset(x.Kind(), n)
		}
		v.Set(i, x)
	}
}

// pure1 makes an overload of a function that cannot fail and needs no memory.
func pure1[A, R sqlType](f func(A) R) overload {
	return gives[R](loop(func(c *Call) error {
		a, out := arg[A](c, 0), results[R](c)
		for i := range out {
			out[i] = f(a.at(i))
		}
		return finish(c, out)
	}, paramOf[A]()))
}

func pure2[A, B, R sqlType](f func(A, B) R) overload {
	return gives[R](loop(func(c *Call) error {
		a, b, out := arg[A](c, 0), arg[B](c, 1), results[R](c)
		for i := range out {
			out[i] = f(a.at(i), b.at(i))
		}
		return finish(c, out)
	}, paramOf[A](), paramOf[B]()))
}

// eachRow fills the result with f of each row's number. It returns errNull for a null result.
func eachRow[R sqlType](c *Call, f func(i int) (R, error)) (err error) {
	out := results[R](c)
	for i := range out {
		if out[i], err = f(i); err != nil {
			if err = c.fail(i, err); err != nil {
				return err
			}
		}
	}
	return finish(c, out)
}

// constant makes an overload with no arguments and one result for all rows.
func constant(f func(*Call) value.Value) overload {
	return loop(func(c *Call) error {
		c.Out.SetConst(f(c), c.N)
		return nil
	})
}

// fn1 makes an overload of a function of one row; fn2, fn3 and fn4 take more arguments.
func fn1[A, R sqlType](f func(*Call, A) (R, error)) overload {
	return gives[R](loop(func(c *Call) error {
		a := arg[A](c, 0)
		return eachRow(c, func(i int) (R, error) { return f(c, a.at(i)) })
	}, paramOf[A]()))
}

func fn2[A, B, R sqlType](f func(*Call, A, B) (R, error)) overload {
	return gives[R](loop(func(c *Call) error {
		a, b := arg[A](c, 0), arg[B](c, 1)
		return eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i)) })
	}, paramOf[A](), paramOf[B]()))
}

func fn3[A, B, D, R sqlType](f func(*Call, A, B, D) (R, error)) overload {
	return gives[R](loop(func(c *Call) error {
		a, b, d := arg[A](c, 0), arg[B](c, 1), arg[D](c, 2)
		return eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i), d.at(i)) })
	}, paramOf[A](), paramOf[B](), paramOf[D]()))
}

func fn4[A, B, D, E, R sqlType](f func(*Call, A, B, D, E) (R, error)) overload {
	return gives[R](loop(func(c *Call) error {
		a, b, d, e := arg[A](c, 0), arg[B](c, 1), arg[D](c, 2), arg[E](c, 3)
		return eachRow(c, func(i int) (R, error) { return f(c, a.at(i), b.at(i), d.at(i), e.at(i)) })
	}, paramOf[A](), paramOf[B](), paramOf[D](), paramOf[E]()))
}

// fnRow makes an overload of a function of all a row's arguments, which it may reorder but not keep as a slice.
func fnRow[R sqlType](f func(*Call, []value.Value) (R, error), params ...param) overload {
	return gives[R](loop(func(c *Call) error {
		t := c.temp()
		t.boxed = vector.Resize(t.boxed, len(c.Args))
		return eachRow(c, func(i int) (R, error) {
			for j, a := range c.Args {
				t.boxed[j] = a.Value(i)
			}
			return f(c, t.boxed)
		})
	}, params...))
}
