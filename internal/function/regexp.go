package function

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

// maxPattern bounds a regular expression's bytes, since matching costs its size times the text's.
const maxPattern = 64 << 10

func init() {
	const f family = "Regular expressions"
	none, whole := value.NewString(""), value.NewInt(0)
	f.scalar("regexp_like", "(s, pattern[, flags]), s ~ pattern",
		"Whether the pattern, in RE2 syntax, matches anywhere. Flags: `i` ignores case, `n` makes ^ and $ match at lines, `s` lets a dot match a newline.",
		"REGEXP_LIKE('basalt', '^b.s')", "true", matches(compileRegexp, true), flagged(func(_ *Call, s string, m *matcher) (truth, error) {
			return truthOf(m.matches(s)), nil
		}))
	folding := func(pattern string) (*matcher, error) { return compileRegexp("(?i)" + pattern) }
	f.scalar("~*", "s ~* pattern", "Matches, ignoring case.", "'Basalt' ~* '^b'", "true", matches(folding, true))
	f.scalar("!~*", "s !~* pattern, s !~ pattern", "Does not match, ignoring case or not.", "'Basalt' !~* '^b'", "false", matches(folding, false))
	f.scalar("similar_to", "(s, pattern[, escape])", "Whether all of s matches a LIKE pattern that may also use `| * + ? {} () []`.",
		"SIMILAR_TO('abc', '%(b|d)_')", "true", fn3(similarTo).or(value.NewString(defaultEscape)))
	f.scalar("regexp_extract regexp_substr", "(s, pattern[, group])", "The first match, or one of its groups; null if there is none.",
		`REGEXP_EXTRACT('a12b', '(\d)(\d)', 2)`, `"2"`, grouped(extractFirst).or(whole))
	f.scalar("substring", "(s FROM pattern)", "The first group of the first match, or all of it if the pattern has no group.",
		`SUBSTRING('a12b', '\d+')`, `"12"`, flagged(func(c *Call, s string, m *matcher) (string, error) {
			return extractFirst(c, s, m, min(m.NumSubexp(), 1))
		}).or(none))
	f.scalar("regexp_extract_all", "(s, pattern[, group])", "Every match, or one group of each.", `REGEXP_EXTRACT_ALL('a1b22', '\d+')`, `["1","22"]`,
		grouped(func(c *Call, s string, m *matcher, group int) (array, error) {
			found, err := m.all(s)
			if err != nil {
				return array{}, err
			}
			list := c.elements()
			for _, match := range found {
				list = append(list, groupOf(s, match, group))
			}
			return c.array(list)
		}).or(whole))
	f.scalar("regexp_match", "(s, pattern[, flags])", "The groups of the first match, or all of it if the pattern has none; null if there is no match.",
		`REGEXP_MATCH('a=1', '(\w)=(\d)')`, `["a","1"]`, flagged(func(c *Call, s string, m *matcher) (array, error) {
			match, list := m.first(s), c.elements()
			if match == nil {
				return array{}, errNull
			}
			for group := min(m.NumSubexp(), 1); group <= m.NumSubexp(); group++ {
				list = append(list, groupOf(s, match, group))
			}
			return c.array(list)
		}).or(none))
	f.scalar("regexp_count", "(s, pattern)", "Counts the matches.", "REGEXP_COUNT('basalt', 'a.')", "2",
		flagged(func(_ *Call, s string, m *matcher) (int64, error) {
			found, err := m.all(s)
			return int64(len(found)), err
		}).or(none))
	f.scalar("regexp_instr", "(s, pattern)", "Where the first match starts, or 0.", "REGEXP_INSTR('basalt', 'l|s')", "3",
		flagged(func(_ *Call, s string, m *matcher) (int64, error) {
			if match := m.first(s); match != nil {
				return positionAt(s, match[0]), nil
			}
			return 0, nil
		}).or(none))
	f.scalar("regexp_replace", "(s, pattern[, with[, flags]])",
		`Replaces or removes every match; \1 to \9 are its groups, and \0 or \& all of it. With flags but no g, only the first.`,
		`REGEXP_REPLACE('a1b2', '(\d)', '<\1>')`, `"a<1>b<2>"`, fn4(regexpReplace).or(none, value.NewString("g")))
	f.scalar("regexp_split regexp_split_to_array", "(s, pattern[, flags])", "The parts between matches.", `REGEXP_SPLIT('a, b,c', ',\s*')`, `["a","b","c"]`,
		flagged(regexpSplit).or(none))
}

// matcher is a regular expression, and a text that every match holds, which is far quicker to look for.
type matcher struct {
	*regexp.Regexp
	needle  string
	literal bool // The needle is the whole pattern.
}

