package mysql

import (
	"regexp"
	"slices"
	"strings"
)

// An effect is what a logged statement does to the followed table.
type effect int

const (
	none      effect = iota
	truncates        // It deletes every row.
	extends          // It leaves the rows and the columns as they are, but may add columns at the end.
	rewrites         // It may do anything.
)

// A token is a keyword or a name, or else one character. Comments and strings are left out.
type token struct {
	text    string
	keyword string // In upper case, unless the token was quoted.
}

// The text of an executable comment is read as if it stood alone. Double quotes make a name under ANSI_QUOTES.
var tokenPattern = regexp.MustCompile(`(?s)/\*M?!\d*|\*/|/\*.*?\*/|(?:--\s|#)[^\n]*|'(?:[^'\\]|\\.)*'|` +
	"(`(?:[^`]|``)*`|" + `"(?:[^"]|"")*"|[\w$\x{80}-\x{10FFFF}]+|\S)`)

func tokenize(sql string) (tokens []token) {
	for _, m := range tokenPattern.FindAllStringSubmatch(sql, -1) {
		if text := m[1]; len(text) > 1 && (text[0] == '`' || text[0] == '"') {
			tokens = append(tokens, token{text: strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])})
		} else if text != "" {
			tokens = append(tokens, token{text, strings.ToUpper(text)})
		}
	}
	return tokens
}

// A subject is the followed table.
type subject struct {
	database, table string
	same            func(a, b string) bool
}

// judge returns the effect of a statement that ran with a default database. It errs towards [rewrites], which only costs
// a copy.
func (s subject) judge(sql, database string) effect {
	tokens := tokenize(sql)
	is := func(i int, keywords ...string) bool {
		return i >= 0 && i < len(tokens) && slices.Contains(keywords, tokens[i].keyword)
	}
	find := func(keywords ...string) int {
		return slices.IndexFunc(tokens, func(t token) bool { return slices.Contains(keywords, t.keyword) })
	}
	if is(0, "SET") && is(1, "STATEMENT") {
		tokens = tokens[find("FOR")+1:]
	}
	named := func(after ...string) bool {
		for i, t := range tokens {
			in, before := database, i-1
			if is(i-1, ".") && i >= 2 {
				in, before = tokens[i-2].text, i-3
			}
			if s.same(t.text, s.table) && !is(i+1, ".") && s.same(in, s.database) && (after == nil || is(before, after...)) {
				return true
			}
		}
		return false
	}
	object := 1 // Where a definition says what it defines.
	for is(object, "OR", "REPLACE", "ONLINE", "IGNORE") {
		object++
	}
	replaces := is(0, "DROP") || is(0, "CREATE") && is(2, "REPLACE")
	switch {
	case is(0, "TRUNCATE") && named("TRUNCATE", "TABLE"):
		return truncates
	case replaces && is(object, "DATABASE", "SCHEMA"):
		if slices.ContainsFunc(tokens[object+1:], func(t token) bool { return s.same(t.text, s.database) }) {
			return rewrites
		}
	case (replaces || is(0, "RENAME")) && is(object, "TABLE", "TABLES") && named("TABLE", "TABLES", "EXISTS", "TO", ","):
		return rewrites
	case is(0, "ALTER") && is(object, "TABLE") && named("TABLE", "EXISTS", "TO", "AS", "RENAME"):
		for i := range tokens {
			harmless := is(i, "DROP", "RENAME") && is(i+1, "INDEX", "KEY", "FOREIGN", "CHECK", "CONSTRAINT", "DEFAULT")
			if !harmless && is(i, "DROP", "RENAME", "MODIFY", "CHANGE", "CONVERT", "FIRST", "AFTER", "TRUNCATE", "EXCHANGE", "IMPORT", "DISCARD", "IGNORE") {
				return rewrites
			}
		}
		return extends
	case is(0, "CREATE", "DROP") && find("INDEX") > 0 && named("ON"):
		return extends
	case is(0, "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH") && named(): // From a session that logs statements.
		return rewrites
	}
	return none
}
