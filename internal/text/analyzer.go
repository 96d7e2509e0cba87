// Package text is the meaning of text search: how text becomes tokens, how a query is written, what it matches and how
// a match is scored. It works on one value at a time. The text index gives the same answers sooner.
package text

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Analysis says how text becomes tokens. An index serves only the queries that have its analysis.
type Analysis struct {
	Language    string // Whose stemmer to use; empty for none.
	KeepAccents bool
	Tokens      bool // The strings of an array are tokens already.
}

// SetLanguage chooses a stemmer.
func (a *Analysis) SetLanguage(name string) error {
	if a.Language = strings.ToLower(name); stemmers[a.Language] == nil {
		return fault.New(fault.Query, "there is no stemmer for %.40q; the languages are %s", name,
			strings.Join(slices.Sorted(maps.Keys(stemmers)), ", "))
	}
	return nil
}

// elementGap is the positions left empty between the strings of an array, so that no phrase spans two.
const elementGap = maxSlop + 1

// Token is one word. Its text is valid only until the next.
type Token struct {
	Text       string
	Position   uint32
	Start, End int // In the string that it came from.
}

// Analyzer turns text into tokens. One goroutine uses it.
type Analyzer struct {
	Analysis
	stems   stems
	words   *words.Iterator[string]
	folding cases.Caser
	buffers [3][]byte
}

// NewAnalyzer returns an analyzer.
func NewAnalyzer(a Analysis) *Analyzer {
	return &Analyzer{Analysis: a, stems: stems{stem: stemmers[a.Language]}, words: words.FromString(""), folding: cases.Fold()}
}

// IsText reports whether a value can be searched: it is a string or an array.
func IsText(v value.Value) bool { return v.Kind() == value.String || v.Kind() == value.Array }

// Each calls visit with the tokens of a string, or of the strings in an array.
func (a *Analyzer) Each(v value.Value, visit func(Token)) {
	switch v.Kind() {
	case value.String:
		a.split(v.Text(), 0, visit)
	case value.Array:
		position := uint32(0)
		for _, e := range v.Elems() {
			switch {
			case e.Kind() != value.String:
			case a.Tokens:
				visit(Token{e.Text(), position, 0, len(e.Text())})
				position++
			default:
				position = a.split(e.Text(), position, visit) + elementGap
			}
		}
	}
}

// The classes of a byte.
const (
	lower = 1 << iota // Or a digit.
	upper
	apart // Never part of a word.
	joins // Part of a word only if a letter or digit follows.
)

var classes = func() (c [256]uint8) {
	for b := range utf8.RuneSelf {
		switch r := rune(b); {
		case unicode.IsUpper(r):
			c[b] = upper
		case unicode.IsLower(r) || unicode.IsDigit(r):
			c[b] = lower
		case strings.ContainsRune(".,;:'", r):
			c[b] = joins
		case r != '_':
			c[b] = apart
		}
	}
	return c
}()

// plainEnd reports whether a run of ASCII letters and digits that stops at i is certain to be a whole word.
func plainEnd(s string, i int) bool {
	return i == len(s) || classes[s[i]] == apart || classes[s[i]] == joins && (i+1 == len(s) || classes[s[i+1]] == apart)
}

// split numbers the tokens of s from a position, and returns the next. Plain ASCII words, which are most, skip Unicode's
// rules for breaking and folding.
func (a *Analyzer) split(s string, position uint32, visit func(Token)) uint32 {
	for start := 0; start < len(s); {
		if classes[s[start]]&(apart|joins) != 0 && (start+1 == len(s) || s[start+1] < utf8.RuneSelf) {
			start++
			continue
		}
		end, seen := start, uint8(0)
		for ; end < len(s) && classes[s[end]]&(lower|upper) != 0; end++ {
			seen |= classes[s[end]]
		}
		if end == start || !plainEnd(s, end) {
			a.words.SetText(s[start:])
			a.words.Next()
			end = start + a.words.End()
			position, start = a.splitWord(s, start, end, position, visit), end
			continue
		}
		word := s[start:end]
		if seen&upper != 0 {
			folded := append(a.buffers[0][:0], word...)
			for i := range folded {
				folded[i] |= 0x20 // Digits have this bit already.
			}
			a.buffers[0], word = folded, value.Borrow(folded)
		}
		if a.stems.stem != nil {
			word = a.stems.of(word)
		}
		visit(Token{word, position, start, end})
		position, start = position+1, end
	}
	return position
}

