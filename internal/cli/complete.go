package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/reeflective/readline"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
)

const (
	// completePatience is how long a press of Tab waits for the server.
	completePatience = 2 * time.Second
	// anyElement stands in a path for the elements of an array, as it does in what DESCRIBE gives.
	anyElement = "*"

	listCollections = `SELECT workspace, name, 'collection' AS kind FROM _system.collections
		UNION ALL SELECT workspace, name, 'view' FROM _system.views
		UNION ALL SELECT workspace, name, 'alias' FROM _system.aliases ORDER BY 1, 2`
)

var (
	// The parser knows most keywords only where it expects them, so it has no list of these.
	keywords = sync.OnceValue(func() []string {
		all := strings.Fields(`AGGREGATING ALIAS ALIASES ALL ALTER ANALYZE API ASC BY CANCEL CAST COLLECTION COLLECTIONS CONFLICT COPY
			CREATE DEFAULT DELETE DESC DESCRIBE DROP EXISTS EXPLAIN FOR GRANT HINT IF INDEX INDEXES INSERT INTEGRATION INTEGRATIONS LOCATION LOCATIONS
			INTERVAL KEY LAMBDA NULLS OVER PARTITION PRIMARY QUERY RECURSIVE REPLACE REVOKE ROLE ROLES SET SHOW SIMILARITY SOURCE
			SOURCES TABLE TRUNCATE TRY_CAST UNNEST UPDATE USER USERS VACUUM VALUES VIEW VIEWS WORKSPACE WORKSPACES`)
		for word := range syntax.Keywords() {
			all = append(all, word)
		}
		slices.Sort(all)
		return slices.Compact(all)
	})
	// A collection's name comes after these.
	beforeCollection = strings.Fields("COLLECTION COPY DESCRIBE FROM INTO JOIN TABLE TRUNCATE UPDATE VACUUM VIEW")
)

func isKeyword(t syntax.Token) bool {
	_, found := slices.BinarySearch(keywords(), strings.ToUpper(t.Text))
	return found
}

// completer suggests what may come next in a statement. If the server does not answer, it suggests less.
type completer struct {
	client      *client
	collections []listed
	fields      map[string][]described // By a collection's name in SQL.
}

type listed struct{ Workspace, Name string }

type described struct {
	Field []string
	Type  string
}

func newCompleter(c *client) *completer {
	return &completer{client: c, fields: map[string][]described{}}
}

// forget drops what the server has said, which a statement may change.
func (c *completer) forget() { *c = *newCompleter(c.client) }

// suggestions are the ways to finish a dotted name.
type suggestions struct {
	head    string // The text up to and with the last dot.
	partial string // The rest.
	found   []readline.Completion
}

// add suggests a word, which the list shows before its note, unless it does not fit what is typed, is there already, or
// would upset a terminal.
func (s *suggestions) add(word, note string) {
	const most = 500
	if len(s.found) < most && strings.HasPrefix(strings.ToLower(word), strings.ToLower(s.partial)) && printable(word) == word &&
		!slices.ContainsFunc(s.found, func(c readline.Completion) bool { return c.Value == s.head+word }) {
		s.found = append(s.found, readline.Completion{Value: s.head + word, Display: word + note})
	}
}

// addName suggests a name, in quotes if it needs them or they are typed.
func (s *suggestions) addName(name, note string) {
	spelled := syntax.QuoteName(name)
	bare := spelled == name || s.head != "" && isKeyword(syntax.Token{Text: name}) // After a dot, any word is a name.
	switch {
	case strings.HasPrefix(s.partial, `"`):
		spelled = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	case bare:
		spelled = name
	}
	s.add(spelled, note)
}

// addWord suggests a keyword or a function, in the case that is being typed.
func (s *suggestions) addWord(word, note string) {
	if word = strings.ToUpper(word); s.partial == strings.ToLower(s.partial) {
		word = strings.ToLower(word)
	}
	s.add(word, note)
}

// complete takes the text on each side of the cursor. It returns the end of the first, and what may replace that.
func (c *completer) complete(ctx context.Context, before, after string) (typed string, found []readline.Completion) {
	ctx, cancel := context.WithTimeout(ctx, completePatience)
	defer cancel()
	if rest, ok := strings.CutPrefix(before, `\d `); ok {
		before = "DESCRIBE " + rest
	}
	tokens, s := statementAt(before, len(before)), &suggestions{}
	start := len(before)
	if last := len(tokens) - 1; last >= 0 && tokens[last].End() == start {
		switch t := tokens[last]; {
		case t.Class == syntax.ClassWord || t.Class == syntax.ClassUnclosed && t.Text[0] == '"':
			s.partial, start, tokens = t.Text, t.Start, tokens[:last]
		case t.Class != syntax.ClassOther:
			return "", nil
		}
	}
	path, tokens, first := pathBefore(tokens, start)
	s.head = before[first:start]
	switch {
	case len(tokens) > 0 && slices.Contains(beforeCollection, strings.ToUpper(tokens[len(tokens)-1].Text)):
		c.suggestCollections(ctx, s, path)
	case len(tokens) == 0:
		suggestKeywords(s)
	default:
		c.suggestFields(ctx, s, relations(statementAt(before+after, len(before))), path)
		if s.head == "" && s.partial != "" {
			suggestKeywords(s)
			suggestFunctions(s)
		}
	}
	if s.head+s.partial == "" && len(tokens) > 0 && !unicode.IsSpace(rune(before[len(before)-1])) {
		// Given no text to replace, the editor would take everything since the last space.
		s.head = tokens[len(tokens)-1].Text
		for i := range s.found {
			s.found[i].Value = s.head + s.found[i].Value
		}
	}
	return s.head + s.partial, s.found
}

