// Package pattern matches regular expressions as package regexp does, but several times faster on short texts, and
// without allocating.
//
// It backtracks through regexp's own program. It looks a byte ahead before each choice, takes a run of one class in one
// loop, and keeps no record of what it has tried. That can cost exponential time, so a text has a budget of steps in
// proportion to its length, after which regexp takes over.
package pattern

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxProgram = 256 // Instructions, each of which gets a table.
	maxNeedles = 6
)

// Regexp is a compiled expression with its working memory. One goroutine uses it. Texts must be UTF-8.
type Regexp struct {
	// Needles, if there are any, are texts of which every match holds one, and which are far quicker to look for. Literal
	// says that holding one is enough.
	Needles []string
	Literal bool

	standard *regexp.Regexp
	machine  machine // With no program if that is too large.
	found    []int
}

// Compile reads an expression in regexp's syntax.
func Compile(expression string) (*Regexp, error) {
	standard, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	r := &Regexp{standard: standard}
	r.Needles, r.Literal = needlesOf(tree)
	program, err := syntax.Compile(tree.Simplify())
	if err == nil && len(program.Inst) <= maxProgram {
		r.machine = newMachine(program, r.Groups())
	}
	return r, err
}

func needlesOf(re *syntax.Regexp) (needles []string, enough bool) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 && !slices.ContainsFunc(re.Rune, func(r rune) bool { return !utf8.ValidRune(r) }) {
			return []string{string(re.Rune)}, true
		}
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other, _ := needlesOf(sub); shortest(other) > shortest(needles) {
				needles = other
			}
		}
	case syntax.OpAlternate:
		enough = true
		for _, sub := range re.Sub {
			more, whole := needlesOf(sub)
			if needles, enough = append(needles, more...), enough && whole; more == nil || len(needles) > maxNeedles {
				return nil, false
			}
		}
	}
	return needles, enough
}

func shortest(texts []string) (size int) {
	for i, text := range texts {
		if i == 0 || len(text) < size {
			size = len(text)
		}
	}
	return size
}

func (r *Regexp) mayMatch(s string) bool {
	return r.Needles == nil || slices.ContainsFunc(r.Needles, func(needle string) bool { return strings.Contains(s, needle) })
}

// Groups counts the groups, with the whole match as the first.
func (r *Regexp) Groups() int { return r.standard.NumSubexp() + 1 }

// Matches reports whether s holds a match.
func (r *Regexp) Matches(s string) bool {
	if held := r.mayMatch(s); !held || r.Literal {
		return held
	}
	r.machine.begin(s)
	if result := r.machine.search(0); result != exhausted {
		return result == matched
	}
	return r.standard.MatchString(s)
}

// Find returns the start and end of each group of each of the first matches, of which it looks for at most limit. A
// group that took no part has -1 for both. The result is valid until the next call.
func (r *Regexp) Find(s string, limit int) []int {
	if !r.mayMatch(s) {
		return nil
	}
	m := &r.machine
	m.begin(s)
	r.found = r.found[:0]
	for at, count, lastEnd := 0, 0, -1; count < limit && at <= len(s); {
		switch m.search(at) {
		case failed:
			return r.found
		case exhausted:
			return slices.Concat(r.standard.FindAllStringSubmatchIndex(s, limit)...)
		}
		end := m.bounds[1]
		if end != lastEnd { // An empty match may not touch the one before.
			r.found, count = append(r.found, m.bounds...), count+1
		}
		if end == at {
			at++ // No match starts inside a character.
		} else {
			at = end
		}
		lastEnd = end
	}
	return r.found
}
