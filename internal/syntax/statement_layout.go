package syntax

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// CreateAggregatingIndex is CREATE AGGREGATING INDEX, whose keys include its aggregates.
type CreateAggregatingIndex struct{ CreateKindIndex }

// ShowAdvice lists what self-tuning has done.
type ShowAdvice struct{ Command }

func init() {
	define(func(p *parser, c Command) *CreateAggregatingIndex {
		return &CreateAggregatingIndex{*p.createKindIndex(c)}
	}, "CREATE AGGREGATING INDEX")
	define((*parser).dropIndexes, "DROP AGGREGATING INDEX")
	define(func(_ *parser, c Command) *ShowAdvice { return &ShowAdvice{c} }, "SHOW ADVICE")
}

// primaryIndex parses PRIMARY INDEX or CLUSTER BY, if one is there, as the setting that it stands for.
func (p *parser) primaryIndex() []Setting {
	pos := p.pos()
	if !p.accept("PRIMARY", "INDEX") && !p.accept("CLUSTER", "BY") {
		return nil
	}
	var keys Source
	parse := func() {
		_, keys = source(p, func() []Expr {
			return list(p, func() Expr {
				e := p.expr()
				_ = p.accept("ASC") || p.accept("DESC")
				_ = p.accept("NULLS", "FIRST") || p.accept("NULLS", "LAST")
				return e
			})
		})
	}
	if p.key == "(" && (p.kind(p.pastBracket(0)) == tokenEnd || endsKeys[p.peek(p.pastBracket(0))]) {
		p.advance()
		parse()
		p.expect(")")
	} else {
		parse()
	}
	return []Setting{{Name: Name{pos, "primary_index"}, Value: &Constant{Pos: pos, Value: value.NewString(keys.Text)}}}
}

var endsKeys = wordSet("; WITH AS")

// CutClusterBy cuts a transformation at the CLUSTER BY that may end it.
func CutClusterBy(sql string) (query, keys string) {
	last := -1 // Where the token before starts, if it is CLUSTER.
	for kind, start, end := next(sql, 0); kind != tokenEnd && end > start; kind, start, end = next(sql, end) {
		if last >= 0 && kind == tokenWord && strings.EqualFold(sql[start:end], "BY") && !strings.HasSuffix(sql[:last], ".") {
			return sql[:last], strings.Trim(sql[end:], "; \t\r\n")
		}
		if last = -1; kind == tokenWord && strings.EqualFold(sql[start:end], "CLUSTER") {
			last = start
		}
	}
	return sql, ""
}
