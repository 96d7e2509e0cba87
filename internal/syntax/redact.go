package syntax

import (
	"regexp"
	"strings"
)

var readingWords = wordSet("SELECT WITH VALUES TABLE DESCRIBE (")

// secretName matches the names of settings whose values may be secret.
var secretName = regexp.MustCompile(`(?i)secret|passw|token|connection|credential|auth|webhook|api_?key|_key|ur[il]\W?$`)

// Redact hides the strings and comments of any text but a query's, since a command may hold a secret. A setting takes a
// bare or double-quoted word as a string, so a secret one's value is hidden however it is written. The text need not be
// valid or whole.
func Redact(sql string) string {
	if _, start, end := next(sql, 0); readingWords[strings.ToUpper(sql[start:end])] {
		return sql
	}
	var b strings.Builder
	var named, assigned bool // A secret's name is the last token; or the one before, and then = or :.
	for at := 0; ; {
		kind, start, end := next(sql, at)
		if kind == tokenEnd {
			return b.String()
		}
		if start > at && at > 0 {
			b.WriteByte(' ')
		}
		text := sql[start:end]
		isValue := assigned && !strings.Contains("([{", text) || named && text[0] == '"'
		named, assigned = secretName.MatchString(text), named && (text == "=" || text == ":")
		if at = end; isValue || kind == tokenString || kind == tokenBytes || kind == tokenOpen {
			text = "'***'"
		}
		b.WriteString(text)
	}
}
