package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuoted // A name in double quotes or backticks.
	tokenSymbol
	tokenParam   // $1
	tokenIllegal // A character that starts no token, or a malformed number.
	tokenOpen    // A string, quoted name or comment that runs to the end of the text.
	tokenNumber  // This and the rest are literals.
	tokenString
	tokenBytes
)

// next returns the kind and extent of the first token at or after offset i.
func next(s string, i int) (kind tokenKind, start, end int) {
	for i < len(s) {
		c := s[i]
		switch {
		case c == ' ' || c >= '\t' && c <= '\r':
			i++
		case isLetter(c):
			return word(s, i)
		case isDigit(c) || c == '.' && isDigit(at(s, i+1)):
			return number(s, i)
		case c == '\'':
			return quoted(s, i, i, tokenString, false)
		case c == '"' || c == '`':
			return quoted(s, i, i, tokenQuoted, false)
		case c == '$':
			return dollar(s, i)
		case c == '-' && at(s, i+1) == '-':
			for i < len(s) && s[i] != '\n' && s[i] != '\r' {
				i++
			}
		case c == '/' && at(s, i+1) == '*':
			n := strings.Index(s[i+2:], "*/")
			if n < 0 {
				return tokenOpen, i, len(s)
			}
			i += n + 4
		case c < utf8.RuneSelf:
			if n := symbolLength(c, at(s, i+1), at(s, i+2)); n > 0 {
				return tokenSymbol, i, i + n
			}
			return tokenIllegal, i, i + 1
		default:
			r, n := utf8.DecodeRuneInString(s[i:])
			if unicode.IsLetter(r) {
				return word(s, i)
			}
			if !unicode.IsSpace(r) && r != '\uFEFF' {
				return tokenIllegal, i, i + n
			}
			i += n
		}
	}
	return tokenEnd, len(s), len(s)
}

// at returns s[i], or zero past the end.
func at(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' }
func isDigit(c byte) bool  { return c-'0' < 10 }

func skipDigits(s string, i int) int {
	for isDigit(at(s, i)) {
		i++
	}
	return i
}

func skipWord(s string, i int) int {
	for i < len(s) {
		c := s[i]
		if isLetter(c) || isDigit(c) || c == '@' && at(s, i+1) != '>' {
			i++
			continue
		}
		if c < utf8.RuneSelf {
			break
		}
		r, n := utf8.DecodeRuneInString(s[i:])
		if !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) {
			break
		}
		i += n
	}
	return i
}

func word(s string, start int) (tokenKind, int, int) {
	end := skipWord(s, start)
	if end == start+1 {
		switch prefix := s[start] | 0x20; {
		case prefix == 'e' && at(s, end) == '\'':
			return quoted(s, start, end, tokenString, true)
		case prefix == 'x' && at(s, end) == '\'':
			return quoted(s, start, end, tokenBytes, false)
		case prefix == 'u' && strings.HasPrefix(s[end:], "&'"):
			return quoted(s, start, end+1, tokenString, false)
		}
	}
	return tokenWord, start, end
}

func number(s string, start int) (tokenKind, int, int) {
	i := skipDigits(s, start)
	if at(s, i) == '.' {
		i = skipDigits(s, i+1)
	}
	if at(s, i)|0x20 == 'e' {
		j := i + 1
		if c := at(s, j); c == '+' || c == '-' {
			j++
		}
		if isDigit(at(s, j)) {
			i = skipDigits(s, j)
		}
	}
	if end := skipWord(s, i); end > i {
		return tokenIllegal, start, end
	}
	return tokenNumber, start, i
}

// quoted reads to the mate of the quote at s[open]. A doubled quote stands for itself.
func quoted(s string, start, open int, kind tokenKind, backslashes bool) (tokenKind, int, int) {
	quote := s[open]
	for i := open + 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == quote && at(s, i+1) != quote:
			return kind, start, i + 1
		case c == quote, c == '\\' && backslashes:
			i++
		}
	}
	return tokenOpen, start, len(s)
}

// dollar reads $1, the name of a fact about a file, or a string between two equal $tag$ marks.
func dollar(s string, start int) (tokenKind, int, int) {
	if end := skipDigits(s, start+1); end > start+1 {
		return tokenParam, start, end
	}
	body := skipWord(s, start+1) + 1
	if at(s, body-1) != '$' {
		if strings.HasPrefix(strings.ToLower(s[start:body-1]), FileFact) {
			return tokenWord, start, body - 1
		}
		return tokenIllegal, start, start + 1
	}
	n := strings.Index(s[body:], s[start:body])
	if n < 0 {
		return tokenOpen, start, len(s)
	}
	return tokenString, start, body + n + body - start
}

