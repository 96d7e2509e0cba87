package plan

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	sampleRows = 512 // Of a collection, on which a scan's conditions are tried.

	// Guesses, where there are no statistics.
	equalShare       = 0.05
	otherShare       = 0.3
	elementsPerArray = 4
	recursiveRounds  = 10
)

// estimate is about how many rows an operator gives, and what it costs to make them in units of one row probed.
type estimate struct{ rows, work float64 }

// estimator orders the joins of a statement, from the bottom up.
type estimator struct {
	*binder
	env      *expr.Env
	known    map[operator]estimate
	sketched map[sketchKey]float64
}

type sketchKey struct {
	source int
	path   string
}

func (b *binder) orderJoins(root *operator) {
	e := &estimator{b, &expr.Env{Params: b.slots, Now: time.Now().UnixMicro()}, map[operator]estimate{}, map[sketchKey]float64{}}
	e.optimize(root)
	e.fetchLate(root, map[operator]bool{})
	for _, s := range b.sources {
		b.sizes = append(b.sizes, s.Documents())
	}
}

// optimize orders the joins in *op.
func (e *estimator) optimize(op *operator) estimate {
	est, ok := e.known[*op]
	if !ok {
		e.spend(1)
		if startsRegion(*op) {
			est = e.orderRegion(op)
		} else {
			est = e.estimate(*op)
		}
		est.rows = min(max(est.rows, 1), maxRows)
		e.known[*op] = est
	}
	return est
}

func (e *estimator) estimate(op operator) (est estimate) {
	switch op := op.(type) {
	case *aggregateOp:
		e.aggregateEarly(op)
	case *sortOp:
		e.limitEarly(op)
	}
	for _, input := range inputsOf(op) {
		part := e.optimize(input)
		est.rows, est.work = est.rows+part.rows, est.work+part.work
	}
	switch op := op.(type) {
	case *scanOp:
		est.rows = e.scanRows(op)
		est.work = est.rows
	case *valuesOp:
		est.rows = float64(len(op.rows))
	case *readOp:
		var shared operator = op.shared
		est.rows = e.optimize(&shared).rows
	case *previousOp:
		est.rows = e.optimize(&op.of.seed).rows
	case *recursiveOp:
		est.rows *= recursiveRounds
	case *unnestOp:
		est.rows *= elementsPerArray
	case *expandOp:
		est.rows *= float64(len(op.rows))
	case *filterOp:
		for _, cond := range op.conds {
			est.rows *= share(cond)
		}
	case *windowOp:
		est.work += est.rows * buildCost
	case *sortOp:
		est.rows = min(est.rows, e.limit(op))
	case *aggregateOp:
		var keys []*scalar
		for _, key := range op.keys {
			keys = append(keys, key.value)
		}
		est.work += est.rows * buildCost
		est.rows = min(est.rows, e.combinations(keys...))
		op.groups = est.rows
	case *joinOp: // A full join.
		left, right := e.known[op.left].rows, e.known[op.right].rows
		op.buildLeft, est.rows = left < right, max(left, right)
		op.rows = [3]float64{left, right, est.rows}
	}
	return est
}

// limit returns the most rows that a sort gives with the present literals.
func (e *estimator) limit(op *sortOp) float64 {
	if op.limit != nil {
		if limit, err := expr.Constant((&lowering{binder: e.binder}).lowerExpr(op.limit), e.env); err == nil && limit.Kind() == value.Int {
			return float64(limit.Word())
		}
	}
	return maxRows
}

// share guesses how many of its rows a condition keeps.
func share(cond *scalar) float64 {
	switch operands, _ := equated(cond); {
	case cond.guarded() != nil:
		return share(cond.guarded())
	case operands != nil:
		return equalShare
	case cond.op == expr.In:
		return min(equalShare*float64(len(cond.args)-1), 0.5)
	case cond.calls("<>") || cond.calls("not"):
		return 1 - equalShare
	}
	return otherShare
}

// scanRows tries a scan's conditions on a sample, which knows of any expression and of how they go together. Where
// few rows pass, the indexes' exact counts tell more.
func (e *estimator) scanRows(op *scanOp) float64 {
	collection, l := e.sources[op.source], &lowering{binder: e.binder}
	documents, factor := float64(collection.Documents()), 1.0
	for range op.arrays {
		factor *= elementsPerArray
	}
	if len(op.conds) == 0 || documents == 0 {
		return documents * factor
	}
	var sampled []*scalar
	var filters []ScanFilter
	for _, cond := range op.conds {
		if _, deeper := e.split(cond, func(c *column) bool { return c.level == 0 }); deeper {
			factor *= share(cond)
			continue
		}
		if sampled = append(sampled, cond); cond.guarded() != nil {
			cond = cond.guarded()
		}
		if terms, _ := l.terms(cond, subjects{}); terms != nil {
			filters = append(filters, ScanFilter{Terms: terms})
		}
	}
	if sampled == nil {
		return documents * factor
	}
	tables := collection.Tables()
	hits, tried := e.sample(tables, e.node(expr.Try, e.node(expr.And, sampled...)), documents)
	rows := documents * max(hits, 0.5) / max(tried, 1)
	if filters != nil {
		count := indexCount(tables, filters, e.env)
		if rows = min(rows, float64(count)); documents > smallCount {
			e.counts = append(e.counts, counted{op.source, filters, count})
		}
	}
	return rows * factor
}

