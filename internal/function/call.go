package function

import (
	"errors"
	"fmt"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Limits on what functions compute, in bytes. An element or member counts as valueSize besides its text.
const (
	MaxValueSize = 64 << 20
	maxBatchSize = 1 << 30
	valueSize    = 24
	MaxElements  = MaxValueSize / valueSize // Of one array of words.
)

// Call is one place where an expression uses a scalar: its arguments for a batch, and the memory that it reuses from
// one batch to the next. One goroutine uses it, with one function.
type Call struct {
	N int
	// Args are flat or constant. Unless the function takes nulls, every row counts as being of its vector's Kind, which
	// is neither null nor mixed. Run may replace the slice's elements, but never changes the vectors.
	Args []*vector.Vector
	// Out receives the result, flat or constant. Its texts and nested values borrow from Args, or live until Release.
	Out  *vector.Vector
	Now  int64  // Microseconds since the epoch.
	Zone string // The session's time zone; empty for UTC.

	Session Session // May be nil.
	Written bool    // The argument of a cast is written in the query.

	// Lenient asks that a row that fails be made null and listed in Failed, perhaps twice, instead of ending the call.
	Lenient bool
	Failed  []uint32

	nulls []uint32
	memo  any // See remember.
	zones *zoneCache

	texts   arena[byte]
	values  arena[value.Value]
	members arena[value.Member]
	spent   int

	buf   []byte
	list  []value.Value
	bits  []uint64
	temps []*temp
	inUse int // Of temps.
}

// temp is scratch memory for one argument or result during one Run.
type temp struct {
	vector vector.Vector
	boxed  []value.Value
}

// Release lets the memory of earlier results be used again.
func (c *Call) Release() {
	c.texts, c.values, c.members, c.spent = c.texts[:0], c.values[:0], c.members[:0], 0
}

// Run computes c.Out. An error is the failure of every row, or, unless c is lenient, of any.
func (s *Scalar) Run(c *Call) error {
	c.nulls, c.Failed, c.inUse = c.nulls[:0], c.Failed[:0], 0
	o := s.choose(c.Args)
	if o == nil {
		return s.mismatch(c.Args)
	}
	err := o.prepare(c)
	if err == nil {
		err = o.run(c)
	}
	if err != nil {
		return asFault(err)
	}
	for _, rows := range [][]uint32{c.nulls, c.Failed} {
		for _, row := range rows {
			if !c.Out.Const {
				c.Out.Set(int(row), value.NewNull())
			}
		}
	}
	return nil
}

func (s *Scalar) mismatch(args []*vector.Vector) error {
	kinds := make([]string, len(args))
	for i, a := range args {
		kinds[i] = a.Kind.String()
	}
	return fault.New(fault.Query, "%s cannot be applied to (%s)", strings.ToUpper(s.Name), strings.Join(kinds, ", "))
}

// problem is the failure of one row. A constant one costs nothing to return, which matters under TRY.
type problem string

func (p problem) Error() string { return string(p) }

const (
	errNull     problem = "null" // Not a failure: the row's result is null.
	errOverflow problem = "integer overflow"
	errDivision problem = "division by zero"
)

func problemf(format string, args ...any) error { return problem(fmt.Sprintf(format, args...)) }

// brief quotes a user's text for a message.
func brief(s string) string { return value.NewString(s).Brief() }

// asFault makes whatever a function returned the query's error.
func asFault(err error) error {
	if err == nil || fault.KindOf(err) == fault.TooLarge {
		return err
	}
	return fault.New(fault.Query, "%s", err)
}

func tooLarge() error {
	return fault.New(fault.TooLarge, "a computed value would be larger than the limit of %d MiB", MaxValueSize>>20)
}

// fail deals with the error of one row, and returns it if the call must end. A limit always ends it.
func (c *Call) fail(row int, err error) error {
	p, plain := errors.AsType[problem](err)
	switch {
	case p == errNull:
		c.nulls = append(c.nulls, uint32(row))
	case c.Lenient && (plain || fault.KindOf(err) != fault.TooLarge):
		c.Failed = append(c.Failed, uint32(row))
	default:
		return err
	}
	return nil
}

func (c *Call) temp() *temp {
	if c.inUse == len(c.temps) {
		c.temps = append(c.temps, new(temp))
	}
	c.inUse++
	return c.temps[c.inUse-1]
}

// arena hands out slices that are all given back at once, by cutting it to nothing.
type arena[T any] []T

func (a *arena[T]) take(n int) []T { return kernel.Carve(a, n, 1<<24) }

// spend accounts for a result of the given size.
func (c *Call) spend(size int) error {
	if size > MaxValueSize {
		return tooLarge()
	}
	if c.spent += size; c.spent > maxBatchSize {
		return fault.New(fault.TooLarge, "a function computed more than the limit of %d MiB for one batch of rows", maxBatchSize>>20)
	}
	return nil
}

// fits checks, before the work is done, that count pieces of one size are within the limit.
func fits(count int64, size int) error {
	if size > 0 && count > int64(MaxValueSize/size) {
		return tooLarge()
	}
	return nil
}

// buffer returns empty scratch space for building a text, to be handed to text.
func (c *Call) buffer() []byte { return c.buf[:0] }

// text returns a copy of buf that lives until Release, and keeps buf as the next buffer.
func (c *Call) text(buf []byte) (string, error) {
	c.buf = buf
	if err := c.spend(len(buf)); err != nil {
		return "", err
	}
	kept := c.texts.take(len(buf))
	copy(kept, buf)
	return value.Borrow(kept), nil
}

// blob is text for bytes.
func (c *Call) blob(buf []byte) (blob, error) {
	s, err := c.text(buf)
	return blob(s), err
}

// decimal returns a decimal that lives until Release. It passes on an error, so that it can wrap a call.
func (c *Call) decimal(d value.Dec, err error) (value.Value, error) {
	if err != nil {
		return value.Value{}, err
	}
	s, err := c.text(d.AppendStored(c.buffer()))
	return value.NewText(value.Decimal, s), err
}

// elements returns an empty scratch list for building an array, to be handed to array.
func (c *Call) elements() []value.Value { return c.list[:0] }

// array returns an array of a copy of list, with null for undefined, and keeps list as the next scratch list.
func (c *Call) array(list []value.Value) (array, error) {
	c.list = list
	if err := c.spend(len(list) * valueSize); err != nil {
		return array{}, err
	}
	kept := c.values.take(len(list))
	for i, v := range list {
		kept[i] = defined(v)
	}
	return array{value.NewArray(kept)}, nil
}

// newMembers returns room for n members that lives until Release.
func (c *Call) newMembers(n int) ([]value.Member, error) {
	if err := c.spend(n * valueSize); err != nil {
		return nil, err
	}
	return c.members.take(n)[:0], nil
}

// defined turns undefined into null.
func defined(v value.Value) value.Value {
	if v.IsNull() {
		return value.NewNull()
	}
	return v
}

// maxRemembered bounds the patterns and formats that one call keeps compiled.
const maxRemembered = 256

type remembered[T any] struct {
	key    string
	result T
	err    error
}

type memory[T any] struct {
	last *remembered[T]
	all  map[string]*remembered[T]
}

// remember returns compile(key), which it calls once for each key. A function has one such memory.
func remember[T any](c *Call, key string, compile func(string) (T, error)) (T, error) {
	m, ok := c.memo.(*memory[T])
	if !ok {
		m = &memory[T]{all: map[string]*remembered[T]{}}
		c.memo = m
	}
	if m.last == nil || m.last.key != key {
		m.last = m.all[key]
	}
	if m.last == nil {
		if len(m.all) == maxRemembered {
			clear(m.all)
		}
		m.last = &remembered[T]{key: strings.Clone(key)}
		m.last.result, m.last.err = compile(m.last.key)
		m.all[m.last.key] = m.last
	}
	return m.last.result, m.last.err
}
