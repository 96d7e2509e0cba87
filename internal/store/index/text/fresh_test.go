package text

import (
	"errors"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Queries meet the views of growing rows in any order. Each must see just its own rows, and give back what it held.
func TestFreshRows(t *testing.T) {
	const rows = 3 * stepRows
	path, b := value.Path{{Key: "s"}}, segment.NewBuilder()
	views := []*segment.Table{b.View()}
	for row := range rows {
		text := value.NewString([]string{"red fox", "red hen", "fox red"}[row%3])
		b.Add(value.NewObject([]value.Member{{Key: "s", Value: text}}))
		views = append(views, b.View())
	}
	sealed := index.Part{Indexes: []*index.Index{{Definition: index.Definition{Kind: kind, Path: path}, Reader: new(reader)}}}
	held, room, full := 0, 1<<20, errors.New("full")
	find := func(query string, n int) (index.Rows, error) {
		search, err := index.LookupSearch("text_match")(&index.Call{
			Path: path, Args: []value.Value{{}, value.NewString(query), value.NewObject(nil)},
			Parts: func() []index.Part { return []index.Part{sealed} },
			Pace:  func() error { return nil },
			Hold: func(bytes int) error {
				if held+bytes > room {
					return full
				}
				held += bytes
				return nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		return search.(index.Finder).Find(index.Part{Table: views[n]}).Rows()
	}
	for _, n := range []int{1, 300, 2, rows, 0, 299} {
		for query, kinds := range map[string][]int{"fox": {0, 2}, `"red f"*`: {0}, "-fox": {1}, "hem~1": {1}, "owl": nil} {
			var want []uint32
			for row := range n {
				if slices.Contains(kinds, row%3) {
					want = append(want, uint32(row))
				}
			}
			if got, err := find(query, n); err != nil || !slices.Equal(got.Listed(), want) || held != 0 {
				t.Errorf("%s in %d rows: got %v and %v, holding %d; want %v", query, n, got.Listed(), err, held, want)
			}
		}
	}
	room = 100
	if _, err := find("fox", rows); !errors.Is(err, full) || held != 0 {
		t.Errorf("with no memory: got %v, holding %d", err, held)
	}
}
