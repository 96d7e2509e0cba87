package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
)

// window is a window function until it has an operator. Its scalar's arguments are the call's, the partition's keys
// and the order's, and then its filter if it has one.
type window struct {
	call      windowCall
	partition int
	order     []sortKey
}

var frameUnits = map[string]FrameUnit{"RANGE": FrameRange, "ROWS": FrameRows, "GROUPS": FrameGroups}

func (b *binder) windowCall(c *syntax.Call, sc *scope) *scalar {
	if !sc.selecting {
		b.fail(c.Pos, "window functions are not allowed in %s", sc.clause)
	}
	inner := *sc
	inner.clause, inner.selecting = "a window", false
	w := &window{}
	call, signature := &w.call, c.Name
	switch call.Func, call.Aggregate = function.LookupWindow(c.Name), function.LookupAggregate(c.Name); {
	case call.Func != nil:
		plain := *c
		plain.Over, plain.IgnoreNulls = nil, c.IgnoreNulls && !call.Func.SkipsNulls()
		b.checkPlain(&plain)
		b.checkArguments(c, call.Func.MinArgs, call.Func.MaxArgs)
		call.Aggregate, call.args, call.IgnoreNulls = nil, b.exprs(c.Args, &inner), c.IgnoreNulls
	case call.Aggregate != nil:
		var bound aggregateCall
		bound, signature = b.aggregateCall(c, call.Aggregate, &inner)
		call.Aggregate, call.args, call.Distinct, call.filter = bound.fn, bound.args, bound.distinct, bound.filter
	case function.LookupScalar(c.Name) != nil:
		b.fail(c.Pos, "%s is not a window or aggregate function, so it takes no OVER", c.Name)
	default:
		b.unknownFunction(c)
	}
	over := b.namedWindow(*c.Over, sc.windows)
	args := append(slices.Clone(call.args), b.exprs(over.PartitionBy, &inner)...)
	w.partition, w.order = len(over.PartitionBy), b.orderKeys(over.OrderBy, &inner)
	for _, key := range w.order {
		args, signature = append(args, key.value), fmt.Sprint(signature, key.desc, key.nullsFirst)
	}
	b.frame(over, call)
	if call.filter != nil {
		args = append(args, call.filter)
	}
	for _, offset := range []*scalar{call.start, call.end} {
		if offset != nil {
			args = append(args, offset)
		}
	}
	if slices.ContainsFunc(args, func(s *scalar) bool { return s.has(readsWindow) }) {
		b.fail(c.Pos, "window functions cannot be nested")
	}
	signature = fmt.Sprintf("%s %p %d %d %v %v", signature, sc.aggregate, len(call.args), w.partition, call.IgnoreNulls, call.Frame)
	return b.build(scalar{op: opWindow, text: signature, window: w, args: args})
}

func (b *binder) orderKeys(terms []syntax.Order, sc *scope) (keys []sortKey) {
	for _, o := range terms {
		keys = append(keys, sortKey{b.expr(o.Expr, sc), o.Desc, o.NullsFirst})
	}
	return keys
}

// namedWindow fills in what w takes from the WINDOW clause, where each may build on those before it.
func (b *binder) namedWindow(w syntax.Window, named []syntax.NamedWindow) syntax.Window {
	for name := w.Base; name.Text != ""; {
		b.spend(len(named))
		i := slices.IndexFunc(named, func(n syntax.NamedWindow) bool { return strings.EqualFold(n.Name.Text, name.Text) })
		if i < 0 {
			near := nearest{to: name.Text}
			for _, n := range named {
				near.consider(n.Name.Text)
			}
			b.fail(name.Pos, "unknown window %s%s", quote(name.Text), near.suggestion())
		}
		base := named[i].Window
		if w.PartitionBy != nil || w.OrderBy != nil && base.OrderBy != nil || w.Frame != nil && base.Frame != nil {
			b.fail(name.Pos, "a window can only add an order or a frame that %s lacks", quote(name.Text))
		}
		if w.PartitionBy, w.OrderBy = base.PartitionBy, slices.Concat(base.OrderBy, w.OrderBy); w.Frame == nil {
			w.Frame = base.Frame
		}
		name, named = base.Base, named[:i]
	}
	return w
}

