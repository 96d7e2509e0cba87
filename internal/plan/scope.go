package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// result is a bound query: its outputs are expressions over the columns of op.
type result struct {
	op      operator
	outputs []output
}

// output is one column of a query or relation, or one object that is spread into columns.
type output struct {
	name  string
	label string // See [Output.Label].
	value *scalar
	// element marks the element of an UNNEST that has no column name. A result shows it unless it is an object.
	element bool

	spread bool
	except []string
	fields fieldSet // Of a spread document. The keys of any other object are not known.

	hidden bool     // * leaves it out.
	merged []string // Its names that USING has taken over, which now need a qualifier.
}

// fieldSet is the top-level names of some documents.
type fieldSet interface {
	Holds(field string) bool
	Fields() []string
}

// relation is one item of FROM, or a select list, as names see it.
type relation struct {
	name      string
	workspace string // Set if name is a collection's, which must be matched exactly.
	loose     bool   // It need not be, since the collection has declared columns.
	outputs   []output
	element   *scalar // Of an UNNEST.

	declared [2]map[string][]int // Outputs by name, then by name in lower case.
	spreads  []int
}

func newRelation(name string, outputs []output) *relation {
	r := &relation{name: name, outputs: outputs}
	for i, o := range outputs {
		if o.spread {
			r.spreads = append(r.spreads, i)
			continue
		}
		for j, key := range [2]string{o.name, strings.ToLower(o.name)} {
			if r.declared[j] == nil {
				r.declared[j] = map[string][]int{}
			}
			r.declared[j][key] = append(r.declared[j][key], i)
		}
	}
	return r
}

// qualified returns r as its own name sees it, with the columns that USING merged.
func (r *relation) qualified() *relation {
	if !slices.ContainsFunc(r.outputs, func(o output) bool { return o.merged != nil }) {
		return r
	}
	whole := *r
	whole.outputs = slices.Clone(r.outputs)
	for i := range whole.outputs {
		whole.outputs[i].merged = nil
	}
	return &whole
}

// scope is what an expression may refer to.
type scope struct {
	clause    string // For messages.
	relations []*relation
	aliases   *relation    // The select list, in the clauses that may use its names.
	aggregate *aggregateOp // Nil where aggregates are not allowed.
	selecting bool         // Window functions, and functions that return rows, are allowed.
	windows   []syntax.NamedWindow
	ctes      *cte
	outer     *scope // Of the enclosing query.
	captures  bool   // It is the outer scope of a subquery in an expression.
}

// in returns the scope for a clause that allows neither aggregates nor aliases.
func (sc *scope) in(clause string) *scope {
	return &scope{clause: clause, relations: sc.relations, ctes: sc.ctes, outer: sc.outer}
}

// inner returns what a query inside sc starts with.
func (sc *scope) inner() *scope { return &scope{outer: sc, ctes: sc.ctes} }

// level counts the scopes around sc.
func (sc *scope) level() (n int) {
	for ; sc.outer != nil; sc = sc.outer {
		n++
	}
	return n
}

// found notes that a name which was sought in sc means s in the scope in, and returns it as sc sees it.
func (b *binder) found(s *scalar, in, sc *scope) *scalar {
	if b.nearest = max(b.nearest, in.level()); in == sc {
		return s
	}
	return b.capture(s, in)
}

// match is how well a relation answers to a name, best first.
type match uint8

const (
	exactly      match = iota // It declares the name, or is a collection that has held it.
	ignoringCase              // It declares the name in another case.
	perhaps                   // It spreads an object whose keys are not known.
	unheld                    // It is a collection that has never held the name.
	noMatch
)

// candidate is an output that may be what a name means.
type candidate struct {
	relation *relation
	index    int
}

func (c candidate) output() *output { return &c.relation.outputs[c.index] }

// candidates returns the best answers to a name.
func (b *binder) candidates(relations []*relation, name string) (best []candidate, how match) {
	how = noMatch
	offer := func(m match, r *relation, indexes ...int) {
		b.spend(len(indexes))
		for _, i := range indexes {
			if o := &r.outputs[i]; o.merged != nil && (!o.spread || slices.Contains(o.merged, name)) {
				continue
			}
			if m < how {
				best, how = best[:0], m
			}
			if m == how {
				best = append(best, candidate{r, i})
			}
		}
	}
	for _, r := range relations {
		b.spend(1)
		if exact := r.declared[0][name]; exact != nil { // It hides the members of the relation's spreads.
			offer(exactly, r, exact...)
			continue
		}
		if r.declared[1] != nil {
			offer(ignoringCase, r, r.declared[1][strings.ToLower(name)]...)
		}
		for _, i := range r.spreads {
			o := &r.outputs[i]
			switch b.spend(1 + len(o.except)/8); {
			case slices.Contains(o.except, name):
			case o.fields == nil:
				offer(perhaps, r, i)
			case o.fields.Holds(name):
				offer(exactly, r, i)
			default:
				offer(unheld, r, i)
			}
		}
	}
	return best, how
}

