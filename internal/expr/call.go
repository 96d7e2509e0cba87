package expr

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// call applies a function, giving it only what it can take: see [function.Call].
type call struct {
	fn     *function.Scalar
	args   []step
	inputs []*vector.Vector // The arguments' values.
	state  function.Call
	out    vector.Vector

	flat  []vector.Vector // For coded inputs.
	split *splitter
	ranks *ranking
	few   [4]*vector.Vector // Memory for inputs and state.Args.
}

func newCall(fn *function.Scalar, args []step, env *Env) *call {
	c := new(call)
	c.init(fn, args, env)
	return c
}

func (c *call) init(fn *function.Scalar, args []step, env *Env) {
	n := len(args)
	vectors := vector.Resize(c.few[:], 2*n)
	c.fn, c.args, c.inputs = fn, args, vectors[:n:n]
	c.state.Now, c.state.Zone, c.state.Session, c.state.Args = env.Now, env.Zone, env.Session, vectors[n:]
}

func (c *call) evalArgs(s *scope) (err error) {
	for i, arg := range c.args {
		if c.inputs[i], err = arg.eval(s); err != nil {
			return err
		}
	}
	if c.fn.Compares() && codedStrings(c.inputs[0]) && codedStrings(c.inputs[1]) {
		if c.ranks == nil {
			c.ranks = new(ranking)
		}
		c.ranks.replace(c.inputs)
	}
	return nil
}

func (c *call) eval(s *scope) (*vector.Vector, error) {
	if err := c.evalArgs(s); err != nil {
		return nil, err
	}
	return c.apply(s)
}

func (c *call) filter(s *scope, into *selection) ([]uint32, error) {
	if err := c.evalArgs(s); err != nil {
		return nil, err
	}
	c.state.Args = append(c.state.Args[:0], c.inputs...)
	if bits, ok := c.fn.Match(&c.state); ok {
		return into.list(bits), nil
	}
	return into.whereTrue(c.apply(s))
}

// apply computes the function of c.inputs.
func (c *call) apply(s *scope) (*vector.Vector, error) {
	n := s.batch.N
	c.state.Release()
	constant, tagged := !c.fn.Volatile, false
	for i, v := range c.inputs {
		if v.Dict != nil {
			if c.flat == nil {
				c.flat = make([]vector.Vector, len(c.inputs))
			}
			v = v.Flat(&c.flat[i])
			c.inputs[i] = v
		}
		if v.Kind.IsNull() && !c.fn.TakesNulls && !c.fn.KeepsUndefined {
			c.out.SetConst(value.NewNull(), n)
			return &c.out, nil
		}
		constant = constant && v.Const
		tagged = tagged || v.Tags != nil || v.Kind.IsNull()
	}
	switch {
	case tagged && !c.fn.TakesNulls:
		return c.applyTagged(s)
	case constant:
		if err := c.run(1, c.inputs, &c.out, false); err != nil {
			return s.failAll(&c.out, err)
		}
		c.out.SetConst(c.out.Value(0), n)
	default:
		if err := c.run(n, c.inputs, &c.out, s.lenient()); err != nil {
			return s.failAll(&c.out, err)
		}
		for _, row := range c.state.Failed {
			s.fail(row)
		}
	}
	return &c.out, nil
}

func (c *call) run(n int, args []*vector.Vector, out *vector.Vector, lenient bool) error {
	c.state.N, c.state.Args, c.state.Out, c.state.Lenient = n, append(c.state.Args[:0], args...), out, lenient
	return c.fn.Run(&c.state)
}

func (c *call) applyTagged(s *scope) (*vector.Vector, error) {
	split := !c.applyOverNulls(s)
	if split {
		if c.split == nil {
			c.split = newSplitter(c)
		}
		if err := c.split.apply(s); err != nil {
			return nil, err
		}
	}
	if first := c.inputs[0]; c.fn.KeepsUndefined && !c.out.Const {
		for i := range c.out.N {
			if first.KindAt(i) == value.Undefined {
				c.out.Tags[i] = value.Undefined
			}
		}
	}
	if split {
		c.out.Hoist()
	}
	return &c.out, nil
}

// applyOverNulls runs the function on every row, with the zeros that null rows hold, and nulls those rows afterwards,
// which is cheaper than picking out the others. It reports false where that cannot be done or a real row fails.
func (c *call) applyOverNulls(s *scope) bool {
	for _, v := range c.inputs {
		harmless := v.Kind.IsWord() || v.Kind == value.String && c.fn.Infallible
		if v.Kind.IsNull() || v.Tags != nil && !harmless {
			return false
		}
	}
	if c.run(s.batch.N, c.inputs, &c.out, true) != nil || c.out.Const && (!c.out.Kind.IsNull() || c.fn.KeepsUndefined) {
		return false
	}
	for _, row := range c.state.Failed {
		switch {
		case c.nullAt(int(row)):
		case s.lenient():
			s.fail(row)
		default:
			return false
		}
	}
	for _, v := range c.inputs {
		if v.Tags != nil && !c.out.Const {
			copyNulls(&c.out, v.Tags)
		}
	}
	return true
}

func (c *call) nullAt(row int) bool {
	for _, v := range c.inputs {
		if v.KindAt(row).IsNull() {
			return true
		}
	}
	return false
}

