package mirror

import (
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

func TestRefreshNeverTakesARowBack(t *testing.T) {
	layout, _ := NewLayout([]string{"id", "a", "b"}, []string{"id"})
	const kept = -1 // A large value that the log leaves out.
	row := func(cells ...int64) (values []value.Value) {
		for _, n := range cells {
			if values = append(values, value.NewInt(n)); n == kept {
				values[len(values)-1] = value.Value{}
			}
		}
		return values
	}
	c := &changed{rows: map[string]value.Value{}}
	c.note(layout.Put(row(2, 1, 1)))
	c.note(layout.Put(row(2, 2, kept)))
	c.note(layout.Delete(row(3, 0, 0)))
	c.note(layout.Put(row(4, 1, kept)))
	c.note(layout.Put(row(5, 1, kept)))
	c.note(layout.Put(row(5, kept, 2)))
	c.note(layout.Update(row(2, kept, kept), row(6, 3, kept)))
	for id, want := range map[int64]string{1: `{"a":0,"b":0,"id":1}`, 2: "", 3: "", 4: `{"a":1,"b":0,"id":4}`, 5: `{"a":1,"b":2,"id":5}`, 6: ""} {
		r, got := layout.Put(row(id, 0, 0)), ""
		if c.update(&r) {
			got = string(value.AppendJSON(nil, r.Doc))
		}
		if got != want {
			t.Errorf("row %d is written as %q, want %q", id, got, want)
		}
	}
	if c.lost {
		t.Error("a row that was known whole moved, which loses nothing")
	}
	if c.note(layout.Update(row(1, kept, kept), row(7, 1, kept))); !c.lost {
		t.Error("a value that was not refreshed moved, so another pass is due")
	}
}
