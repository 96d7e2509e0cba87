package syntax

import "github.com/basalt-db/basalt/internal/value"

// fusionArguments parses those of RANK_FUSION: key [DESC|ASC] [weight], .... Each becomes a call on its weight, over a
// window that is ordered by its key.
func (p *parser) fusionArguments(c *Call) {
	c.Args = list(p, func() Expr {
		pos := p.pos()
		key := Order{Expr: p.expr()}
		key.Desc = p.accept("DESC") || !p.accept("ASC")
		var weight Expr = &Constant{pos, value.NewInt(1)}
		if p.key != "," && p.key != ")" {
			weight = p.expr()
		}
		return &Call{Pos: pos, Name: "RANK", Args: []Expr{weight}, Over: &Window{Pos: pos, OrderBy: []Order{key}}}
	})
}
