package function

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// overload is one way to call a scalar.
type overload struct {
	params   []param
	least    int              // How many arguments must be given.
	variadic bool             // The last parameter repeats.
	defaults []*vector.Vector // For the parameters after least, if they have any.
	run      func(*Call) error
	result   value.KindSet // Empty if it is not one kind, or is not stated.
}

// param says what one argument may be.
type param struct {
	kind     value.Kind // What it is converted to; vector.Mixed if it stays as it is.
	exact    kindSet
	converts kindSet // Accepted only when no overload fits exactly.
}

type kindSet uint32

func (s kindSet) has(k value.Kind) bool { return s>>k&1 != 0 }

const (
	numberKinds  kindSet = 1<<value.Int | 1<<value.Float | 1<<value.Decimal | 1<<value.U256
	instantKinds kindSet = 1<<value.String | 1<<value.Date | 1<<value.Datetime | 1<<value.Timestamp
)

var (
	anyParam    = param{kind: vector.Mixed, exact: ^kindSet(0)}
	numberParam = param{kind: vector.Mixed, exact: numberKinds}

	conversions = [value.Kinds]kindSet{
		value.Float:         numberKinds,
		value.Bytes:         1 << value.String,
		value.Date:          instantKinds,
		value.Time:          1 << value.String,
		value.Datetime:      instantKinds,
		value.Timestamp:     instantKinds,
		value.MicroInterval: 1 << value.String,
	}
)

func paramFor(kind value.Kind) param { return param{kind, 1 << kind, conversions[kind]} }

// loop makes an overload of a function that handles a whole batch.
func loop(run func(*Call) error, params ...param) overload {
	return overload{params: params, least: len(params), run: run}
}

// or makes the last parameters optional, with these defaults.
func (o overload) or(defaults ...value.Value) overload {
	o.least -= len(defaults)
	for _, d := range defaults {
		v := new(vector.Vector)
		v.SetConst(d, 1)
		o.defaults = append(o.defaults, v)
	}
	return o
}

// repeated lets the last parameter repeat, and sets the least number of arguments.
func (o overload) repeated(least int) overload {
	o.variadic, o.least = true, least
	return o
}

// exactly forbids conversions.
func (o overload) exactly() overload {
	for i := range o.params {
		o.params[i].converts = 0
	}
	return o
}

func (o *overload) param(i int) param { return o.params[min(i, len(o.params)-1)] }

// choose returns the first of the overloads that need the fewest conversions, or nil if none fits.
func (s *Scalar) choose(args []*vector.Vector) *overload {
	var best *overload
	fewest := len(args) + 1
	for i := 0; i < len(s.overloads) && fewest > 0; i++ {
		if n, ok := s.overloads[i].cost(args); ok && n < fewest {
			best, fewest = &s.overloads[i], n
		}
	}
	return best
}

func (o *overload) cost(args []*vector.Vector) (converted int, ok bool) {
	if len(args) < o.least || len(args) > len(o.params) && !o.variadic {
		return 0, false
	}
	for i, a := range args {
		switch p := o.param(i); {
		case p.exact.has(a.Kind):
		case p.converts.has(a.Kind):
			converted++
		default:
			return 0, false
		}
	}
	return converted, true
}

// prepare converts the arguments and adds the defaults.
func (o *overload) prepare(c *Call) error {
	for i, a := range c.Args {
		p := o.param(i)
		if p.kind == vector.Mixed || p.kind == a.Kind {
			continue
		}
		to := &c.temp().vector
		if err := c.cast(to, a, p.kind); err != nil {
			return err
		}
		c.Args[i] = to
	}
	if o.defaults != nil {
		c.Args = append(c.Args, o.defaults[len(c.Args)-o.least:]...)
	}
	return nil
}