// copyNulls makes the flat vector v null wherever tags are.
func copyNulls(v *vector.Vector, tags []value.Kind) {
	v.Admit(value.Null)
	if !v.Kind.IsWord() {
		for i, tag := range tags {
			if tag.IsNull() {
				v.Set(i, value.NewNull())
			}
		}
		return
	}
	words, own := v.Words[:len(tags)], v.Tags[:len(tags)]
	for i, tag := range tags {
		null := (int64(tag) - int64(value.Null) - 1) >> 63
		words[i] &^= null
		own[i] ^= (own[i] ^ value.Null) & value.Kind(null)
	}
}

// splitter applies a call to each set of rows whose arguments have the same kinds, and leaves the others null.
type splitter struct {
	*call
	levels   [][]uint64 // For each argument, two bitmaps.
	all      []uint64
	rows     selection
	gathered []vector.Vector
	operands []*vector.Vector
	part     vector.Vector
}

func newSplitter(c *call) *splitter {
	n := len(c.inputs)
	return &splitter{call: c, levels: make([][]uint64, n), gathered: make([]vector.Vector, n), operands: make([]*vector.Vector, n)}
}

func (p *splitter) apply(s *scope) error {
	p.state.Release()
	p.out.Reset(value.Null, s.batch.N)
	p.out.Admit(value.Null)
	p.all = function.AllRows(p.all, s.batch.N)
	return p.divide(s, 0, p.all)
}

// divide parts some rows, in which the arguments before arg have one kind each, by the kinds of the rest.
func (p *splitter) divide(s *scope, arg int, rows []uint64) error {
	for ; arg < len(p.inputs) && p.inputs[arg].Tags == nil; arg++ {
		if p.inputs[arg].Kind.IsNull() {
			return nil
		}
	}
	if arg == len(p.inputs) {
		return p.applyTo(s, p.rows.list(rows))
	}
	p.levels[arg] = vector.Resize(p.levels[arg], 2*len(rows))
	left, ofKind := p.levels[arg][:len(rows)], p.levels[arg][len(rows):]
	copy(left, rows)
	for {
		kind, ok := function.NextKind(ofKind, left, p.inputs[arg].Tags)
		if !ok {
			return nil
		}
		if !kind.IsNull() {
			if err := p.divide(s, arg+1, ofKind); err != nil {
				return err
			}
		}
	}
}

func (p *splitter) applyTo(s *scope, rows []uint32) error {
	for i, v := range p.inputs {
		if p.operands[i] = v; !v.Const {
			p.operands[i] = &p.gathered[i]
			gatherKind(&p.gathered[i], v, rows)
		}
	}
	err := p.run(len(rows), p.operands, &p.part, s.lenient())
	switch {
	case err == nil:
		for _, i := range p.state.Failed {
			s.fail(rows[i])
		}
		place(&p.out, &p.part, rows)
	case s.forgives(err):
		for _, row := range rows {
			s.fail(row)
		}
	default:
		return err
	}
	return nil
}

// gatherKind makes dst some rows of the flat vector src that are all of one kind.
func gatherKind(dst, src *vector.Vector, rows []uint32) {
	switch dst.Reset(src.KindAt(int(rows[0])), len(rows)); {
	case dst.Kind.IsWord():
		kernel.Lookup64(dst.Words, src.Words, rows)
	case dst.Kind.IsText():
		vector.Gather(dst.Texts, src.Texts, rows)
	default:
		vector.Gather(dst.Nested, src.Nested, rows)
	}
}

// place is [vector.Vector.Scatter] with quick ways for constants and for words of one kind or null.
func place(dst, src *vector.Vector, rows []uint32) {
	if dst.Tags == nil && src.Tags == nil && src.Dict == nil && src.Kind == dst.Kind && src.Kind.IsWord() {
		if src.Const {
			spread(dst.Words, rows, src.Words[0])
			return
		}
		for i, row := range rows {
			dst.Words[row] = src.Words[i]
		}
		return
	}
	if src.Tags != nil && src.Dict == nil && src.Kind.IsWord() && len(dst.Texts)+len(dst.Nested) == 0 {
		dst.Admit(src.Kind)
		for i, row := range rows {
			dst.Words[row], dst.Tags[row] = src.Words[i], src.Tags[i]
		}
		return
	}
	if !src.Const || src.Kind.IsNested() || src.Kind.IsNull() {
		dst.Scatter(src, rows)
		return
	}
	dst.Admit(src.Kind)
	spread(dst.Tags, rows, src.Kind)
	if src.Kind.IsWord() {
		spread(dst.Words, rows, src.Words[0])
	} else if src.Kind.IsText() {
		spread(dst.Texts, rows, src.Texts[0])
	}
}

func spread[T any](dst []T, rows []uint32, x T) {
	for _, row := range rows {
		dst[row] = x
	}
}

// cast is a call that is skipped when its argument has the kind already.
type cast struct {
	call call
	kind value.Kind
}

func (c *cast) eval(s *scope) (*vector.Vector, error) {
	if err := c.call.evalArgs(s); err != nil {
		return nil, err
	}
	if v := c.call.inputs[0]; c.keeps(v) {
		return v, nil
	}
	return c.call.apply(s)
}

func (c *cast) keeps(v *vector.Vector) bool { return v.Kind == c.kind || v.Kind.IsNull() }
