package exec

import (
	"slices"
	"strconv"
	"unicode"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/index/startree"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// A collection's sort order and aggregating indexes are stored as SQL. This file compiles them.

// The kind of an aggregating index, and its options.
const (
	AggregatingKind = "aggregating"
	OptionOf        = "of"        // The keys and aggregates.
	OptionLeaf      = "leaf_size" // Absent for the default.

	maxLeaf      = 100_000
	maxOrderKeys = 16
)

func init() {
	shard.Sorter = sortRows
	index.Register(index.Kind{
		Name: AggregatingKind,
		Define: func(d *index.Definition) error {
			_, err := CompileAggregating(*d)
			return err
		},
		Build: func(b *index.Build) (any, error) {
			x, err := CompileAggregating(b.Definition)
			if err != nil {
				return nil, err
			}
			b.Hold(int64(b.Table.Rows()) * startree.BuildBytesPerRow)
			file, err := x.Build(b.Table, b.Pace)
			if err != nil {
				return nil, err
			}
			return b.Put(file), nil
		},
		Open: func(f *index.File) (any, error) {
			var file segment.Extent
			x, err := CompileAggregating(f.Definition)
			if err == nil {
				err = f.Header(&file)
			}
			if err != nil {
				return nil, err
			}
			return x.Open(f.Part(file).All())
		},
	})
}

// Layout is a collection's sort order and aggregating indexes, compiled.
type Layout struct {
	Order   *Order // Nil for none.
	Indexes []*Aggregating
}

// Order is a sort order.
type Order struct {
	Text    string
	Columns []startree.Column
	Keys    []plan.SortKey
	zoned   bool
}

// Aggregating is an aggregating index.
type Aggregating struct {
	*startree.Index
	Stored index.Definition
	zoned  bool // It holds only for sessions in UTC.
}

var noLayout Layout

// LayoutOf returns the layout of a snapshot's collection.
func LayoutOf(s *shard.Snapshot) *Layout {
	if l, ok := s.Derived(compileLayout).(*Layout); ok {
		return l
	}
	return &noLayout
}

// compileLayout leaves out what no longer compiles, which changes no answer.
func compileLayout(rules *shard.Rules) any {
	l := new(Layout)
	if rules.Order != "" {
		l.Order, _ = CompileOrder(rules.Order)
	}
	for _, d := range rules.Indexes {
		if d.Kind != AggregatingKind {
			continue
		}
		if x, err := CompileAggregating(d); err == nil {
			l.Indexes = append(l.Indexes, x)
		}
	}
	return l
}

// anyDocuments is a catalog whose one collection may have any field.
type anyDocuments struct{}

func (anyDocuments) Version() uint64             { return 0 }
func (anyDocuments) Holds(string) bool           { return true }
func (anyDocuments) Fields() []string            { return nil }
func (anyDocuments) Definition() plan.Definition { return plan.Definition{} }
func (anyDocuments) Documents() int64            { return 0 }
func (anyDocuments) Tables() []*segment.Table    { return nil }

func (d anyDocuments) Collection(plan.CollectionName) (plan.Collection, error) { return d, nil }

// stored makes the expressions of a query over one collection fit to be kept.
type stored struct {
	env     expr.Env
	columns []startree.Column
	zoned   bool
	err     error
}

// plan returns the operator below the query's last projection.
func (s *stored) plan(sql string) plan.Node {
	p, params, err := plan.NewPlanner().Plan(anyDocuments{}, plan.Request{SQL: sql})
	if s.env.Params = params; err != nil {
		s.err = fault.New(fault.Query, "%s", err)
		return nil
	}
	if project, ok := p.Root.(*plan.Project); ok {
		return project.Input
	}
	return p.Root
}

func (s *stored) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = fault.New(fault.Invalid, format, args...)
	}
}

func (s *stored) scan(input plan.Node) {
	scan, ok := input.(*plan.Scan)
	if !ok || !plainScan(scan) || len(scan.Filters) > 0 {
		s.refuse("each expression must depend on one document alone")
		return
	}
	s.columns = scanColumns(scan)
}

// keep returns an expression with its constant parts worked out.
func (s *stored) keep(n *expr.Node) *expr.Node {
	if n == nil {
		return nil
	}
	if n.Op == expr.Call && n.Func.Varies(len(n.Args)) {
		s.refuse("an expression that is stored cannot call %s, whose result varies", n.Func.Name)
	}
	kept := *n
	if kept.Args = s.keepAll(n.Args); isConstant(n) {
		x, err := expr.Constant(n, &s.env)
		if err != nil {
			s.refuse("%v", err)
		}
		s.zoned = s.zoned || x.Kind() == value.Timestamp || x.Kind() == value.Datetime || x.Kind() == value.Date
		return &expr.Node{Op: expr.Const, Value: x.Clone()}
	}
	s.zoned = s.zoned || n.Op == expr.Cast || n.Op == expr.Call && unicode.IsLetter(rune(n.Func.Name[0]))
	return &kept
}

func (s *stored) keepAll(nodes []*expr.Node) (kept []*expr.Node) {
	for _, n := range nodes {
		kept = append(kept, s.keep(n))
	}
	return kept
}

