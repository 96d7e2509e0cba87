package function

import (
	"slices"

	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f family = "Text search"
	none, query, options := value.NewObject(nil), paramFor(value.String), paramFor(value.Object)

	match := f.scalar("text_match", "(text, query) [OPTION(language = name, keep_accents, match_all = false)]",
		"Whether a string, or an array of them, matches a query of words, \"phrases\", prefixes* and fuzzy~ words, with AND, OR and NOT. Null for other values.",
		`TEXT_MATCH('Crème brûlée', 'creme AND brul*')`, "true", loop(func(c *Call) error {
			return eachMatch(c, func(m *text.Matcher, v value.Value) (truth, error) {
				if !text.IsText(v) {
					return 0, errNull
				}
				return truthOf(m.Matches(v)), nil
			})
		}, anyParam, query, options).or(none))
	match.infallible().Options = text.MatchOptions

	f.scalar("highlight", "(s, query) [OPTION(before = '<mark>', after = '</mark>', words = n, html = true, ...)]",
		"s as HTML, with what TEXT_MATCH looks for marked. `words` keeps only so many, around the most matches.",
		`HIGHLIGHT('Fish & chips', 'chip*')`, `"Fish &amp; <mark>chips</mark>"`, loop(func(c *Call) error {
			return eachMatch(c, func(m *text.Matcher, v value.Value) (string, error) {
				return c.text(m.Highlight(c.buffer(), v.Text(), MaxValueSize))
			})
		}, query, query, options).or(none)).Options = text.HighlightOptions

	f.scalar("tokenize", "(s[, locale]) [OPTION(language = name, keep_accents)]",
		"The words of s, without case, accents or punctuation. The rules are Unicode's for every locale.",
		"TOKENIZE('Don''t PANIC, 東京!')", `["don't","panic","東","京"]`,
		fn2(tokenize).or(none), fn2(func(c *Call, s, _ string) (array, error) { return tokenize(c, s, object{none}) }),
		fn3(func(c *Call, s, _ string, o object) (array, error) { return tokenize(c, s, o) })).Options = text.MatchOptions[:2]

	f.scalar("longest_run", "(tokens, terms)", "The most consecutive terms that are also consecutive tokens.",
		"LONGEST_RUN(['a', 'b', 'c'], ['b', 'c', 'a'])", "2", fn2(longestRun))

	const notes = " FROM (VALUES (['a', 'b'])) AS t(words) WHERE "
	f.describe("search", "(matcher, ...) [OPTION(match_all = false)]", "In WHERE: whether all the matchers hold, or any. Any condition can be one.",
		"words"+notes+"SEARCH(HAS_TERM(words, 'a'), HAS_TERM(words, 'z')) OPTION(match_all = false)", `["a","b"]`)
	f.describe("has_term", "(tokens, term)", "A matcher: the array has the term.", "HAS_TERM(['a'], 'a')", "true")
	f.describe("boost", "(weight, matcher)", "Multiplies what a matcher adds to SCORE().", "SCORE()"+notes+"SEARCH(BOOST(3, HAS_TERM(words, 'a')))", "3.0")
	f.describe("proximity", "(matcher, ...)", "Terms of one field that score more when they are next to each other. In SEARCH, `CONTAINS(tokens, s)` is this for the words of s.",
		"SCORE()"+notes+"SEARCH(PROXIMITY(HAS_TERM(words, 'a'), HAS_TERM(words, 'b')))", "2.5")
	f.describe("proximity_boost", "(weight, range)", "Multiplies only the bonus of a PROXIMITY or CONTAINS.",
		"SCORE()"+notes+"SEARCH(PROXIMITY_BOOST(4, CONTAINS(words, 'A b')))", "4.0")
	f.describe("score", "()", "The sum over the WHERE clause of what each SEARCH scores, and of BM25 for each TEXT_MATCH.",
		"SCORE()"+notes+"SEARCH(HAS_TERM(words, 'a'))", "1.0")
	f.describe("bm25", "(query, field) [OPTION(k = 1.2, b = 0.75, ...)]",
		"How well a field of a collection matches a query: a string as for TEXT_MATCH, or an array of tokens. Zero if it has none of the words.",
		"BM25('commons', name) > 0 FROM _system.workspaces WHERE name = 'commons'", "true")
	f.describe("rank_fusion", "(x [DESC|ASC] [weight], ...) [OPTION(k = 60)]", "The sum of weight / (k + the row's rank by x), greatest x first. A null adds nothing.",
		"RANK_FUSION(x, y ASC 3) OPTION(k = 0) FROM (VALUES (1, 2), (2, 1)) AS t(x, y) ORDER BY x LIMIT 1", "2.0")
}

