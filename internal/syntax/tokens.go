package syntax

import (
	"iter"
	"strings"
)

// Class is what an editor needs to know of a token.
type Class uint8

// The classes.
const (
	ClassOther    Class = iota // A symbol, a parameter or a stray character.
	ClassWord                  // A keyword or a bare name.
	ClassQuoted                // A name in quotes.
	ClassLiteral               // A string or a number.
	ClassUnclosed              // A string, quoted name or comment that runs to the end of the text.
)

// Token is a piece of text that need not be valid SQL.
type Token struct {
	Class Class
	Start int // In bytes.
	Text  string
}

// End returns the offset after the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Name returns the name that the token spells, if it does.
func (t Token) Name() (name string, ok bool) {
	if t.Class != ClassQuoted {
		return t.Text, t.Class == ClassWord
	}
	quote := t.Text[:1]
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote), true
}

// Tokens cuts text as the parser would, leaving out spaces and comments.
func Tokens(text string) iter.Seq[Token] {
	classes := map[tokenKind]Class{
		tokenWord: ClassWord, tokenQuoted: ClassQuoted, tokenOpen: ClassUnclosed,
		tokenNumber: ClassLiteral, tokenString: ClassLiteral, tokenBytes: ClassLiteral,
	}
	return func(yield func(Token) bool) {
		for kind, start, end := next(text, 0); kind != tokenEnd; kind, start, end = next(text, end) {
			if !yield(Token{classes[kind], start, text[start:end]}) {
				return
			}
		}
	}
}

// NamesSecret reports whether a script has a command, as opposed to a query, that names a setting which may be secret.
func NamesSecret(script string) bool {
	first, reading := true, false
	for t := range Tokens(script) {
		if first {
			reading = readingWords[upperASCII(t.Text)]
		}
		if first = t.Text == ";"; !reading && secretName.MatchString(t.Text) {
			return true
		}
	}
	return false
}
