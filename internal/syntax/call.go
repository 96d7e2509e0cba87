package syntax

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

func (p *parser) call() *Call {
	c := &Call{Pos: p.pos(), Name: p.advance()}
	p.expect("(")
	if !p.keywordArguments(c) {
		p.arguments(c)
	}
	c.IgnoreNulls = p.ignoreNulls()
	if p.key != ")" {
		p.expected(`"," or ")"`)
	}
	p.advance()
	if p.accept("WITHIN", "GROUP", "(") {
		if c.OrderBy, c.WithinGroup = p.orderBy(), true; c.OrderBy == nil {
			p.expected("ORDER BY")
		}
		p.expect(")")
	}
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	c.IgnoreNulls = p.ignoreNulls() || c.IgnoreNulls
	if p.key == "OVER" && (p.peek(1) == "(" || p.isName(1) && !reserved[p.peek(1)]) {
		p.advance()
		c.Over = p.window()
	}
	c.Options = p.options("OPTION")
	return c
}

func (p *parser) ignoreNulls() bool {
	return !p.accept("RESPECT", "NULLS") && p.accept("IGNORE", "NULLS")
}

func (p *parser) arguments(c *Call) {
	if c.Star = p.accept("*"); c.Star || p.key == ")" {
		return
	}
	if c.Distinct = p.accept("DISTINCT"); !c.Distinct {
		p.acceptAll()
	}
	if takesLambda[c.Name] {
		c.Args = list(p, p.lambdaOrExpr)
		settleLambda(c.Args)
	} else {
		c.Args = list(p, p.expr)
	}
	if c.Name == "SUBSTRING" && len(c.Args) == 1 {
		start, length := p.optional("FROM"), p.optional("FOR")
		if start == nil && length != nil {
			start = &Constant{c.Pos, value.NewInt(1)}
		}
		c.Args = slices.DeleteFunc(append(c.Args, start, length), func(e Expr) bool { return e == nil })
	}
	if c.Name == "OVERLAY" && len(c.Args) == 1 {
		more := []Expr{p.optional("PLACING"), p.optional("FROM"), p.optional("FOR")}
		c.Args = slices.DeleteFunc(append(c.Args, more...), func(e Expr) bool { return e == nil })
	}
	c.OrderBy = p.orderBy()
	c.Limit, c.Offset = p.limits()
}

// keywordArguments parses the arguments of the functions that separate them with words, and reports whether it did.
func (p *parser) keywordArguments(c *Call) bool {
	switch c.Name {
	case "EXTRACT":
		var part Expr
		if p.kind(0) == tokenWord {
			part = &Constant{p.pos(), value.NewString(strings.ToLower(p.advance()))}
		} else {
			part = p.expr()
		}
		p.oneOf("FROM", ",")
		c.Args = []Expr{part, p.expr()}
	case "POSITION":
		part := p.exprAbove(bindsMatch)
		p.oneOf("IN", ",")
		c.Name, c.Args = "STRPOS", []Expr{p.expr(), part}
	case "RANK_FUSION":
		p.fusionArguments(c)
	case "TRIM":
		p.trimArguments(c)
	case "NORMALIZE":
		c.Args = []Expr{p.expr()}
		if p.accept(",") {
			if slices.Contains([]string{"NFC", "NFD", "NFKC", "NFKD"}, p.key) {
				c.Args = append(c.Args, &Constant{p.pos(), value.NewString(p.advance())})
			} else {
				c.Args = append(c.Args, p.expr())
			}
		}
	default:
		return false
	}
	return true
}

