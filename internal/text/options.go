package text

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// The names of the options of each function.
var (
	MatchOptions     = []string{"language", "keep_accents", "match_all"}
	ScoreOptions     = []string{"language", "keep_accents", "match_all", "k", "b"}
	HighlightOptions = []string{"language", "keep_accents", "match_all", "before", "after", "words", "html"}
)

// Options is what OPTION may say after a call of a text function.
type Options struct {
	Analysis
	MatchAny bool    // Words with no operator between them are joined by OR.
	K, B     float64 // Of BM25.

	Before, After string // Put around a highlighted match.
	Words         int    // The most to keep of a highlighted text; zero for all.
	HTML          bool
}

// ParseOptions reads an object of options. Any other value gives the defaults.
func ParseOptions(object value.Value) (Options, error) {
	o := Options{K: 1.2, B: 0.75, Before: "<mark>", After: "</mark>", HTML: true}
	if object.Kind() != value.Object {
		return o, nil
	}
	for _, m := range object.Members() {
		v, want, ok := m.Value, "true or false", m.Value.Kind() == value.Bool
		switch m.Key {
		case "keep_accents":
			o.KeepAccents = ok && v.Bool()
		case "match_all":
			o.MatchAny = ok && !v.Bool()
		case "html":
			o.HTML = ok && v.Bool()
		case "language":
			if want, ok = "a string", v.Kind() == value.String; ok {
				if err := o.SetLanguage(v.Clone().Text()); err != nil {
					return o, err
				}
			}
		case "before", "after":
			if want, ok = "a string", v.Kind() == value.String; ok && m.Key == "before" {
				o.Before = v.Clone().Text()
			} else if ok {
				o.After = v.Clone().Text()
			}
		case "k":
			want = "a number from 0 to 100"
			o.K, ok = numberUpTo(v, 100)
		case "b":
			want = "a number from 0 to 1"
			o.B, ok = numberUpTo(v, 1)
		case "words":
			n, whole := v.ExactInt()
			o.Words, want, ok = int(n), "a whole number above 0", whole && n > 0
		default:
			return o, fault.New(fault.Query, "text search has no option %.100q", m.Key)
		}
		if !ok {
			return o, fault.New(fault.Query, "the option %s must be %s, not %s", m.Key, want, v.Brief())
		}
	}
	return o, nil
}

func numberUpTo(v value.Value, most float64) (float64, bool) {
	f, ok := v.AsFloat()
	return f, ok && f >= 0 && f <= most
}
