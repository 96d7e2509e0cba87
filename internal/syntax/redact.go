package syntax

import "strings"

var readingWords = wordSet("SELECT WITH VALUES TABLE DESCRIBE (")

// Redact hides the strings and comments of any text but a query's, since a command may hold a secret. The text need not
// be valid or whole.
func Redact(sql string) string {
	if _, start, end := next(sql, 0); readingWords[strings.ToUpper(sql[start:end])] {
		return sql
	}
	var b strings.Builder
	for at := 0; ; {
		kind, start, end := next(sql, at)
		if kind == tokenEnd {
			return b.String()
		}
		if start > at && at > 0 {
			b.WriteByte(' ')
		}
		if at = end; kind == tokenString || kind == tokenBytes || kind == tokenOpen {
			b.WriteString("'***'")
		} else {
			b.WriteString(sql[start:end])
		}
	}
}
