package text

import (
	"iter"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
)

// mostTrigrams bounds those that one pattern is looked up by. Any subset of them gives enough candidates.
const mostTrigrams = 256

func init() {
	like := func(t *trigramQuery, pattern, escape string) *text.Node {
		if utf8.RuneCountInString(escape) > 1 {
			return nil
		}
		var all []*text.Node
		for _, piece := range function.LikePieces(pattern, escape) {
			all = append(all, t.literal(piece))
		}
		return allOf(all)
	}
	regexp := func(t *trigramQuery, pattern, flags string) *text.Node {
		re, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil || strings.Trim(flags, "ins") != "" {
			return nil
		}
		return t.regexp(re)
	}
	registerPattern("like", `\`, like)
	registerPattern("ilike", `\`, like)
	registerPattern("regexp_like", "", regexp)
	registerPattern("~*", "", regexp)
}

// registerPattern lets trigrams serve a function of a text, a pattern and a third argument that has a default. needs
// returns what every match has, or nil.
func registerPattern(name, third string, needs func(t *trigramQuery, pattern, third string) *text.Node) {
	index.RegisterSearch(name, func(c *index.Call) (index.Search, error) {
		args := append(slices.Clip(c.Args), value.NewString(third))
		if c.Arg != 0 || c.Compare != "" || args[1].Kind() != value.String || args[2].Kind() != value.String {
			return nil, nil
		}
		t := new(trigramQuery)
		if t.Root = needs(t, args[1].Text(), args[2].Text()); t.Root == nil {
			return nil, nil
		}
		return &match{Call: c, query: &t.Query, trigrams: true}, nil
	})
}

// appendFolded gives one spelling to all the characters that ILIKE or a regular expression may take for the same.
func appendFolded(dst []byte, s string) []byte {
	for _, r := range s {
		if r >= utf8.RuneSelf {
			r = unicode.ToLower(r)
			for other, start := unicode.SimpleFold(r), r; other != start; other = unicode.SimpleFold(other) {
				r = min(r, other)
			}
		} else if 'a' <= r && r <= 'z' {
			r -= 'a' - 'A'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// eachTrigram yields each run of three bytes.
func eachTrigram(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 3; i <= len(s) && yield(s[i-3:i]); {
			i++
		}
	}
}

// trigramQuery is a query being made from a pattern. A nil node stands for any text.
type trigramQuery struct{ text.Query }

func allOf(nodes []*text.Node) *text.Node {
	if nodes = slices.DeleteFunc(nodes, func(n *text.Node) bool { return n == nil }); len(nodes) == 0 {
		return nil
	}
	return &text.Node{Op: text.And, Args: nodes}
}

func (t *trigramQuery) literal(s string) *text.Node {
	var all []*text.Node
	for gram := range eachTrigram(string(appendFolded(nil, s))) {
		if len(t.Words) < mostTrigrams {
			all, t.Words = append(all, &text.Node{Op: text.Phrase, Words: []int{len(t.Words)}}), append(t.Words, text.Word{Text: gram})
		}
	}
	return allOf(all)
}

func (t *trigramQuery) regexp(re *syntax.Regexp) *text.Node {
	switch {
	case re.Op == syntax.OpLiteral:
		return t.literal(string(re.Rune))
	case re.Op == syntax.OpStar, re.Op == syntax.OpQuest, re.Op == syntax.OpRepeat && re.Min == 0:
		return nil
	}
	var parts []*text.Node
	for _, sub := range re.Sub {
		parts = append(parts, t.regexp(sub))
	}
	if re.Op != syntax.OpAlternate {
		return allOf(parts)
	} else if slices.Contains(parts, nil) {
		return nil
	}
	return &text.Node{Op: text.Or, Args: parts}
}
