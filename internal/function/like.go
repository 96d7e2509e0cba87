package function

import (
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const defaultEscape = `\`

func init() {
	const f family = "Patterns"
	f.scalar("like", "s [NOT] LIKE pattern [ESCAPE c]",
		"Whether all of s matches: `%` is any text, `_` any character, and a backslash escapes. Null unless both are strings.",
		"'basalt' LIKE 'b_s%'", "true", like(false)).infallible()
	f.scalar("ilike", "s [NOT] ILIKE pattern [ESCAPE c]", "LIKE, ignoring case.", "'Basalt' ILIKE '%SALT'", "true", like(true)).infallible()
}

// LikePrefix returns the literal text with which all matches of a pattern start, given the default escape. exact says
// that the pattern has no wildcard, and rest that only a final % follows the prefix.
func LikePrefix(pattern string) (prefix string, exact, rest bool) {
	p := compileLike(pattern, defaultEscape, false)
	plain := len(p[0].pieces) == 1
	return p[0].pieces[0], plain && len(p) == 1, plain && len(p) == 2 && p[1].chars == 0
}

// likePattern is the runs between % signs. Each has a fixed number of characters, so the leftmost match of each is
// always best, and nothing is tried twice.
type likePattern []likeRun

// likeRun is literal pieces with one _ between each and the next.
type likeRun struct {
	pieces []string
	chars  int
}

// compileLike reads a pattern. An escape at its very end stands for itself.
func compileLike(pattern, escape string, fold bool) likePattern {
	var (
		p     likePattern
		run   likeRun
		piece []byte
	)
	endPiece := func() { run.pieces, piece = append(run.pieces, string(piece)), piece[:0] }
	for pattern != "" {
		escaped := escape != "" && len(pattern) > len(escape) && strings.HasPrefix(pattern, escape)
		if escaped {
			pattern = pattern[len(escape):]
		}
		_, size := utf8.DecodeRuneInString(pattern)
		char := pattern[:size]
		pattern = pattern[size:]
		switch {
		case char == "%" && !escaped:
			if len(p) == 0 || run.chars > 0 {
				endPiece()
				p, run = append(p, run), likeRun{}
			}
			continue
		case char == "_" && !escaped:
			endPiece()
		case fold:
			piece, _ = lowerCase.append(piece, char)
		default:
			piece = append(piece, char...)
		}
		run.chars++
	}
	endPiece()
	return append(p, run)
}

// cut matches the run at the start of s and returns what follows.
func (r *likeRun) cut(s string) (rest string, ok bool) {
	for i, piece := range r.pieces {
		if i > 0 {
			if s == "" {
				return "", false
			}
			_, size := utf8.DecodeRuneInString(s)
			s = s[size:]
		}
		if s, ok = strings.CutPrefix(s, piece); !ok {
			return "", false
		}
	}
	return s, true
}

// find returns what follows the run's first match in s.
func (r *likeRun) find(s string) (rest string, ok bool) {
	for len(s) >= r.chars {
		at := strings.Index(s, r.pieces[0])
		if at < 0 {
			break
		}
		if rest, ok = r.cut(s[at:]); ok {
			return rest, true
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
	return "", false
}

// ends reports whether s ends with the run.
func (r *likeRun) ends(s string) bool {
	if len(r.pieces) == 1 {
		return strings.HasSuffix(s, r.pieces[0])
	}
	start := len(s)
	for n := 0; n < r.chars && start > 0; n++ {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	_, ok := r.cut(s[start:])
	return ok
}

func (p likePattern) match(s string) bool {
	s, ok := p[0].cut(s)
	if len(p) == 1 {
		return ok && s == ""
	}
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].find(s)
	}
	return ok && p[len(p)-1].ends(s)
}

// needles returns the longest literal text in the middle of the pattern, if any, and whether holding it is enough to match.
func (p likePattern) needles() (needles []string, enough bool) {
	for i := 1; i < len(p)-1; i++ {
		for j, piece := range p[i].pieces {
			if piece != "" && (needles == nil || len(piece) > len(needles[0])) {
				needles = p[i].pieces[j : j+1]
			}
		}
	}
	return needles, len(p) == 3 && p[0].chars == 0 && p[2].chars == 0 && len(p[1].pieces) == 1
}

// matchTexts applies match to the rows of v. If there are needles, a row matches only if it holds one, which may be enough.
func matchTexts(out []truth, v *vector.Vector, needles []string, enough bool, match func(string) bool) {
	switch rows := columnOf(v, v.Texts); {
	case needles != nil && v.Packed && !v.Const:
		clear(out)
		for _, needle := range needles {
			matchPacked(out, v.Texts, value.Borrow(v.Heap), needle, enough, match)
		}
	case enough && len(needles) == 1:
		for i := range out {
			out[i] = truthOf(strings.Contains(rows.at(i), needles[0]))
		}
	default:
		for i := range out {
			out[i] = truthOf(match(rows.at(i)))
		}
	}
}

// matchPacked searches texts that lie back to back in heap all at once, and adds the rows that match to out.
func matchPacked(out []truth, texts []string, heap, needle string, enough bool, match func(string) bool) {
	for row, end := 0, 0; row < len(out); row++ {
		at := kernel.Index(heap[end:], needle)
		if at < 0 {
			return
		}
		at += end
		for end += len(texts[row]); end <= at; end += len(texts[row]) {
			if row++; row == len(out) {
				return
			}
		}
		// If the row's first hit runs past its end, so would any later one.
		out[row] = truthOf(out[row] != 0 || at+len(needle) <= end && (enough || match(texts[row])))
	}
}

// likeMemo is the last pattern that a call compiled.
type likeMemo struct {
	pattern, escape string
	compiled        likePattern
}

func (c *Call) likePattern(pattern, escape string, fold bool) (likePattern, error) {
	m, ok := c.memo.(*likeMemo)
	if !ok || m.pattern != pattern || m.escape != escape {
		if utf8.RuneCountInString(escape) > 1 {
			return nil, problem("the ESCAPE of LIKE must be one character")
		}
		m = &likeMemo{strings.Clone(pattern), strings.Clone(escape), compileLike(pattern, escape, fold)}
		c.memo = m
	}
	return m.compiled, nil
}

func like(fold bool) overload {
	return loop(func(c *Call) error {
		v := c.Args[0]
		if v.Kind != value.String || c.Args[1].Kind != value.String {
			return c.allNull()
		}
		lowers := fold // Each row as it comes.
		if fold && v.Packed && !v.Const {
			v, lowers = &c.temp().vector, false
			if err := lowerCase.changeAll(c, v, c.Args[0]); err != nil {
				return err
			}
		}
		rows, patterns, escapes := columnOf(v, v.Texts), arg[string](c, 1), arg[string](c, 2)
		if !lowers && c.Args[1].Const && c.Args[2].Const {
			p, err := c.likePattern(patterns.at(0), escapes.at(0), fold)
			if err == nil {
				needles, enough := p.needles()
				matchTexts(results[truth](c), v, needles, enough, p.match)
			}
			return err
		}
		return eachRow(c, func(i int) (truth, error) {
			p, err := c.likePattern(patterns.at(i), escapes.at(i), fold)
			s := rows.at(i)
			if lowers {
				c.buf, _ = lowerCase.append(c.buffer(), s)
				s = value.Borrow(c.buf)
			}
			return truthOf(err == nil && p.match(s)), err
		})
	}, anyParam, anyParam, paramFor(value.String)).or(value.NewString(defaultEscape))
}