// indexCount returns the most rows that can pass some filters, as the indexes tell.
func indexCount(tables []*segment.Table, filters []ScanFilter, env *expr.Env) (count int64) {
	predicates := make([]segment.Predicate, len(filters))
	for i, f := range filters {
		predicates[i], _ = f.Predicate(env)
	}
	for _, t := range tables {
		count += int64(t.Filter(predicates).Estimate())
	}
	return count
}

// sample counts the rows that meet cond among some that are spread over the tables. They are the same every time.
func (e *estimator) sample(tables []*segment.Table, cond *scalar, documents float64) (hits, tried float64) {
	var columns []*column
	e.eachColumn(cond, func(c *column) {
		if c.position >= len(columns) || columns[c.position] != c {
			c.position, columns = len(columns), append(columns, c)
		}
	})
	bytes := e.bytes
	program := expr.Compile((&lowering{binder: e.binder}).lowerExpr(cond), e.env)
	e.bytes = bytes
	readers, vectors := make([]segment.Reader, len(columns)), make([]*vector.Vector, len(columns))
	for i, c := range columns {
		readers[i].Path, readers[i].AsTime, vectors[i] = c.path(), c.asTime, new(vector.Vector)
	}
	stride, jitter := max(int(documents)/sampleRows, 1), rand.New(rand.NewPCG(1, 1))
	var rows []uint32
	var batch vector.Batch
	for _, t := range tables {
		rows = rows[:0]
		for from := 0; from < t.Rows() && len(rows) < vector.Size; from += stride {
			if row := from + jitter.IntN(stride); row < t.Rows() {
				rows = append(rows, uint32(row))
			}
		}
		if len(rows) == 0 {
			continue
		}
		for i := range readers {
			readers[i].Read(t.Documents(segment.Slots{N: len(rows), At: rows}), vectors[i])
		}
		batch.Hold(len(rows), vectors...)
		passed, err := program.Eval(&batch)
		if err != nil {
			return otherShare, 1
		}
		for i := range rows {
			if v := passed.Value(i); v.Kind() == value.Bool && v.Bool() {
				hits++
			}
		}
		tried += float64(len(rows))
	}
	return hits, tried
}

// combinations estimates how many different values some expressions take together.
func (e *estimator) combinations(scalars ...*scalar) float64 {
	var owners []operator
	products, seen := map[operator]float64{}, map[*column]bool{}
	for _, s := range scalars {
		e.eachColumn(s, func(c *column) {
			if products[c.owner] == 0 {
				products[c.owner], owners = 1, append(owners, c.owner)
			}
			if !seen[c] {
				seen[c], products[c.owner] = true, min(products[c.owner]*e.distinct(c), maxRows)
			}
		})
	}
	all := 1.0
	for _, owner := range owners {
		product := products[owner]
		if est, ok := e.known[owner]; ok {
			product = min(product, est.rows)
		}
		all = min(all*product, maxRows)
	}
	return all
}

// distinct estimates how many different values a column has, before any filter of its own operator.
func (e *estimator) distinct(c *column) (n float64) {
	switch sources := c.inputs(); {
	case c.scan() != nil && !c.ordinal:
		return e.storedDistinct(c)
	case sources == nil:
		return maxRows
	default:
		for _, s := range sources {
			n += e.combinations(s)
		}
		return n
	}
}

// inputs returns the expressions whose values a column passes on, if it makes none of its own.
func (c *column) inputs() []*scalar {
	var made []computed
	switch op := c.owner.(type) {
	case *aggregateOp:
		made = op.keys
	case *computeOp:
		made = op.computed
	case *unionOp, *readOp:
		return c.sources
	}
	if i := slices.IndexFunc(made, func(m computed) bool { return m.column == c }); i >= 0 {
		return []*scalar{made[i].value}
	}
	return nil
}

func (e *estimator) storedDistinct(c *column) float64 {
	path, collection := documentPath(c), e.sources[c.scan().source]
	key := sketchKey{c.scan().source, path.String()}
	if e.sketched[key] == 0 {
		n := collection.Documents()
		if len(path) > 0 && key.path != segment.IDField {
			var err error
			if n, err = segment.Distinct(collection.Tables(), path); err != nil {
				panic(failure{err})
			}
		}
		e.sketched[key] = float64(max(n, 1))
	}
	return e.sketched[key]
}

// narrowed returns the scan that a join's keys can narrow through s, or nil.
func narrowed(s *scalar) *scanOp {
	for s.op == expr.Column {
		_, shared := s.column.owner.(*readOp)
		sources := s.column.inputs()
		if shared || sources == nil {
			return s.column.scan()
		}
		s = sources[0]
	}
	return nil
}