// choose returns the value that a name means, given its candidates. It is an error if they differ.
func (b *binder) choose(found []candidate, name syntax.Name) *scalar {
	var chosen *scalar
	for _, c := range found {
		s := c.output().value
		if c.output().spread {
			s = b.step(s, value.Step{Key: name.Text})
		}
		switch {
		case chosen == nil:
			chosen = s
		case b.id(s) == b.id(chosen) && !s.has(volatile):
			b.tie(s, chosen)
		case c.relation == found[0].relation:
			b.fail(name.Pos, "%q is ambiguous: more than one column may have that name", name.Text)
		default:
			b.fail(name.Pos, "%q is ambiguous: qualify it with the name of its relation", name.Text)
		}
	}
	if chosen.op == expr.Column { // So that errors point at this use.
		placed := *chosen
		placed.pos = name.Pos
		return &placed
	}
	return chosen
}

// resolve binds a name among relations, with a warning if none of them can have it.
func (b *binder) resolve(relations []*relation, name syntax.Name) *scalar {
	found, how := b.candidates(relations, name.Text)
	if how == noMatch && slices.ContainsFunc(relations, func(r *relation) bool { return r.loose }) {
		b.fail(name.Pos, "the column %s does not exist%s", quote(name.Text), suggestField(relations, name.Text))
	}
	if how >= unheld {
		b.warnUnknown(relations, name.Text)
	}
	if how == noMatch || how == unheld && slices.ContainsFunc(found, func(c candidate) bool { return c.relation != found[0].relation }) {
		return b.constant(value.Value{})
	}
	return b.choose(found, name)
}

func (b *binder) warnUnknown(relations []*relation, name string) {
	prefix := "the field " + quote(name) + " does not exist, so it is undefined"
	warned := slices.ContainsFunc(b.plan.Warnings, func(w string) bool { return strings.HasPrefix(w, prefix) })
	if warned || len(b.plan.Warnings) == maxWarnings {
		return
	}
	b.warn("%s%s", prefix, suggestField(relations, name))
}

func suggestField(relations []*relation, name string) string {
	near := nearest{to: name}
	for _, r := range relations {
		for _, o := range r.outputs {
			if o.fields != nil {
				near.consider(o.fields.Fields()...)
			} else if !o.spread {
				near.consider(o.name)
			}
		}
	}
	return near.suggestion()
}

// ident binds an unqualified name.
func (b *binder) ident(name syntax.Name, sc *scope) *scalar {
	found, how := b.candidates(sc.relations, name.Text)
	if sc.aliases != nil {
		aliases, aliasHow := b.aliases(sc, name.Text)
		// An input wins a tie, unless grouping has put it out of reach.
		if aliases != nil && (aliasHow < how || aliasHow == how && !b.inReach(sc, b.choose(found, name))) {
			s := b.choose(aliases, name)
			if sc.aggregate != nil && b.grouped(sc.aggregate, s) == nil {
				b.repeatable(s, name.Pos)
			}
			return s
		}
	}
	unknown := sc // The innermost scope that may have the name.
	for in, best := sc, noMatch; in != nil; in = in.outer {
		if in != sc {
			found, how = b.candidates(in.relations, name.Text)
		}
		if how <= ignoringCase {
			return b.found(b.choose(found, name), in, sc)
		}
		if r := b.relationNamed(name, in); r != nil {
			if r.element != nil {
				return b.found(r.element, in, sc)
			}
			if o := r.outputs; len(o) == 1 && o[0].spread && o[0].except == nil {
				return b.found(o[0].value, in, sc)
			}
		}
		if how < best {
			unknown, best = in, how
		}
	}
	if sc.clause == "LIMIT" || sc.clause == "OFFSET" || sc.clause == "a frame's offset" {
		b.fail(name.Pos, "%s must be a constant", sc.clause)
	}
	return b.found(b.resolve(unknown.relations, name), unknown, sc)
}