func compileRegexp(pattern string) (*matcher, error) {
	if len(pattern) > maxPattern {
		return nil, problemf("a regular expression may have at most %d bytes", maxPattern)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, problemf("%s is not a regular expression: %s", brief(pattern), strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	tree, _ := syntax.Parse(pattern, syntax.Perl) // It has just been parsed.
	needle := needleOf(tree)
	return &matcher{re, needle, needle != "" && tree.Op == syntax.OpLiteral}, nil
}

func needleOf(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return string(re.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if needle := needleOf(sub); len(needle) > len(longest) {
				longest = needle
			}
		}
	}
	return longest
}

func (m *matcher) matches(s string) bool {
	return strings.Contains(s, m.needle) && (m.literal || m.MatchString(s))
}

func (m *matcher) first(s string) []int {
	if !strings.Contains(s, m.needle) {
		return nil
	}
	return m.FindStringSubmatchIndex(s)
}

// all returns the bounds of every match and its groups, which count toward the limit on a value's size.
func (m *matcher) all(s string) ([][]int, error) {
	if !strings.Contains(s, m.needle) {
		return nil, nil
	}
	most := MaxValueSize / valueSize / (1 + m.NumSubexp())
	found := m.FindAllStringSubmatchIndex(s, most+1)
	if len(found) > most {
		return nil, tooLarge()
	}
	return found, nil
}

// regexpWith compiles a pattern under PostgreSQL's flags.
func (c *Call) regexpWith(pattern, flags string) (*matcher, error) {
	key := c.buffer()
	for _, flag := range flags {
		switch flag {
		case 'i', 's', 'm':
			key = append(key, '(', '?', byte(flag), ')')
		case 'n':
			key = append(key, "(?m)"...)
		case 'c':
			key = append(key, "(?-i)"...)
		case 'g':
		default:
			return nil, problemf("%q is not a flag of regular expressions", flag)
		}
	}
	if len(key) > 0 {
		c.buf = append(key, pattern...)
		pattern = value.Borrow(c.buf)
	}
	return remember(c, pattern, compileRegexp)
}

func matches(compile func(string) (*matcher, error), want bool) overload {
	return fn2(func(c *Call, s, pattern string) (truth, error) {
		m, err := remember(c, pattern, compile)
		return truthOf(err == nil && m.matches(s) == want), err
	})
}

// flagged makes an overload for a string, a pattern and flags.
func flagged[R sqlType](f func(*Call, string, *matcher) (R, error)) overload {
	return fn3(func(c *Call, s, pattern, flags string) (result R, _ error) {
		m, err := c.regexpWith(pattern, flags)
		if err != nil {
			return result, err
		}
		return f(c, s, m)
	})
}

// grouped makes an overload for a string, a pattern and the number of a group.
func grouped[R sqlType](f func(*Call, string, *matcher, int) (R, error)) overload {
	return fn3(func(c *Call, s, pattern string, group int64) (result R, _ error) {
		m, err := remember(c, pattern, compileRegexp)
		if err != nil {
			return result, err
		} else if group < 0 || group > int64(m.NumSubexp()) {
			return result, problemf("the pattern has no group %d", group)
		}
		return f(c, s, m, int(group))
	})
}

// groupOf returns null for a group that took no part in the match.
func groupOf(s string, match []int, group int) value.Value {
	if 2*group >= len(match) || match[2*group] < 0 {
		return value.NewNull()
	}
	return value.NewString(s[match[2*group]:match[2*group+1]])
}

func extractFirst(_ *Call, s string, m *matcher, group int) (string, error) {
	if v := groupOf(s, m.first(s), group); !v.IsNull() {
		return v.Text(), nil
	}
	return "", errNull
}

func regexpReplace(c *Call, s, pattern, with, flags string) (string, error) {
	m, err := c.regexpWith(pattern, flags)
	if err != nil {
		return "", err
	}
	var found [][]int
	if strings.Contains(flags, "g") {
		found, err = m.all(s)
	} else if match := m.first(s); match != nil {
		found = [][]int{match}
	}
	if found == nil {
		return s, err
	}
	buf, done := c.buffer(), 0
	for _, match := range found {
		buf, done = append(buf, s[done:match[0]]...), match[1]
		for i := 0; i < len(with); i++ {
			switch next := with[min(i+1, len(with)-1)]; {
			case with[i] != '\\':
				buf = append(buf, with[i])
			case next == '&':
				buf, i = append(buf, s[match[0]:match[1]]...), i+1
			case next >= '0' && next <= '9':
				buf, i = append(buf, groupOf(s, match, int(next-'0')).Text()...), i+1
			default:
				buf, i = append(buf, '\\'), i+int(bit(next == '\\'))
			}
			if len(buf) > MaxValueSize {
				return "", tooLarge()
			}
		}
	}
	return c.text(append(buf, s[done:]...))
}

func regexpSplit(c *Call, s string, m *matcher) (array, error) {
	found, err := m.all(s)
	if err != nil {
		return array{}, err
	}
	list, done := c.elements(), 0
	for _, match := range found {
		if match[1] > done && match[0] < len(s) { // An empty match at either end parts nothing.
			list, done = append(list, value.NewString(s[done:match[0]])), match[1]
		}
	}
	return c.array(append(list, value.NewString(s[done:])))
}

func similarTo(c *Call, s, pattern, escape string) (truth, error) {
	if characters(escape) > 1 {
		return 0, problem("the ESCAPE of SIMILAR TO must be one character")
	}
	re, escaped, inClass := append(c.buffer(), "(?s)^(?:"...), false, false
	for _, r := range pattern {
		switch {
		case escaped:
			if r < utf8.RuneSelf {
				re = append(re, '\\')
			}
			re, escaped = utf8.AppendRune(re, r), false
		case string(r) == escape:
			escaped = true
		case r == '\\' || !inClass && strings.ContainsRune(".^$", r):
			re = append(re, '\\', byte(r))
		case r == '%' && !inClass:
			re = append(re, ".*"...)
		case r == '_' && !inClass:
			re = append(re, '.')
		default:
			re, inClass = utf8.AppendRune(re, r), r == '[' || inClass && r != ']'
		}
	}
	c.buf = append(re, ")$"...)
	m, err := remember(c, value.Borrow(c.buf), compileRegexp)
	return truthOf(err == nil && m.matches(s)), err
}
