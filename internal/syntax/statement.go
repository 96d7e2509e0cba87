package syntax

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Command is embedded in every statement that is not a query. A family of them is one file, which declares their
// types and calls define for each.
type Command struct {
	Pos
	Words string // The leading keywords that chose its parser, such as "CREATE TABLE".
}

func (Command) statement() {}

// Tag returns the leading keywords.
func (c Command) Tag() string { return c.Words }

// Form is one way for a command to start.
type Form struct {
	Words string
	Type  reflect.Type // Of the statement that it parses to.

	keys  []string
	parse func(*parser, Command) Statement
}

// forms holds each form under its first word, the longest first.
var forms = map[string][]Form{}

// define adds a command, under each run of leading keywords. parse starts after them, and the longest run wins.
func define[T Statement](parse func(p *parser, c Command) T, spellings ...string) {
	for _, words := range spellings {
		f := Form{Words: words, Type: reflect.TypeFor[T](), keys: strings.Fields(words)}
		f.parse = func(p *parser, c Command) Statement { return parse(p, c) }
		family := forms[f.keys[0]]
		if slices.ContainsFunc(family, func(g Form) bool { return g.Words == words }) {
			panic("syntax: two statements start with " + words)
		}
		family = append(family, f)
		slices.SortFunc(family, func(a, b Form) int { return cmp.Or(len(b.keys)-len(a.keys), cmp.Compare(a.Words, b.Words)) })
		forms[f.keys[0]] = family
	}
}

// Forms lists the forms of every command, in order of their words.
func Forms() []Form {
	var all []Form
	for _, family := range forms {
		all = append(all, family...)
	}
	slices.SortFunc(all, func(a, b Form) int { return cmp.Compare(a.Words, b.Words) })
	return all
}

// IsCommand reports whether sql starts with the first word of some command. It reads one token and allocates nothing.
func IsCommand(sql string) bool {
	var upper [16]byte
	kind, start, end := next(sql, 0)
	if kind != tokenWord || end-start > len(upper) {
		return false
	}
	for i, c := range []byte(sql[start:end]) {
		upper[i] = c &^ 0x20
	}
	word := upper[:end-start]
	return string(word) != "SELECT" && forms[string(word)] != nil
}

// command parses a command if one comes next, and else a query of some sort.
func (p *parser) command() Statement {
	family, pos := forms[p.key], p.pos()
	if family == nil || p.key == "SHOW" && p.peek(1) == "COLUMNS" {
		return p.statement()
	}
	furthest, choices := 0, []string(nil)
	for _, f := range family {
		n := 1
		for n < len(f.keys) && p.peek(n) == f.keys[n] {
			n++
		}
		if n == len(f.keys) {
			p.expect(f.keys...)
			return f.parse(p, Command{pos, f.Words})
		}
		if n > furthest {
			furthest, choices = n, nil
		}
		if n == furthest {
			choices = append(choices, f.keys[n])
		}
	}
	for range furthest {
		p.advance()
	}
	slices.Sort(choices)
	p.oneOf(slices.Compact(choices)...)
	panic("unreachable")
}

// Setting is one name = value of a statement's WITH or SET clause. Value is nil when the name stands alone.
type Setting = Option

// settings parses name = value pairs with commas between them, in brackets or not.
func (p *parser) settings() []Setting {
	setting := func() Setting {
		s := Setting{Name: p.anyName()}
		if p.accept("=") {
			s.Value = p.expr()
		}
		return s
	}
	if p.key == "(" {
		return bracketed(p, setting)
	}
	return list(p, setting)
}

// Source is a part of a statement that is kept as text, to be parsed again when it is used.
type Source struct {
	Pos
	Text string
}

// source runs parse and returns the text that it stepped over, which may hold no parameter.
func source[T any](p *parser, parse func() T) (T, Source) {
	first, start := p.i, p.pos()
	parsed := parse()
	if len(p.params) > 0 && p.params[len(p.params)-1].Pos >= start {
		p.fail(p.params[len(p.params)-1].Pos, "a parameter cannot be used here, because this text is stored")
	}
	return parsed, Source{start, p.sql[start:p.tokens[max(first, p.i-1)].end]}
}

// Statements cuts a whole script into its statements. The last needs no semicolon.
func Statements(script string) []string {
	statements, last := Split(script)
	if last != "" {
		return append(statements, last)
	}
	return statements
}
