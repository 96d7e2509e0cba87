package syntax

import (
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

type token struct {
	kind       tokenKind
	start, end Pos
	link       int32 // For an opening bracket, the index of its mate or of the end; for a literal, its number.
}

// parser reports an error by panicking with a *fault.Error, which Parse recovers.
type parser struct {
	sql, upper string // upper has the same offsets, with ASCII letters in upper case.
	tokens     []token
	i          int
	key        string // The current token if it is a word, in upper case, or a symbol; else empty.

	depth  int // Calls of enter not yet left.
	height int // The tallest subtree finished since the last enter.

	params    []Name
	paramAt   map[string]int
	anonymous int // The ? parameters so far.
}

// Parse parses one statement, which may end in semicolons. The tree borrows sql. Errors are [*fault.Error].
func Parse(sql string) (Script, error) { return parse(sql, (*parser).command) }

func parse(sql string, rule func(*parser) Statement) (script Script, err error) {
	if err := checkText(sql); err != nil {
		return Script{}, err
	}
	defer func() {
		if r := recover(); r != nil {
			failure, ok := r.(*fault.Error)
			if !ok {
				panic(r)
			}
			err = failure
		}
	}()
	p := &parser{sql: sql, upper: upperASCII(sql)}
	p.tokenize()
	statement := rule(p)
	ended := false
	for p.accept(";") {
		ended = true
	}
	if p.kind(0) != tokenEnd {
		if ended {
			p.fail(p.pos(), "expected one statement, found a second")
		}
		p.expected("the end of the query")
	}
	return Script{Statement: statement, Params: p.params}, nil
}

func upperASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if c-'a' < 26 {
			b[i] = c - 0x20
		}
	}
	return value.Borrow(b)
}

func (p *parser) tokenize() {
	p.tokens = make([]token, 0, min(len(p.sql)/3+2, 1024))
	var open []int
	var literals int32
	for kind, start, end := tokenWord, 0, 0; kind != tokenEnd; {
		kind, start, end = next(p.sql, end)
		t := token{kind: kind, start: Pos(start), end: Pos(end)}
		switch c := at(p.sql, start); {
		case kind == tokenIllegal || kind == tokenOpen:
			panic(badToken(p.sql, kind, start, end))
		case kind >= tokenNumber:
			t.link = literals
			literals++
		case c == '(':
			if open = append(open, len(p.tokens)); len(open) > MaxDepth {
				p.tooDeep(t.start)
			}
		case c == ')' && len(open) > 0:
			p.tokens[open[len(open)-1]].link = int32(len(p.tokens))
			open = open[:len(open)-1]
		}
		p.tokens = append(p.tokens, t)
	}
	for _, i := range open {
		p.tokens[i].link = int32(len(p.tokens) - 1)
	}
	p.key = p.peek(0)
}

// token returns the token n after the current one.
func (p *parser) token(n int) token    { return p.tokens[min(p.i+n, len(p.tokens)-1)] }
func (p *parser) kind(n int) tokenKind { return p.token(n).kind }
func (p *parser) pos() Pos             { return p.tokens[p.i].start }

// peek returns the key of the token n after the current one.
func (p *parser) peek(n int) string {
	if t := p.token(n); t.kind == tokenWord || t.kind == tokenSymbol {
		return p.upper[t.start:t.end]
	}
	return ""
}

// pastBracket returns how far ahead the token is that follows the mate of the bracket n ahead.
func (p *parser) pastBracket(n int) int { return int(p.token(n).link) + 1 - p.i }

// advance steps over the current token and returns its key.
func (p *parser) advance() string {
	key := p.key
	p.i = min(p.i+1, len(p.tokens)-1)
	p.key = p.peek(0)
	return key
}

// accept steps over the given keys if they all come next.
func (p *parser) accept(first string, more ...string) bool {
	if p.key != first {
		return false
	}
	for i, key := range more {
		if p.peek(i+1) != key {
			return false
		}
	}
	p.i += len(more)
	p.advance()
	return true
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		p.oneOf(key)
	}
}

// oneOf steps over one of keys and returns it.
func (p *parser) oneOf(keys ...string) string {
	if !slices.Contains(keys, p.key) {
		var names []string
		for _, key := range keys {
			if !isLetter(key[0]) {
				key = `"` + key + `"`
			}
			names = append(names, key)
		}
		if last := len(names) - 1; last > 0 {
			names = append(names[:last-1], names[last-1]+" or "+names[last])
		}
		p.expected(strings.Join(names, ", "))
	}
	return p.advance()
}

func (p *parser) fail(pos Pos, format string, args ...any) {
	panic(malformedAt(p.sql, pos, format, args...))
}