func suggestKeywords(s *suggestions) {
	for _, word := range keywords() {
		s.addWord(word, "")
	}
}

func suggestFunctions(s *suggestions) {
	for _, e := range function.Entries() {
		for _, name := range e.Names {
			if _, arguments, isCall := strings.Cut(e.Signature, "("); isCall && unicode.IsLetter(rune(name[0])) {
				arguments, _, _ = strings.Cut(arguments, "), ") // Other forms follow.
				s.addWord(name+"(", strings.TrimSuffix(arguments, ")")+")")
			}
		}
	}
}

func (c *completer) suggestCollections(ctx context.Context, s *suggestions, path []string) {
	if c.collections == nil {
		c.collections, _ = rowsOf[listed](ctx, c.client, listCollections)
	}
	for _, l := range c.collections {
		if l.Workspace == cmp.Or(strings.Join(path, "."), db.DefaultWorkspace) {
			s.addName(l.Name, "")
		} else if len(path) == 0 {
			s.add(syntax.QuoteName(l.Workspace)+".", "")
		}
	}
}

func (c *completer) suggestFields(ctx context.Context, s *suggestions, from []relation, path []string) {
	for _, r := range resolve(from, path) {
		fields, known := c.fields[r.collection]
		if !known {
			fields, _ = rowsOf[described](ctx, c.client, "DESCRIBE "+r.collection)
			c.fields[r.collection] = fields
		}
		for _, f := range fields {
			if last := len(f.Field) - 1; last >= 0 && slices.Equal(f.Field[:last], r.path) && f.Field[last] != anyElement {
				s.addName(f.Field[last], " ("+f.Type+")")
			}
		}
	}
	for _, r := range from {
		if len(path) == 0 && s.partial != "" {
			s.addName(r.alias, "")
		}
	}
}

// statementAt returns the tokens of the statement around a byte offset.
func statementAt(script string, offset int) (tokens []syntax.Token) {
	for t := range syntax.Tokens(script) {
		if t.Text == ";" && t.Start >= offset {
			break
		} else if tokens = append(tokens, t); t.Text == ";" {
			tokens = nil
		}
	}
	return tokens
}

// pathBefore takes a path such as a.b[1]. off the end of tokens, if one ends at offset, and says where it starts.
func pathBefore(tokens []syntax.Token, offset int) (path []string, rest []syntax.Token, start int) {
	for n := len(tokens); n >= 2 && tokens[n-1].Text == "." && tokens[n-1].End() == offset; n = len(tokens) {
		var elements []string
		for n--; n >= 4 && tokens[n-1].Text == "]" && tokens[n-3].Text == "["; n -= 3 {
			elements = append(elements, anyElement)
		}
		name, ok := tokens[n-1].Name()
		if !ok {
			break
		}
		path, offset, tokens = slices.Concat([]string{name}, elements, path), tokens[n-1].Start, tokens[:n-1]
	}
	return path, tokens, offset
}

// relation is a name for the values at a path of a collection: its documents, or the elements of an array.
type relation struct {
	alias      string
	collection string // In SQL.
	path       []string
}

// resolve returns the places that a path may mean, whether or not it starts with an alias.
func resolve(from []relation, path []string) (places []relation) {
	for _, r := range from {
		if len(path) > 0 && strings.EqualFold(r.alias, path[0]) {
			return []relation{{collection: r.collection, path: slices.Concat(r.path, path[1:])}}
		} else if r.path == nil {
			places = append(places, relation{collection: r.collection, path: path})
		}
	}
	return places
}

// relations finds what a statement reads. The statement is unfinished, so the parser is of no use.
func relations(tokens []syntax.Token) (from []relation) {
	word := func(i int) string {
		if i >= len(tokens) {
			return ""
		}
		return strings.ToUpper(tokens[i].Text)
	}
	// dotted reads a.b.c at i.
	dotted := func(i int) (names []string, end int) {
		for ; i < len(tokens); i += 2 {
			name, ok := tokens[i].Name()
			if !ok {
				break
			} else if names = append(names, name); word(i+1) != "." {
				return names, i + 1
			}
		}
		return nil, i
	}
	alias := func(i int, otherwise string) string {
		if word(i) == "AS" {
			i++
		}
		if names, _ := dotted(i); len(names) == 1 && !isKeyword(tokens[i]) {
			return names[0]
		}
		return otherwise
	}
	inFrom := false
	for i := range tokens {
		switch w := word(i); {
		case w == "SELECT" || w == "WHERE" || w == "BY" || w == "SET":
			inFrom = false
		case w == "UNNEST" && word(i+1) == "(":
			path, end := dotted(i + 2)
			for _, r := range resolve(from, path) {
				if r.alias = alias(end+1, ""); r.alias != "" {
					r.path = slices.Concat(r.path, []string{anyElement})
					from = append(from, r)
				}
			}
		case w == "FROM" || w == "JOIN" || w == "UPDATE" || w == "INTO" || w == "," && inFrom:
			inFrom = w != "INTO"
			if names, end := dotted(i + 1); len(names) > 0 && word(i+1) != "UNNEST" {
				r := relation{alias: alias(end, names[len(names)-1])}
				for j := range names {
					names[j] = syntax.QuoteName(names[j])
				}
				r.collection = strings.Join(names, ".")
				from = append(from, r)
			}
		}
	}
	return from
}