// aliases returns the items of the select list that are called name.
func (b *binder) aliases(sc *scope, name string) ([]candidate, match) {
	indexes, how := sc.aliases.declared[0][name], exactly
	if indexes == nil {
		indexes, how = sc.aliases.declared[1][strings.ToLower(name)], ignoringCase
	}
	b.spend(len(indexes))
	var found []candidate
	for _, i := range indexes {
		found = append(found, candidate{sc.aliases, i})
	}
	return found, how
}

// relationNamed returns the relation that a qualifier means, or nil.
func (b *binder) relationNamed(name syntax.Name, sc *scope) *relation {
	var loose *relation
	for i, r := range sc.relations {
		switch {
		case r.name == "":
		case r.name == name.Text:
			if r.workspace != "" && slices.ContainsFunc(sc.relations[i+1:], func(other *relation) bool { return other.name == r.name }) {
				b.fail(name.Pos, "%q is ambiguous: qualify it with its workspace", name.Text)
			}
			return r
		case (r.workspace == "" || r.loose) && strings.EqualFold(r.name, name.Text):
			loose = r
		}
	}
	if loose != nil {
		if _, how := b.candidates(sc.relations, name.Text); how == exactly {
			return nil
		}
	}
	return loose
}

// qualifier returns the relation that e names, as t or workspace.t, or nil.
func (b *binder) qualifier(e syntax.Expr, sc *scope) *relation {
	switch e := e.(type) {
	case *syntax.Ident:
		return b.relationNamed(syntax.Name(*e), sc)
	case *syntax.Field:
		workspace, ok := e.Of.(*syntax.Ident)
		for _, r := range sc.relations {
			if ok && r.workspace != "" && r.workspace == workspace.Text && r.name == e.Name.Text && r.name != r.workspace {
				if _, how := b.candidates(sc.relations, workspace.Text); how != exactly {
					return r
				}
			}
		}
	}
	return nil
}

// qualifierAround is qualifier for sc and the scopes around it, of which it also returns the one that has the relation.
func (b *binder) qualifierAround(e syntax.Expr, sc *scope) (*relation, *scope) {
	for ; sc != nil; sc = sc.outer {
		if r := b.qualifier(e, sc); r != nil {
			return r.qualified(), sc
		}
	}
	return nil, nil
}

// field binds of.name.
func (b *binder) field(e *syntax.Field, sc *scope) *scalar {
	if r, in := b.qualifierAround(e.Of, sc); r != nil {
		return b.found(b.member(r, syntax.Name{Pos: e.Place(), Text: e.Name.Text}), in, sc)
	}
	return b.step(b.expr(e.Of, sc), value.Step{Key: e.Name.Text})
}

// member binds a name that is qualified by r.
func (b *binder) member(r *relation, name syntax.Name) *scalar {
	if r.element != nil {
		if found, how := b.candidates([]*relation{r}, name.Text); how > ignoringCase || found[0].output().element {
			element := *r.element
			element.pos = name.Pos
			return b.step(&element, value.Step{Key: name.Text})
		}
	}
	return b.resolve([]*relation{r}, name)
}

// star expands *, t.* or object.*.
func (b *binder) star(star *syntax.Star, sc *scope) []output {
	relations := sc.relations
	if star.Of != nil {
		r, _ := b.qualifierAround(star.Of, sc)
		if r == nil {
			r = newRelation("", []output{{spread: true, value: b.expr(star.Of, sc)}})
		}
		relations = []*relation{r}
	} else if relations == nil {
		b.fail(star.Pos, "SELECT * needs a FROM clause")
	}
	dropped := map[candidate]bool{}
	var except []string
	for _, name := range star.Except {
		except = append(except, name.Text)
		found, how := b.candidates(relations, name.Text)
		for _, c := range found {
			dropped[c] = !c.output().spread
		}
		if how >= unheld {
			b.warnUnknown(relations, name.Text)
		}
	}
	var outputs []output
	for _, r := range relations {
		for i, o := range r.outputs {
			if o.spread {
				o.except, o.merged = slices.Concat(o.except, except, o.merged), nil
			}
			if b.spend(1 + len(o.except)); o.value.op == expr.Column {
				o.value = b.ref(o.value.column, star.Pos)
			}
			if !dropped[candidate{r, i}] && !o.hidden && o.merged == nil {
				outputs = append(outputs, o)
			}
		}
	}
	return outputs
}