func (p *parser) expected(what string) {
	t := p.token(0)
	switch text := p.sql[t.start:t.end]; t.kind {
	case tokenEnd:
		p.fail(t.start, "expected %s, found the end of the query", what)
	case tokenWord, tokenSymbol:
		p.fail(t.start, "expected %s, found %.40q", what, text)
	default:
		p.fail(t.start, "expected %s, found %.40s", what, text)
	}
}

func (p *parser) tooDeep(pos Pos) {
	p.fail(pos, "the query is nested more than %d levels deep", MaxDepth)
}

// enter starts a subtree. Pass its result to leave.
func (p *parser) enter() (siblings int) {
	if p.depth++; p.depth > MaxDepth {
		p.tooDeep(p.pos())
	}
	siblings, p.height = p.height, 0
	return siblings
}

func (p *parser) leave(siblings int) {
	p.depth--
	p.height = max(p.height, siblings)
}

// grow notes a node above everything parsed since enter.
func (p *parser) grow() {
	if p.height++; p.height > MaxHeight {
		p.fail(p.pos(), "more than %d operators are chained together", MaxHeight)
	}
}

// list parses items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// listUntil parses any number of items, a trailing comma if there is one, and the closing bracket.
func listUntil[T any](p *parser, closer string, item func() T) []T {
	var items []T
	for !p.accept(closer) {
		items = append(items, item())
		if p.key != closer {
			p.oneOf(",", closer)
		}
	}
	return items
}

// bracketed parses one or more items in round brackets.
func bracketed[T any](p *parser, item func() T) []T {
	p.expect("(")
	first := item()
	if p.oneOf(",", ")") == ")" {
		return []T{first}
	}
	return append([]T{first}, listUntil(p, ")", item)...)
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

var (
	// reserved words are names only after a dot or AS, or in quotes.
	reserved = wordSet(`AND AS BETWEEN CASE DISTINCT ELSE EXCEPT FALSE FROM HAVING IN INTERSECT IS JOIN LIKE NOT NULL ON
		OR SELECT THEN TRUE UNDEFINED UNION WHEN WHERE WITH`)
	// connectives may be fields, but need AS to be aliases.
	connectives = wordSet(`CROSS END FETCH FULL GROUP ILIKE INNER INTO LEFT LIMIT NATURAL OFFSET ORDER QUALIFY RETURNING RIGHT
		TABLESAMPLE USING WINDOW`)
)

// Keywords returns the words that cannot be names everywhere, and for each whether it is reserved or only needs AS.
func Keywords() map[string]bool {
	all := maps.Clone(reserved)
	for word := range connectives {
		all[word] = false
	}
	return all
}

func (p *parser) isName(n int) bool { return p.kind(n) == tokenWord || p.kind(n) == tokenQuoted }

// anyName parses a name where even a reserved word is one.
func (p *parser) anyName() Name {
	if !p.isName(0) {
		p.expected("a name")
	}
	t := p.token(0)
	p.advance()
	text := p.sql[t.start:t.end]
	if t.kind == tokenQuoted {
		text = unquote(text)
	}
	return Name{t.start, text}
}

// startsName reports whether a name that is not reserved comes next.
func (p *parser) startsName() bool {
	return p.isName(0) && !reserved[p.key] && (p.peek(1) != "BY" || p.key != "ORDER" && p.key != "GROUP")
}

func (p *parser) name(what string) Name {
	if !p.startsName() {
		if reserved[p.key] && slices.Contains([]string{",", ".", "=", "FROM"}, p.peek(1)) {
			p.fail(p.pos(), "expected %s; %s is a reserved word, and needs double quotes to be a name", what, p.key)
		}
		p.expected(what)
	}
	return p.anyName()
}

// aliasName parses [AS] name if it is there.
func (p *parser) aliasName() Name {
	switch {
	case p.accept("AS"):
		if p.key == "FROM" && p.peek(1) != "FROM" && p.isName(1) {
			p.expected("a name")
		}
		return p.anyName()
	case !p.startsName(), connectives[p.key], p.key == "HINT" && p.peek(1) == "(", p.key == "PARTITION" && p.peek(1) == "BY",
		(p.key == "SEMI" || p.key == "ANTI") && p.peek(1) == "JOIN":
		return Name{}
	}
	return p.anyName()
}

// options parses keyword(name [= value], ...) as often as it is there.
func (p *parser) options(keyword string) []Option {
	var all []Option
	for p.accept(keyword, "(") {
		all = append(all, listUntil(p, ")", func() Option {
			o := Option{Name: p.anyName()}
			if p.accept("=") {
				o.Value = p.expr()
			}
			return o
		})...)
	}
	return all
}
