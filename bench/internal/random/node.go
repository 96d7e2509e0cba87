// Package random generates seeded SQL queries on typed data with nulls, in Basalt's dialect and in
// DuckDB's, and shrinks those that fail.
//
// Every query has one right answer, and shrinking keeps that so: whatever depends on order is
// ordered by a unique key or by all its columns, and floats are multiples of a quarter, whose sums are exact.
package random

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// kind is a value's type, or what else a node may stand in for.
type kind int

const (
	fixed kind = iota // Nothing may replace it.
	integer
	float
	text
	boolean
	date
	query
	optional // It may be left out.
)

// Node is a piece of SQL. Nodes may be shared, and then shrink together.
type Node struct {
	Ordered bool // A query whose rows come in one order.
	kind    kind
	basalt  string // In both texts, @1 stands for the first part, and so on up to @9.
	duck    string
	parts   []*Node
}

// form makes a node. Its text may go on after " ## " with the equivalent for DuckDB.
func form(k kind, text string, parts ...*Node) *Node {
	basalt, duck, differs := strings.Cut(text, " ## ")
	if !differs {
		duck = basalt
	}
	return &Node{kind: k, basalt: basalt, duck: duck, parts: parts}
}

func word(k kind, format string, args ...any) *Node { return form(k, fmt.Sprintf(format, args...)) }

// list joins nodes with commas.
func list(nodes ...*Node) *Node {
	if len(nodes) == 1 {
		return form(fixed, "@1", nodes[0])
	}
	return form(fixed, "@1, @2", nodes[0], list(nodes[1:]...))
}

// SQL is the node's text for Basalt or for DuckDB.
func (n *Node) SQL(engine suite.Engine) string {
	template := n.basalt
	if engine == suite.DuckDB {
		template = n.duck
	}
	var pairs []string
	for i, part := range n.parts {
		pairs = append(pairs, "@"+strconv.Itoa(i+1), part.SQL(engine))
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

var simplest = map[kind]string{
	integer: "1", float: "0.5 ## 0.5::DOUBLE", text: "'a'", boolean: "TRUE", date: "DATE '2024-01-31'", optional: "",
}

// Shrink makes n as short as it can while fails reports true. It tries texts that are not valid,
// for which fails must report false.
func (n *Node) Shrink(fails func() bool) {
	for shrunk := true; shrunk; {
		shrunk = n.shrinkPart(func() int { return len(n.SQL(suite.Basalt)) }, fails)
	}
}

func (n *Node) shrinkPart(size func() int, fails func() bool) (shrunk bool) {
	var candidates []*Node
	if text, ok := simplest[n.kind]; ok {
		candidates = append(candidates, form(n.kind, text))
	}
	if n.kind != fixed && n.kind != optional {
		candidates = n.nearest(n.kind, candidates)
	}
	original, before := *n, size()
	for _, candidate := range candidates {
		if *n = *candidate; size() < before && fails() {
			shrunk = true
			break
		}
		*n = original
	}
	for _, part := range n.parts {
		shrunk = part.shrinkPart(size, fails) || shrunk
	}
	return shrunk
}

// nearest appends the outermost nodes of a kind below n.
func (n *Node) nearest(k kind, found []*Node) []*Node {
	for _, part := range n.parts {
		if part.kind == k {
			found = append(found, part)
		} else {
			found = part.nearest(k, found)
		}
	}
	return found
}