// CompileOrder compiles a sort order, which is written as after ORDER BY.
func CompileOrder(text string) (*Order, error) {
	var s stored
	o := &Order{Text: text}
	if sort, ok := s.plan("SELECT 0 FROM documents ORDER BY " + text).(*plan.Sort); !ok || sort.Limit != nil || sort.Offset != nil {
		s.refuse("a sort order is a list of expressions over a document's fields")
	} else {
		s.scan(sort.Input)
		for _, key := range sort.Keys {
			if key.Expr = s.keep(key.Expr); key.Expr.Op == expr.Const {
				s.refuse("a key of a sort order cannot be constant")
			}
			o.Keys = append(o.Keys, key)
		}
	}
	if len(o.Keys) == 0 || len(o.Keys) > maxOrderKeys {
		s.refuse("a sort order has from 1 to %d keys", maxOrderKeys)
	}
	if o.Columns, o.zoned = s.columns, s.zoned; s.err != nil {
		return nil, s.err
	}
	return o, nil
}

// CompileAggregating compiles an aggregating index.
func CompileAggregating(d index.Definition) (*Aggregating, error) {
	var s stored
	def := startree.Definition{Leaf: startree.DefaultLeaf, Calls: []startree.Call{{Func: function.LookupAggregate("count")}}}
	if text, ok := d.Options[OptionLeaf]; ok {
		if def.Leaf, _ = strconv.Atoi(text); def.Leaf < 1 || def.Leaf > maxLeaf {
			s.refuse("%s must be a whole number from 1 to %d", OptionLeaf, maxLeaf)
		}
	}
	n, ok := s.plan("SELECT COUNT(*), " + d.Options[OptionOf] + "\nFROM documents GROUP BY ALL").(*plan.Aggregate)
	if !ok {
		s.refuse("an aggregating index is a list of keys and aggregates")
		return nil, s.err
	}
	s.scan(n.Input)
	def.Keys = s.keepAll(n.Keys)
	for _, c := range n.Calls {
		switch {
		case c.Distinct: // What is counted becomes a key.
			for _, arg := range s.keepAll(append(slices.Clip(c.Args), c.Filter)) {
				if arg != nil && arg.Op != expr.Const {
					def.Keys = append(def.Keys, arg)
				}
			}
		case !c.Func.Bounded():
			s.refuse("an index cannot hold %s, whose state grows with its rows or depends on their order", c.Func.Name)
		case c.Func != def.Calls[0].Func || len(c.Args) > 0 || c.Filter != nil:
			def.Calls = append(def.Calls, startree.Call{Func: c.Func, Args: s.keepAll(c.Args), Filter: s.keep(c.Filter)})
		}
	}
	if len(def.Keys) > startree.MaxKeys || len(def.Calls) > startree.MaxCalls {
		s.refuse("an aggregating index has at most %d keys and %d aggregates", startree.MaxKeys, startree.MaxCalls)
	}
	if def.Columns = s.columns; s.err != nil {
		return nil, s.err
	}
	return &Aggregating{Index: startree.New(def), Stored: d, zoned: s.zoned}, nil
}

// plainScan reports whether a scan gives one row for a document, and only its stored fields.
func plainScan(n *plan.Scan) bool {
	return len(n.Unnests) == 0 && !slices.ContainsFunc(n.Columns, func(c plan.ScanColumn) bool { return c.Ordinal })
}

func scanColumns(n *plan.Scan) []startree.Column {
	columns := make([]startree.Column, len(n.Columns))
	for i, c := range n.Columns {
		columns[i] = startree.Column{Path: c.Path, AsTime: c.AsTime}
	}
	return columns
}

// isConstant reports whether n has one value throughout a query. It says no to a lambda.
func isConstant(n *expr.Node) bool {
	if n.Op == expr.Column || n.Op == expr.Local || n.Op == expr.Lambda || n.Op == expr.Call && n.Func.Volatile {
		return false
	}
	return !slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return !isConstant(arg) })
}

// likeness compares the expressions of a query's scan with stored ones.
type likeness struct {
	scan    *plan.Scan
	env     *expr.Env
	columns []startree.Column // Of the stored ones.
}

func (l likeness) inUTC() bool { return l.env.Zone == "" || l.env.Zone == "UTC" }

func (l likeness) constant(n *expr.Node) (value.Value, bool) {
	if !isConstant(n) {
		return value.Value{}, false
	}
	x, err := expr.Constant(n, l.env)
	return x, err == nil
}

// same reports whether the two always have one value. Both may be nil.
func (l likeness) same(asked, kept *expr.Node) bool {
	switch {
	case asked == nil || kept == nil:
		return asked == kept
	case kept.Op == expr.Const:
		x, ok := l.constant(asked)
		return ok && value.CompareStrict(x, kept.Value) == 0
	case asked.Op != kept.Op:
		return false
	case asked.Op == expr.Column:
		return slices.Equal(l.scan.Columns[asked.Index].Path, l.columns[kept.Index].Path)
	}
	return asked.Index == kept.Index && asked.Kind == kept.Kind && asked.Func == kept.Func && asked.Higher == kept.Higher &&
		slices.EqualFunc(asked.Args, kept.Args, l.same)
}