func (b *binder) frame(w syntax.Window, call *windowCall) {
	call.Frame = Frame{End: FrameBound{Kind: CurrentRow}}
	if w.Frame == nil {
		return
	}
	if w.Frame.Exclude != "" {
		panic(b.unsupported(w.Pos, "EXCLUDE in a frame"))
	}
	bound := func(e syntax.Bound) (FrameBound, *scalar) {
		if e.Offset == nil {
			return FrameBound{Kind: BoundKind(int(CurrentRow) + 2*e.Side)}, nil
		}
		offset := b.expr(e.Offset, &scope{clause: "a frame's offset"})
		switch {
		case !offset.constant():
			b.fail(e.Offset.Place(), "a frame's offset must be a constant")
		case w.Frame.Unit == "RANGE" && len(w.OrderBy) != 1:
			b.fail(e.Offset.Place(), "RANGE with an offset needs exactly one key in ORDER BY")
		}
		return FrameBound{Kind: BoundKind(int(CurrentRow) + e.Side)}, offset
	}
	f := &call.Frame
	f.Unit = frameUnits[w.Frame.Unit]
	f.Start, call.start = bound(w.Frame.Start)
	f.End, call.end = bound(w.Frame.End)
	if f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding || f.Start.Kind > f.End.Kind {
		b.fail(w.Pos, "the frame ends before it starts")
	}
}

// addWindow returns a column for a window function, in an operator that already sorts its way if there is one.
func (b *binder) addWindow(op *operator, s *scalar) *scalar {
	if found, ok := b.windows[b.id(s)]; ok {
		b.tie(s, found.value)
		return b.ref(found.column, 0)
	}
	args := slices.Clone(s.args)
	for i := range args {
		args[i] = b.expand(op, args[i])
	}
	next := func(n int) (taken []*scalar) {
		taken, args = args[:n:n], args[n:]
		return taken
	}
	call, order := s.window.call, slices.Clone(s.window.order)
	call.args = next(len(call.args))
	partition := next(s.window.partition)
	for i := range order {
		order[i].value = next(1)[0]
	}
	if call.filter != nil {
		call.filter = args[0]
	}
	same := func(x, y *scalar) bool { return b.id(x) == b.id(y) && !x.has(volatile) }
	w, ok := (*op).(*windowOp)
	for ; ok; w, ok = w.input.(*windowOp) {
		b.spend(1)
		if slices.EqualFunc(w.partition, partition, same) && slices.EqualFunc(w.order, order, func(x, y sortKey) bool {
			return same(x.value, y.value) && x.desc == y.desc && x.nullsFirst == y.nullsFirst
		}) {
			break
		}
	}
	if !ok {
		w = &windowOp{input: *op, partition: partition, order: order}
		*op = w
	}
	for i := range partition {
		b.tie(partition[i], w.partition[i])
	}
	for i := range order {
		b.tie(order[i].value, w.order[i].value)
	}
	call.column = b.newColumn(w, "a window function")
	w.calls, b.windows[b.id(s)] = append(w.calls, call), computed{call.column, s}
	return b.ref(call.column, 0)
}

// rowNumber numbers the rows of *op within partitions.
func (b *binder) rowNumber(op *operator, partition []*scalar, order []sortKey) *scalar {
	w := &windowOp{input: *op, partition: partition, order: order}
	call := windowCall{WindowCall: WindowCall{Func: function.LookupWindow("row_number")}, column: b.newColumn(w, "ROW_NUMBER()")}
	call.Frame.End.Kind = CurrentRow
	w.calls, *op = []windowCall{call}, w
	return b.ref(call.column, 0)
}