// standsAlone reports whether a character is a token by itself. These scripts do not put spaces around words, and a
// search for several characters is a phrase, so any part of a run can be found without a dictionary.
func standsAlone(r rune) bool {
	return r >= 0x2E80 && (unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) || r == 'ー' || r == 'ｰ' || r >= 0xAC00 && r <= 0xD7A3)
}

// splitWord gives the tokens in what Unicode takes for one word, which may be none.
func (a *Analyzer) splitWord(s string, start, end int, position uint32, visit func(Token)) uint32 {
	piece := s[start:end]
	if !norm.NFC.IsNormalString(piece) && strings.ContainsFunc(piece, func(r rune) bool { return r >= 0x1100 && r <= 0x11FF }) {
		// Hangul that is spelt letter by letter has to be put into syllables first.
		composed := norm.NFC.String(piece)
		return a.splitWord(composed, 0, len(composed), position, func(t Token) { visit(Token{t.Text, t.Position, start, end}) })
	}
	from, alone, wordy := start, false, false
	flush := func(to int) {
		if wordy {
			visit(Token{a.fold(s[from:to]), position, from, to})
			position++
		}
		from, wordy = to, false
	}
	for i, r := range piece {
		if unicode.IsMark(r) || r == 'ﾞ' || r == 'ﾟ' {
			continue
		}
		single := standsAlone(r)
		if single || alone {
			flush(start + i)
		}
		alone, wordy = single, wordy || unicode.IsLetter(r) || unicode.IsNumber(r) || r >= 0x2600 && unicode.Is(unicode.So, r)
	}
	flush(end)
	return position
}

// fold returns the token for a word: in compatibility form, without case, stemmed, and without accents.
func (a *Analyzer) fold(word string) string {
	plain := a.buffers[0][:0]
	for _, r := range word {
		if r == '’' {
			r = '\''
		}
		if r < utf8.RuneSelf || !unicode.In(r, unicode.Cf, unicode.Variation_Selector) { // Those are invisible.
			plain = utf8.AppendRune(plain, r)
		}
	}
	a.buffers[0], a.buffers[1] = plain, norm.NFKC.Append(a.buffers[1][:0], plain...)
	word = norm.NFKC.String(a.folding.String(value.Borrow(a.buffers[1])))
	if a.stems.stem != nil {
		word = a.stems.of(word)
	}
	if a.KeepAccents {
		return word
	}
	a.buffers[0] = norm.NFD.AppendString(a.buffers[0][:0], word)
	a.buffers[2] = unaccent(a.buffers[2][:0], value.Borrow(a.buffers[0]))
	return norm.NFC.String(value.Borrow(a.buffers[2]))
}

// plainLetters spells the Latin letters that Unicode does not take apart.
var plainLetters = map[rune]string{'æ': "ae", 'œ': "oe", 'ø': "o", 'đ': "d", 'ð': "d", 'ł': "l", 'ħ': "h", 'ı': "i", 'þ': "th"}

// unaccent appends decomposed text without the marks that writers often leave out. In other scripts a mark makes
// another letter.
func unaccent(dst []byte, s string) []byte {
	var base rune
	for _, r := range s {
		if !unicode.Is(unicode.Mn, r) {
			base = r
		} else if unicode.In(base, unicode.Latin, unicode.Greek, unicode.Hebrew, unicode.Arabic) || base == 'е' && r == '\u0308' {
			continue
		}
		if plain, ok := plainLetters[r]; ok {
			dst = append(dst, plain...)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
