package text

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Limits on a query.
const (
	maxQuery    = 16 << 10 // Bytes.
	maxWords    = 1024
	maxPatterns = 64 // Prefixes and fuzzy words, each of which is tried on every token.
	maxDepth    = 32
	maxSlop     = 100
	maxEdits    = 2
	maxFuzzy    = 64 // Characters.
	maxWeight   = 1000
)

// Query is a parsed and analysed query. It is immutable.
type Query struct {
	Options
	Root  *Node
	Words []Word // All different.

	exact    map[string]int // The words that are no patterns,
	patterns []int          // and the others.
	starts   [256]uint8     // For each first byte, a bit for each length, modulo 8, of an exact word.
}

// Op is the operation of a [Node].
type Op uint8

// The operations. An Or of nothing matches nothing.
const (
	Or Op = iota
	And
	Not
	Phrase // Of one word or more.
)

// Node is a condition on a text.
type Node struct {
	Op    Op
	Args  []*Node
	Words []int // Of a phrase, as indexes into [Query.Words].
	Slop  int   // How many other tokens it may have among its words.
}

// Parse reads a query. It is words, "phrases", prefixes* and fuzzy~ words, combined by AND, OR, NOT, - and brackets.
func Parse(query string, o Options) (*Query, error) {
	if len(query) > maxQuery {
		return nil, fault.New(fault.TooLarge, "a text query may have at most %d bytes", maxQuery)
	}
	unstemmed := o.Analysis
	unstemmed.Language = ""
	p := &parser{Query: &Query{Options: o}, rest: query, whole: query, analyzer: NewAnalyzer(o.Analysis), unstemmed: unstemmed}
	root := p.any()
	if p.skipSpace(); p.rest != "" {
		p.fail("a bracket is closed that was not opened")
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.finish(root), nil
}

// Terms returns the query for any of some tokens, which are taken as they are.
func Terms(terms []value.Value, o Options) (*Query, error) {
	o.Tokens = true
	p := &parser{Query: &Query{Options: o}}
	var args []*Node
	for _, t := range terms {
		if t.Kind() == value.String {
			args = append(args, &Node{Op: Phrase, Words: []int{p.word(Word{Text: t.Text()})}})
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.finish(join(Or, args)), nil
}

// parser keeps its first error, and then reads nothing more. A part of the query that has no token is a nil node.
type parser struct {
	*Query
	whole, rest string
	analyzer    *Analyzer
	unstemmed   Analysis
	depth       int
	count       int // Of words, repeats included.
	weights     map[*Node]float64
	err         error
}

func (p *parser) fail(problem string) {
	if p.err == nil {
		at := utf8.RuneCountInString(p.whole[:len(p.whole)-len(p.rest)])
		p.err = fault.New(fault.Query, "the text query is wrong after %d characters: %s", at, problem)
	}
	p.rest = ""
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func endsWord(r rune) bool { return unicode.IsSpace(r) || r == '(' || r == ')' || r == '"' }

// next returns the word that comes next, without taking it.
func (p *parser) next() string {
	p.skipSpace()
	if end := strings.IndexFunc(p.rest, endsWord); end >= 0 {
		return p.rest[:end]
	}
	return p.rest
}

// accept takes an operator, which must have something after it.
func (p *parser) accept(operator string) bool {
	if p.next() != operator {
		return false
	}
	if p.rest = p.rest[len(operator):]; p.ended() || p.next() == "AND" || p.next() == "OR" {
		p.fail(operator + " needs a word after it")
	}
	return true
}

func (p *parser) ended() bool {
	p.skipSpace()
	return p.rest == "" || p.rest[0] == ')'
}

func join(op Op, args []*Node) *Node {
	switch args = slices.DeleteFunc(args, func(n *Node) bool { return n == nil }); len(args) {
	case 0:
		return nil
	case 1:
		return args[0]
	}
	return &Node{Op: op, Args: args}
}

// any parses the operands of OR. Where OR is implied, a negated operand excludes, as it does in a search box.
func (p *parser) any() *Node {
	var args, excluded []*Node
	for !p.ended() {
		written := args != nil && p.accept("OR")
		if n := p.all(); n != nil && n.Op == Not && p.MatchAny && !written && p.next() != "OR" {
			excluded = append(excluded, n)
		} else {
			args = append(args, n)
		}
	}
	return join(And, append(excluded, join(Or, args)))
}

func (p *parser) all() *Node {
	args := []*Node{p.operand()}
	for p.accept("AND") || !p.MatchAny && !p.ended() && p.next() != "OR" {
		args = append(args, p.operand())
	}
	return join(And, args)
}

func (p *parser) operand() (n *Node) {
	if p.depth++; p.depth > maxDepth {
		p.fail("it is nested more than " + strconv.Itoa(maxDepth) + " levels deep")
	}
	defer func() { p.depth-- }()
	word := p.next()
	switch {
	case p.rest == "":
		return nil
	case word == "AND" || word == "OR":
		p.fail(word + " needs a word before it")
		return nil
	case p.accept("NOT"), p.negation():
		if n = p.operand(); n == nil {
			return nil
		}
		return &Node{Op: Not, Args: []*Node{n}}
	case p.rest[0] == '(':
		p.rest = p.rest[1:]
		if n = p.any(); p.rest == "" {
			p.fail("a bracket is not closed")
		}
		p.rest = strings.TrimPrefix(p.rest, ")")
	case p.rest[0] == '"':
		phrase, rest, closed := strings.Cut(p.rest[1:], `"`)
		if !closed {
			p.fail("a quotation mark is not closed")
			return nil
		}
		p.rest = rest
		n = p.phrase(phrase)
	default:
		if end := strings.IndexAny(word, "*~^"); end >= 0 {
			word = word[:end]
		}
		if word == "" {
			p.fail(p.rest[:1] + " needs a word before it")
			return nil
		}
		p.rest = p.rest[len(word):]
		n = p.single(word)
	}
	if weight, ok := p.suffix("^", -1); ok && (weight <= 0 || weight > maxWeight) {
		p.fail("^ needs a number above 0, and at most " + strconv.Itoa(maxWeight))
	} else if ok && n != nil {
		if p.weights == nil {
			p.weights = map[*Node]float64{}
		}
		n = &Node{Op: And, Args: []*Node{n}}
		p.weights[n] = weight
	}
	return n
}

// negation takes a minus that is joined to what follows it.
func (p *parser) negation() bool {
	r, _ := utf8.DecodeRuneInString(strings.TrimPrefix(p.rest, "-"))
	if !strings.HasPrefix(p.rest, "-") || r != '(' && r != '"' && !unicode.IsLetter(r) && !unicode.IsNumber(r) {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// suffix takes a sign and the number after it, if there is one.
func (p *parser) suffix(sign string, otherwise float64) (number float64, ok bool) {
	if p.rest, ok = strings.CutPrefix(p.rest, sign); !ok {
		return 0, false
	}
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789."))]
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return otherwise, true
	}
	p.rest = p.rest[len(digits):]
	return number, true
}

func tokens(a *Analyzer, s string) (all []Word) {
	a.Each(value.NewString(s), func(t Token) { all = append(all, Word{Text: strings.Clone(t.Text)}) })
	return all
}

// prefix takes a star, and makes the last of the words of s a prefix. A part of a word has no stem.
func (p *parser) prefix(s string, words []Word) (ok bool) {
	if p.rest, ok = strings.CutPrefix(p.rest, "*"); ok && words != nil {
		words[len(words)-1] = Word{Text: tokens(NewAnalyzer(p.unstemmed), s)[len(words)-1].Text, Prefix: true}
	}
	return ok
}

func (p *parser) phrase(s string) *Node {
	words := tokens(p.analyzer, s)
	p.prefix(s, words)
	slop, _ := p.suffix("~", -1)
	if slop < 0 || slop > maxSlop || slop != float64(int(slop)) {
		p.fail("~ after a phrase needs a whole number up to " + strconv.Itoa(maxSlop))
	}
	return p.sequence(words, int(slop))
}

// single parses what is written as one word. If it has several tokens, like wi-fi, they are a phrase.
func (p *parser) single(s string) *Node {
	words := tokens(p.analyzer, s)
	if p.prefix(s, words) {
		if r, _ := utf8.DecodeRuneInString(p.rest); unicode.IsLetter(r) || unicode.IsNumber(r) {
			p.fail("* can only end a word")
		}
	} else if edits, ok := p.suffix("~", -1); edits > maxEdits || edits != float64(int(edits)) {
		p.fail("~ after a word allows at most " + strconv.Itoa(maxEdits) + " edits")
	} else if ok {
		for i := range words {
			length := utf8.RuneCountInString(words[i].Text)
			if words[i].Edits = int(edits); edits < 0 {
				words[i].Edits = min(length/3, maxEdits)
			}
			if length > maxFuzzy {
				p.fail("a fuzzy word may have at most " + strconv.Itoa(maxFuzzy) + " characters")
			}
		}
	}
	return p.sequence(words, 0)
}

func (p *parser) sequence(words []Word, slop int) *Node {
	if words == nil {
		return nil
	}
	n := &Node{Op: Phrase, Slop: slop}
	for _, w := range words {
		n.Words = append(n.Words, p.word(w))
	}
	return n
}

// word returns the index of a word, and adds it if it is new.
func (p *parser) word(w Word) int {
	if p.count++; p.count > maxWords {
		p.fail("it has more than " + strconv.Itoa(maxWords) + " words")
		return 0
	}
	if i := slices.IndexFunc(p.Words, w.Same); i >= 0 {
		return i
	}
	w.Text = strings.Clone(w.Text)
	if w.Edits > 0 {
		w.runes = []rune(w.Text)
	}
	i := len(p.Words)
	if p.Words = append(p.Words, w); !w.Exact() {
		if p.patterns = append(p.patterns, i); len(p.patterns) > maxPatterns {
			p.fail("it has more than " + strconv.Itoa(maxPatterns) + " prefixes and fuzzy words")
		}
		return i
	}
	if p.exact == nil {
		p.exact = map[string]int{}
	}
	p.exact[w.Text] = i
	p.starts[firstByte(w.Text)] |= 1 << (len(w.Text) % 8)
	return i
}

func firstByte(s string) byte {
	if s == "" {
		return 0
	}
	return s[0]
}

func (p *parser) finish(root *Node) *Query {
	if p.Root = root; root == nil {
		p.Root = &Node{Op: Or}
	}
	p.Root = p.weigh(p.Root, 1)
	return p.Query
}

// weigh gives each word the greatest weight that it has outside a NOT, and drops the nodes that only carried weights.
func (p *parser) weigh(n *Node, weight float64) *Node {
	if boost, ok := p.weights[n]; ok {
		return p.weigh(n.Args[0], min(weight*boost, maxWeight))
	} else if n.Op == Not {
		weight = 0
	}
	for i, arg := range n.Args {
		n.Args[i] = p.weigh(arg, weight)
	}
	for _, i := range n.Words {
		w := &p.Words[i]
		w.Weight, w.Placed = max(w.Weight, weight), w.Placed || len(n.Words) > 1
	}
	return n
}