// eachMatch applies f to the first argument of each row, with the matcher for the second and the options in the third.
func eachMatch[R sqlType](c *Call, f func(*text.Matcher, value.Value) (R, error)) error {
	texts, queries, options := c.Args[0], arg[string](c, 1), arg[object](c, 2)
	var m *text.Matcher
	return eachRow(c, func(i int) (result R, err error) {
		if m == nil || !c.Args[1].Const || !c.Args[2].Const {
			m, err = withOptions(c, queries.at(i), options.at(i), func(o text.Options) (*text.Matcher, error) {
				q, err := text.Parse(queries.at(i), o)
				if err != nil {
					return nil, err
				}
				return text.NewMatcher(q), nil
			})
		}
		if err != nil {
			return result, err
		}
		return f(m, texts.Value(i))
	})
}

// withOptions returns what prepare makes of some options, which it calls once for them and a key.
func withOptions[T any](c *Call, key string, options object, prepare func(text.Options) (T, error)) (T, error) {
	c.buf = append(value.AppendBinary(c.buffer(), options.Value), key...)
	return remember(c, value.Borrow(c.buf), func(string) (result T, _ error) {
		o, err := text.ParseOptions(options.Value)
		if err != nil {
			return result, err
		}
		return prepare(o)
	})
}

func tokenize(c *Call, s string, options object) (array, error) {
	a, err := withOptions(c, "", options, func(o text.Options) (*text.Analyzer, error) { return text.NewAnalyzer(o.Analysis), nil })
	if err != nil {
		return array{}, err
	}
	list := c.elements()
	a.Each(value.NewString(s), func(t text.Token) {
		token := s[t.Start:t.End]
		if err == nil && token != t.Text {
			token, err = c.text(append(c.buffer(), t.Text...))
		}
		if err == nil {
			list, err = append(list, value.NewString(token)), fits(int64(len(list)), valueSize)
		}
	})
	if err != nil {
		return array{}, err
	}
	return c.array(list)
}

// maxRunTerms keeps the work of LONGEST_RUN in step with the length of a row.
const maxRunTerms = 1024

func longestRun(c *Call, tokens, terms array) (int64, error) {
	if len(terms.Elems()) > maxRunTerms {
		return 0, problemf("a proximity range may have at most %d terms", maxRunTerms)
	}
	// runs[j] is the length of the run that ends at the last token and before term j.
	runs, longest := slices.Grow(c.bits[:0], len(terms.Elems())+1)[:len(terms.Elems())+1], uint64(0)
	c.bits = runs
	clear(runs)
	for _, token := range tokens.Elems() {
		for j, term := range slices.Backward(terms.Elems()) {
			if runs[j+1] = 0; equals(token, term) {
				runs[j+1] = runs[j] + 1
			}
			longest = max(longest, runs[j+1])
		}
	}
	return int64(longest), nil
}

// LikePieces returns the literal texts that every match of a LIKE pattern has.
func LikePieces(pattern, escape string) (pieces []string) {
	for _, run := range compileLike(pattern, escape, false) {
		pieces = append(pieces, run.pieces...)
	}
	return pieces
}