// symbolLength returns the length of the longest symbol that starts with a, b, c; zero if there is none.
func symbolLength(a, b, c byte) int {
	switch a {
	case '(', ')', '[', ']', '{', '}', ',', ';', '.', '+', '*', '/', '%', '^', '=':
		return 1
	}
	switch string([]byte{a, b, c}) {
	case "->>", "#>>", "<->", "<=>", "<#>", "<<=", ">>=", "!~*":
		return 3
	}
	switch string([]byte{a, b}) {
	case "<=", ">=", "<>", "!=", "||", "::", "->", "#>", "#-", "@>", "<@", "?|", "?&", "&&", "~*", "!~", "<<", ">>":
		return 2
	}
	if strings.IndexByte("-<>:?~&|#", a) >= 0 {
		return 1
	}
	return 0
}

// Shape appends to key the tokens of sql with each literal reduced to its type, and to literals the literals in order.
// Texts with equal keys parse alike. It allocates only for strings with escapes, and fails only where [Parse] does.
func Shape(key []byte, literals []Literal, sql string) ([]byte, []Literal, error) {
	if err := checkText(sql); err != nil {
		return key, literals, err
	}
	for i := 0; ; {
		kind, start, end := next(sql, i)
		switch {
		case kind == tokenEnd:
			return key, literals, nil
		case kind >= tokenNumber:
			lit, err := readLiteral(sql, kind, start, end, len(literals))
			if err != nil {
				return key, literals, err
			}
			literals = append(literals, lit)
			key = append(key, '\'', byte(lit.Value.Kind())) // No other token starts with this quote.
		case kind == tokenIllegal || kind == tokenOpen:
			return key, literals, badToken(sql, kind, start, end)
		default:
			key = append(append(key, sql[start:end]...), ' ')
		}
		i = end
	}
}

// Split cuts a script at the semicolons outside quotes and comments. Each statement starts at its first token, and
// empty ones are dropped. rest is the text of a last statement that has no semicolon yet, or is empty.
func Split(script string) (statements []string, rest string) {
	first := -1
	for i := 0; ; {
		kind, start, end := next(script, i)
		switch {
		case kind == tokenEnd && first < 0:
			return statements, ""
		case kind == tokenEnd:
			return statements, script[first:]
		case script[start] == ';':
			if first >= 0 {
				statements = append(statements, script[first:i])
			}
			first = -1
		case first < 0:
			first = start
		}
		i = end
	}
}

// ErrorAt returns an error that carries the line and column of pos in sql. Columns count characters.
func ErrorAt(sql string, pos Pos, kind fault.Kind, format string, args ...any) *fault.Error {
	err := fault.New(kind, format, args...)
	before := sql[:pos]
	err.Line = strings.Count(before, "\n") + 1
	err.Column = utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return err
}

// malformedAt returns a syntax error.
func malformedAt(sql string, pos Pos, format string, args ...any) *fault.Error {
	err := ErrorAt(sql, pos, fault.Query, format, args...)
	err.State = "42601"
	return err
}

func checkText(sql string) *fault.Error {
	if len(sql) > MaxLength {
		return fault.New(fault.TooLarge, "the query is %d bytes long; the limit is %d", len(sql), MaxLength)
	}
	if utf8.ValidString(sql) {
		return nil
	}
	for i := 0; ; {
		r, n := utf8.DecodeRuneInString(sql[i:])
		if r == utf8.RuneError && n == 1 {
			return ErrorAt(sql, Pos(i), fault.Query, "the query is not valid UTF-8")
		}
		i += n
	}
}

func badToken(sql string, kind tokenKind, start, end int) *fault.Error {
	fail := func(format string, args ...any) *fault.Error {
		return malformedAt(sql, Pos(start), format, args...)
	}
	switch c := sql[start]; {
	case kind == tokenIllegal && (isDigit(c) || c == '.'):
		return fail("%.40s is not a number; a name that starts with a digit needs double quotes", sql[start:end])
	case kind == tokenIllegal:
		return fail("unexpected character %q", sql[start:end])
	case c == '/':
		return fail("this comment is never closed: expected */")
	case c == '"' || c == '`':
		return fail("this quoted name is never closed: expected %c", c)
	}
	return fail("this string is never closed")
}
