package function

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/function/pattern"
	"github.com/basalt-db/basalt/internal/value"
)

// maxPattern bounds a regular expression's bytes, since matching costs its size times the text's.
const maxPattern = 64 << 10

func init() {
	const f family = "Regular expressions"
	none, whole := value.NewString(""), value.NewInt(0)
	f.scalar("regexp_like", "(s, pattern[, flags]), s ~ pattern",
		"Whether the pattern, in RE2 syntax, matches anywhere. Flags: `i` ignores case, `n` makes ^ and $ match at lines, `s` lets a dot match a newline.",
		"REGEXP_LIKE('basalt', '^b.s')", "true", matches(3, true, (*Call).regexpWith).or(none))
	folding := func(c *Call, pattern, _ string) (*matcher, error) { return c.regexpWith(pattern, "i") }
	f.scalar("~*", "s ~* pattern", "Matches, ignoring case.", "'Basalt' ~* '^b'", "true", matches(2, true, folding))
	f.scalar("!~*", "s !~* pattern, s !~ pattern", "Does not match, ignoring case or not.", "'Basalt' !~* '^b'", "false", matches(2, false, folding))
	f.scalar("similar_to", "(s, pattern[, escape])", "Whether all of s matches a LIKE pattern that may also use `| * + ? {} () []`.",
		"SIMILAR_TO('abc', '%(b|d)_')", "true", matches(3, true, (*Call).similarWith).or(value.NewString(defaultEscape)))
	f.scalar("regexp_extract regexp_substr", "(s, pattern[, group])", "The first match, or one of its groups; null if there is none.",
		`REGEXP_EXTRACT('a12b', '(\d)(\d)', 2)`, `"2"`, grouped(extractFirst).or(whole))
	f.scalar("substring", "(s FROM pattern)", "The first group of the first match, or all of it if the pattern has no group.",
		`SUBSTRING('a12b', '\d+')`, `"12"`, flagged(func(c *Call, s string, m *matcher) (string, error) {
			return extractFirst(c, s, m, min(m.Groups()-1, 1))
		}).or(none))
	f.scalar("regexp_extract_all", "(s, pattern[, group])", "Every match, or one group of each.", `REGEXP_EXTRACT_ALL('a1b22', '\d+')`, `["1","22"]`,
		grouped(func(c *Call, s string, m *matcher, group int) (array, error) {
			found, err := findAll(m, s)
			if err != nil {
				return array{}, err
			}
			list := c.elements()
			for match := range slices.Chunk(found, 2*m.Groups()) {
				list = append(list, groupOf(s, match, group))
			}
			return c.array(list)
		}).or(whole))
	f.scalar("regexp_match", "(s, pattern[, flags])", "The groups of the first match, or all of it if the pattern has none; null if there is no match.",
		`REGEXP_MATCH('a=1', '(\w)=(\d)')`, `["a","1"]`, flagged(func(c *Call, s string, m *matcher) (array, error) {
			match, list := m.Find(s, 1), c.elements()
			if len(match) == 0 {
				return array{}, errNull
			}
			for group := min(m.Groups()-1, 1); group < m.Groups(); group++ {
				list = append(list, groupOf(s, match, group))
			}
			return c.array(list)
		}).or(none))
	f.scalar("regexp_count", "(s, pattern)", "Counts the matches.", "REGEXP_COUNT('basalt', 'a.')", "2",
		flagged(func(_ *Call, s string, m *matcher) (int64, error) {
			found, err := findAll(m, s)
			return int64(len(found) / (2 * m.Groups())), err
		}).or(none))
	f.scalar("regexp_instr", "(s, pattern)", "Where the first match starts, or 0.", "REGEXP_INSTR('basalt', 'l|s')", "3",
		flagged(func(_ *Call, s string, m *matcher) (int64, error) {
			if match := m.Find(s, 1); len(match) > 0 {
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

type matcher = pattern.Regexp

func compileRegexp(expression string) (*matcher, error) {
	if len(expression) > maxPattern {
		return nil, problemf("a regular expression may have at most %d bytes", maxPattern)
	}
	m, err := pattern.Compile(expression)
	if err != nil {
		return nil, problemf("%s is not a regular expression: %s", brief(expression), strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return m, nil
}

// findAll returns the bounds of every match and its groups, which count toward the limit on a value's size.
func findAll(m *matcher, s string) ([]int, error) {
	found := m.Find(s, MaxElements/m.Groups()+1)
	if len(found) > 2*MaxElements {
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

// matches makes an overload that tests a string by the expression that find gives for a row.
func matches(args int, want bool, find func(c *Call, pattern, third string) (*matcher, error)) overload {
	return gives[truth](loop(func(c *Call) error {
		rows, patterns, thirds := arg[string](c, 0), arg[string](c, 1), arg[string](c, args-1)
		if patterns.mask|thirds.mask == 0 && want {
			m, err := find(c, patterns.at(0), thirds.at(0))
			if err == nil {
				matchTexts(results[truth](c), c.Args[0], m.Needles, m.Literal, m.Matches)
			}
			return err
		}
		return eachRow(c, func(i int) (truth, error) {
			m, err := find(c, patterns.at(i), thirds.at(i))
			return truthOf(err == nil && m.Matches(rows.at(i)) == want), err
		})
	}, slices.Repeat([]param{paramFor(value.String)}, args)...))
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
		} else if group < 0 || group >= int64(m.Groups()) {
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
	if v := groupOf(s, m.Find(s, 1), group); !v.IsNull() {
		return v.Text(), nil
	}
	return "", errNull
}

func regexpReplace(c *Call, s, pattern, with, flags string) (string, error) {
	m, err := c.regexpWith(pattern, flags)
	if err != nil {
		return "", err
	}
	var found []int
	if strings.Contains(flags, "g") {
		found, err = findAll(m, s)
	} else {
		found = m.Find(s, 1)
	}
	if len(found) == 0 {
		return s, err
	}
	buf, done := c.buffer(), 0
	for match := range slices.Chunk(found, 2*m.Groups()) {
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
	found, err := findAll(m, s)
	if err != nil {
		return array{}, err
	}
	list, done := c.elements(), 0
	for match := range slices.Chunk(found, 2*m.Groups()) {
		if match[1] > done && match[0] < len(s) { // An empty match at either end parts nothing.
			list, done = append(list, value.NewString(s[done:match[0]])), match[1]
		}
	}
	return c.array(append(list, value.NewString(s[done:])))
}

func (c *Call) similarWith(pattern, escape string) (*matcher, error) {
	c.buf = append(append(append(c.buffer(), pattern...), 0xff), escape...) // No string holds that byte.
	return remember(c, value.Borrow(c.buf), func(string) (*matcher, error) { return compileSimilar(pattern, escape) })
}

func compileSimilar(pattern, escape string) (*matcher, error) {
	if characters(escape) > 1 {
		return nil, problem("the ESCAPE of SIMILAR TO must be one character")
	}
	re, escaped, inClass := []byte("(?s)^(?:"), false, false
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
	return compileRegexp(string(re) + ")$")
}
