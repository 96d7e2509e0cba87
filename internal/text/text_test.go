package text

import (
	"html"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Any query is refused cleanly or can be run, and highlighting adds only its marks to any text.
func FuzzQuery(f *testing.F) {
	for _, query := range []string{
		`a AND (b OR "c d"~2) -e NOT f* g~1 h^2.5`, `"a b"* 東京~ ((a))^3`, `a OR`, `-(`, `~`, `a^`, strings.Repeat("NOT ", 40) + "a",
	} {
		f.Add(query, "a <b> & c, d 東京 \u1112\u1161\u11ab\u1100\u1173\u11af", false)
	}
	f.Fuzz(func(t *testing.T, query, s string, matchAny bool) {
		o, _ := ParseOptions(value.Value{})
		o.MatchAny = matchAny
		q, err := Parse(query, o)
		if kind := fault.KindOf(err); err != nil {
			if kind != fault.Query && kind != fault.TooLarge {
				t.Fatal(err)
			}
			return
		}
		m := NewMatcher(q)
		m.Matches(value.NewString(s))
		marked := string(m.Highlight(nil, s, 1<<20))
		if got := strings.NewReplacer(o.Before, "", o.After, "").Replace(marked); got != html.EscapeString(s) {
			t.Errorf("%q is highlighted as %q", s, marked)
		}
	})
}

// The quick way through ASCII must break words just where Unicode's rules do.
func FuzzWordBreaks(f *testing.F) {
	for _, s := range []string{"a.b c. d,e 1,2 3.x it's _a b_ a:b x;", "Ae\u0301 \u0301a a\u200db.\u0301c", "a\r\nB \"c\" é.a a.é"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			return
		}
		var got, want []string
		a := NewAnalyzer(Analysis{})
		a.Each(value.NewString(s), func(t Token) { got = append(got, strings.Clone(t.Text)) })
		for w := words.FromString(s); w.Next(); {
			a.splitWord(s, w.Start(), w.End(), 0, func(t Token) { want = append(want, strings.Clone(t.Text)) })
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", s, got, want)
		}
	})
}

func TestNear(t *testing.T) {
	for _, c := range []struct {
		word, token string
		distance    int
	}{{"kitten", "kitten", 0}, {"kitten", "sitten", 1}, {"kitten", "iktten", 1}, {"kitten", "ktiten!", 2}, {"kitten", "sitting", 3}, {"né", "", 2}, {"né", "ne", 1}} {
		for edits := 1; edits <= maxEdits; edits++ {
			w := Word{Text: c.word, Edits: edits, runes: []rune(c.word)}
			if got := w.Matches(c.token); got != (c.distance <= edits) {
				t.Errorf("%s within %d edits of %s: got %v", c.token, edits, c.word, got)
			}
		}
	}
}
