package segment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

// leadsTo reports whether a value at a path passes a test.
func leadsTo(v value.Value, path value.Path, test func(value.Value) bool) bool {
	switch {
	case len(path) == 0:
		return test(v)
	case path[0].Index != value.AnyElement:
		return leadsTo(v.At(path[:1]), path[1:], test)
	}
	return v.Kind() == value.Array && slices.ContainsFunc(v.Elems(), func(e value.Value) bool { return leadsTo(e, path[1:], test) })
}

func passes(doc value.Value, term Term) bool {
	return leadsTo(doc, term.Path, func(v value.Value) bool {
		if term.Cast && !v.IsNull() {
			var ok bool
			if v, ok = value.TryCast(v, value.Timestamp); !ok {
				return true // The filter must see it, and fail.
			}
		}
		return !v.IsNull() && slices.ContainsFunc(term.Ranges, func(r Range) bool {
			return value.Compare(r.Lo, v) <= 0 && (r.Hi.IsNull() || value.Compare(v, r.Hi) <= 0)
		})
	})
}

// TestSkimmingLosesNoRow queries old and new views of a growing tail, whose last rows have values of other kinds.
func TestSkimmingLosesNoRow(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	moment := func() string { return fmt.Sprintf("2026-01-01T10:%02d:00+0%d:00", r.IntN(60), r.IntN(9)) }
	word := func() string { return fmt.Sprint("w", r.IntN(100)) }
	b, docs, views := NewBuilder(), []value.Value{}, []*Table{}
	for i := range 2000 {
		text := fmt.Sprintf(`{"n": %d, "s": %q, "t": %q, "%c": %d, "list": [{"k": [%q, null, %q]}, 1, {"k": []}, {"k": [%q]}]}`,
			r.IntN(100), word(), moment(), 'a'+r.IntN(3), r.IntN(100), word(), word(), word())
		if i%7 == 0 {
			text = `{"s": null, "list": []}`
		} else if i > 1900 {
			text = fmt.Sprintf(`{"n": %d.0, "s": 1, "t": "soon"}`, r.IntN(100))
		}
		doc, err := value.ParseJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		b.Add(doc)
		if docs = append(docs, doc); len(docs)%400 == 0 {
			views = append(views, b.View())
		}
	}
	term := func() Term {
		n, w, each := r.Int64N(100), value.NewString(word()), value.Step{Index: value.AnyElement}
		switch r.IntN(5) {
		case 0:
			return Term{Path: value.Path{{Key: "s"}}, Ranges: []Range{{Lo: w, Hi: w}}}
		case 1:
			return Term{Path: value.Path{{Key: "list"}, each, {Key: "k"}, each}, Ranges: []Range{{Lo: w, Hi: w}}}
		case 2:
			from, _ := value.TryCast(value.NewString(moment()), value.Timestamp)
			return Term{Path: value.Path{{Key: "t"}}, Cast: true, Ranges: []Range{{Lo: from, Hi: value.NewWord(value.Timestamp, from.Word()+n*6e6)}}}
		}
		ranges := []Range{{Lo: value.NewInt(n), Hi: value.NewInt(n + 3)}, {Lo: value.NewInt(98)}}
		return Term{Path: value.Path{{Key: []string{"n", "a"}[r.IntN(2)]}}, Ranges: ranges}
	}
	narrowed := 0
	for range 500 {
		table, predicates := views[r.IntN(len(views))], make([]Predicate, 1+r.IntN(2))
		for i := range predicates {
			predicates[i] = Predicate{term(), term()}[:1+r.IntN(2)]
		}
		s, found := table.Filter(predicates).Select(nil, Cheapest), map[uint32]bool{}
		for i := range s.Pieces() {
			rows := s.Piece(i, new(Matcher))
			for j := range rows.N {
				found[rows.Get(j)] = true
			}
		}
		for row, doc := range docs[:table.Rows()] {
			fails := func(p Predicate) bool {
				return !slices.ContainsFunc(p, func(term Term) bool { return passes(doc, term) })
			}
			if !found[uint32(row)] && !slices.ContainsFunc(predicates, fails) || slices.Contains(s.Answered, true) {
				t.Fatalf("row %d, %v, with %v: answered %v", row, doc, predicates, s.Answered)
			}
		}
		if len(found) < table.Rows() {
			narrowed++
		}
	}
	if narrowed < 400 {
		t.Errorf("only %d of 500 were narrowed", narrowed)
	}
}
