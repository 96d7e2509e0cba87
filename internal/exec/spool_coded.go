package exec

import (
	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// recoder is how one goroutine adds to a column of a spool that keeps strings as codes. The column's dictionary gets
// only the entries that rows use, so each is copied once and not for every row, and whatever reads the column works once
// for each.
type recoder struct {
	dictionary *vector.Vector
	byCode     []uint32 // Each entry's code in the column, or [group.Missing].
	unseen     []uint32 // The codes in the batch that have none.
	entries    vector.Vector
	codes      []uint32
}

func recodable(v *vector.Vector) bool { return v.Dict != nil && v.Kind == value.String }

// prepare does the part of adding v that needs no lock, and returns about how much memory the rest takes.
func (c *recoder) prepare(v *vector.Vector) (bytes int) {
	if !recodable(v) {
		return batchBytes([]*vector.Vector{v})
	}
	if c.dictionary != v.Dict {
		c.dictionary, c.byCode = v.Dict, vector.Resize(c.byCode, v.Dict.N)
		for i := range c.byCode {
			c.byCode[i] = group.Missing
		}
	}
	c.codes, c.unseen = vector.Resize(c.codes, v.N), c.unseen[:0]
	if kernel.Lookup32(c.codes, c.byCode, v.Codes); kernel.Max32(c.codes) != group.Missing {
		return 4 * v.N
	}
	for _, code := range v.Codes {
		if c.byCode[code] == group.Missing {
			c.byCode[code], c.unseen = 0, append(c.unseen, code)
		}
	}
	c.entries.Take(v.Dict, c.unseen)
	c.entries.Hoist()
	return 4*v.N + batchBytes([]*vector.Vector{&c.entries})
}

// add appends v, which has been prepared, to a column. That is flat until it is given codes.
func (c *recoder) add(column, v *vector.Vector) {
	if column.Dict == nil {
		if !recodable(v) {
			column.Append(v)
			return
		}
		*column = vector.Vector{N: column.N, Dict: new(*column), Codes: vector.Sequence(nil, 0, column.N)}
	}
	known := column.Dict.N
	if !recodable(v) {
		column.Dict.Append(v)
		c.codes = vector.Sequence(c.codes, known, v.N)
	} else if len(c.unseen) > 0 {
		column.Dict.Append(&c.entries)
		for i, code := range c.unseen {
			c.byCode[code] = uint32(known + i)
		}
		kernel.Lookup32(c.codes, c.byCode, v.Codes)
	}
	column.Codes = append(vector.Room(column.Codes, v.N), c.codes...)
	column.N, column.Kind = column.N+v.N, column.Dict.Kind
}

// flattenMixed undoes the coding of columns that turned out to hold more than strings.
func flattenMixed(columns []vector.Vector) {
	for i := range columns {
		if v := &columns[i]; v.Dict != nil && !recodable(v) {
			*v = *v.Flat(new(vector.Vector))
		}
	}
}