var trimSides = map[string]string{"BOTH": "TRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}

func (p *parser) trimArguments(c *Call) {
	if name, ok := trimSides[p.key]; ok && p.peek(1) != ")" && p.peek(1) != "," && p.peek(1) != "." {
		p.advance()
		c.Name = name
	}
	p.accept("FROM")
	c.Args = list(p, p.expr)
	if len(c.Args) == 1 && p.accept("FROM") {
		c.Args = []Expr{p.expr(), c.Args[0]}
	}
}

// takesLambda lists the functions in whose arguments -> may make a lambda. Anywhere else it is the JSON operator.
var takesLambda = wordSet(`ALL_MATCH ANY_MATCH ARRAY_COUNT_DISTINCT ARRAY_MIN ARRAY_MAX ARRAY_AVG ARRAY_AVERAGE FIND_FIRST_INDEX REGEXP_REPLACE
	ARRAY_ALL_MATCH ARRAY_ANY_MATCH ARRAY_COUNT ARRAY_FILTER ARRAY_FIRST
	ARRAY_FIRST_INDEX ARRAY_MAP ARRAY_REVERSE_SORT ARRAY_SORT ARRAY_SUM ARRAY_TRANSFORM FILTER FIND_FIRST MAP_FILTER
	MAP_ZIP_WITH NONE_MATCH REDUCE REDUCE_AGG TRANSFORM TRANSFORM_KEYS TRANSFORM_VALUES ZIP_WITH`)

// lambdaOrExpr parses an argument that may be a lambda. It reads x -> 'key' as the JSON operator for now.
func (p *parser) lambdaOrExpr() Expr {
	l := &Lambda{Pos: p.pos()}
	switch after := p.peek(3); {
	case p.key == "(" && p.peek(p.pastBracket(0)) == "->" && p.isName(1) && (p.peek(2) == "," || p.peek(2) == ")"):
		l.Params = bracketed(p, p.anyName)
	case !p.startsName() || p.peek(1) != "->", p.kind(2) >= tokenNumber && (after == "," || after == ")" || after == "->" || after == "->>"):
		return p.expr()
	default:
		l.Params = []Name{p.anyName()}
	}
	p.expect("->")
	l.Body = p.expr()
	return l
}

// settleLambda rereads a last or first argument x -> literal as a lambda, if the call has no other.
func settleLambda(args []Expr) {
	if len(args) < 2 || slices.ContainsFunc(args, func(e Expr) bool { _, ok := e.(*Lambda); return ok }) {
		return
	}
	for _, i := range []int{len(args) - 1, 0} {
		if arrow, ok := args[i].(*Operator); ok && arrow.Op == "->" {
			if param, ok := arrow.Args[0].(*Ident); ok {
				args[i] = &Lambda{param.Pos, []Name{Name(*param)}, arrow.Args[1]}
				return
			}
		}
	}
}

func (p *parser) window() *Window {
	w := &Window{Pos: p.pos()}
	if !p.accept("(") {
		w.Base = p.name("a window")
		return w
	}
	startsFrame := func() bool { return p.key == "ROWS" || p.key == "RANGE" || p.key == "GROUPS" }
	if p.startsName() && p.key != "PARTITION" && !startsFrame() {
		w.Base = p.anyName()
	}
	if p.accept("PARTITION") {
		p.expect("BY")
		w.PartitionBy = list(p, p.expr)
	}
	w.OrderBy = p.orderBy()
	if startsFrame() {
		w.Frame = p.frame()
	}
	p.expect(")")
	return w
}

func (p *parser) frame() *Frame {
	f := &Frame{Unit: p.advance()}
	between := p.accept("BETWEEN")
	f.Start = p.bound()
	if between {
		p.expect("AND")
		f.End = p.bound()
	}
	switch {
	case p.accept("EXCLUDE", "NO", "OTHERS"):
	case p.accept("EXCLUDE", "CURRENT", "ROW"):
		f.Exclude = "CURRENT ROW"
	case p.accept("EXCLUDE"):
		f.Exclude = p.oneOf("GROUP", "TIES")
	}
	return f
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT", "ROW") {
		return Bound{}
	}
	b := Bound{Side: 1}
	if !p.accept("UNBOUNDED") {
		b.Offset = p.exprAbove(bindsMatch)
	}
	if p.oneOf("PRECEDING", "FOLLOWING") == "PRECEDING" {
		b.Side = -1
	}
	return b
}
