package pattern

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	stepsPerByte = 16
	maxChoices   = 1 << 14 // That wait to be tried.
)

type outcome uint8

const (
	failed outcome = iota
	matched
	exhausted
)

type machine struct {
	start    *instruction
	anchored bool // At the start of the text.

	text    string
	steps   int // That are left.
	bounds  []int
	choices []choice
}

// choice is a way on from each position from last down to first. With no instruction, it sets bounds[first] back to last.
type choice struct {
	in          *instruction
	first, last int
}

func newMachine(p *syntax.Prog, groups int) machine {
	return machine{start: &translate(p)[p.Start], anchored: p.StartCond()&syntax.EmptyBeginText != 0, bounds: make([]int, 2*groups)}
}

func (m *machine) begin(text string) { m.text, m.steps = text, stepsPerByte*(len(text)+16) }

func (in *instruction) mayStart(s string, at int) bool {
	if at < len(s) {
		return in.starts[s[at]]
	}
	return in.starts[atEnd]
}

// search looks for the first match from a position on, and leaves it in bounds.
func (m *machine) search(at int) outcome {
	if m.start == nil {
		return exhausted
	}
	for i := range m.bounds {
		m.bounds[i] = -1
	}
	s, starts := m.text, &m.start.starts
	if m.anchored {
		if at > 0 {
			return failed
		}
		return m.try(0)
	}
	for ; at <= len(s); at++ {
		for at < len(s) && !starts[s[at]] {
			at++
		}
		if result := m.try(at); result != failed {
			return result
		}
	}
	return failed
}

// try looks for a match that starts at a position. If it fails it leaves the groups' bounds as they were.
func (m *machine) try(at int) outcome {
	s, in := m.text, m.start
	m.bounds[0], m.choices = at, m.choices[:0]
	for {
		if m.steps--; m.steps < 0 || len(m.choices) > maxChoices {
			return exhausted
		}
		ok := in.mayStart(s, at)
		if ok {
			switch in.op {
			case opMatch:
				m.bounds[1] = at
				return matched
			case opText:
				ok, at = strings.HasPrefix(s[at:], in.text), at+len(in.text)
			case opChar:
				size := 1
				if s[at] >= utf8.RuneSelf {
					size, ok = in.wide(s[at:])
				}
				at += size
			case opRun:
				end := in.next.run(s, at)
				if m.steps -= end - at; end > at {
					m.choices = append(m.choices, choice{in.other, at, end - 1})
				}
				in, at = in.other, end
				continue
			case opChoice:
				if !in.next.mayStart(s, at) {
					in = in.other
					continue
				} else if in.other.mayStart(s, at) {
					m.choices = append(m.choices, choice{in.other, at, at})
				}
			case opCapture:
				slot := int(in.source.Arg)
				m.choices, m.bounds[slot] = append(m.choices, choice{nil, slot, m.bounds[slot]}), at
			case opAssert:
				ok = in.source.MatchEmptyWidth(byteAt(s, at-1), byteAt(s, at))
			}
		}
		if in = in.next; !ok {
			if in, at = m.backtrack(); in == nil {
				return failed
			}
		}
	}
}

// backtrack returns the latest choice that is left, if there is one.
func (m *machine) backtrack() (in *instruction, at int) {
	for top := len(m.choices) - 1; top >= 0; top-- {
		c := &m.choices[top]
		if c.in == nil {
			m.bounds[c.first] = c.last
			continue
		}
		for s, in, at := m.text, c.in, c.last; at >= c.first; at-- {
			if in.mayStart(s, at) {
				c.last, m.choices = at-1, m.choices[:top+1]
				return in, at
			}
		}
	}
	return nil, 0
}

// byteAt serves assertions in place of a character, since they tell only ASCII apart.
func byteAt(s string, at int) rune {
	if at < 0 || at >= len(s) {
		return -1
	}
	return rune(s[at])
}

// wide tests the first character of s, which is not ASCII.
func (in *instruction) wide(s string) (size int, ok bool) {
	r, size := utf8.DecodeRuneInString(s)
	return size, in.allWide || in.source.MatchRune(r)
}

// run returns the end of the characters of the class from a position on.
func (in *instruction) run(s string, at int) int {
	if in.text != "" {
		if n := strings.IndexByte(s[at:], in.text[0]); n >= 0 {
			return at + n
		}
		return len(s)
	}
	for at < len(s) && in.starts[s[at]] {
		if s[at] < utf8.RuneSelf {
			at++
		} else if size, ok := in.wide(s[at:]); ok {
			at += size
		} else {
			break
		}
	}
	return at
}
