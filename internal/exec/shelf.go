package exec

import (
	"sync"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// Rows are shelved in 1<<shelfBits parts, so that the groups of one fit the cache when those of all would not.
	shelfBits  = 7
	shelfParts = 1 << shelfBits
	// They are sorted into parts so many at a time, which makes each part's share worth a copy.
	shelfStage = 16 * vector.Size
	// A full page for each part takes 2 MiB a column, however few the rows. Past so many columns, first pages start empty.
	maxRoomyColumns = 16
)

// shelf holds one goroutine's rows in memory, in parts by the hash of their keys.
type shelf struct {
	parts [shelfParts][]page
	bytes int

	*shelver
}

// shelver is the room that sorting rows into parts takes.
type shelver struct {
	hasher group.Hasher
	staged []vector.Vector
	places []uint8 // The part of each staged row.
	order  []uint32
	piece  vector.Vector
}

// page is the columns of at most a batch of rows.
type page []*vector.Vector

// The pools spare a query the page faults and the clearing of new memory, which cost more than filling it.
var (
	shelvers    = sync.Pool{New: func() any { return new(shelver) }}
	pageColumns = sync.Pool{New: func() any { return &vector.Vector{Words: make([]int64, 0, vector.Size)} }}
)

// add copies rows whose first columns are their keys.
func (s *shelf) add(columns []*vector.Vector, keys int) {
	if s.shelver == nil {
		s.shelver = shelvers.Get().(*shelver)
		s.staged = vector.Resize(s.staged, len(columns))
	}
	for i, column := range columns {
		extend(&s.staged[i], column)
	}
	hashes, known := s.hasher.Hash(columns[:keys]), len(s.places)
	s.places = vector.Room(s.places, len(hashes))[:known+len(hashes)]
	for i, added := 0, s.places[known:]; i < len(added); i++ {
		added[i] = uint8(hashes[i] >> (32 - shelfBits))
	}
	s.bytes += batchBytes(columns)
	if len(s.places) >= shelfStage {
		s.sort()
	}
}

// extend is [vector.Vector.Append] that lets a column stay constant.
func extend(to, from *vector.Vector) {
	switch {
	case from.Const && from.Kind.IsWord() && (to.N == 0 || to.Const && to.Kind == from.Kind && to.Words[0] == from.Words[0]):
		to.SetConst(from.Value(0), to.N+from.N)
	case to.Const:
		var before vector.Vector
		before.SetConst(to.Value(0), to.N)
		to.Reset(value.Undefined, 0)
		to.Append(&before)
		fallthrough
	default:
		to.Append(from)
	}
}

// sort moves the staged rows to the pages of their parts.
func (s *shelf) sort() {
	var ends [1 << 8]uint32
	parts := s.places
	for _, part := range parts {
		ends[part]++
	}
	start := uint32(0)
	for part, n := range ends[:shelfParts] {
		ends[part], start = start, start+n
	}
	s.order = vector.Resize(s.order, len(parts))
	order := s.order
	for row, part := range parts {
		at := ends[part]
		order[at], ends[part] = uint32(row), at+1
	}
	for i := range s.staged {
		start = 0
		for part, end := range ends[:shelfParts] {
			s.put(part, i, order[start:end])
			start = end
		}
		s.staged[i].Reset(value.Undefined, 0)
	}
	s.places = parts[:0]
}

// put adds some staged rows of a column to a part. The first column makes the pages, and the others follow it.
func (s *shelf) put(part, column int, rows []uint32) {
	pages := s.parts[part]
	at := len(pages)
	for at > 0 && pages[at-1][column].N < vector.Size {
		at--
	}
	for ; len(rows) > 0; at++ {
		if at == len(pages) {
			fresh := make(page, len(s.staged))
			for i := range fresh {
				if at == 0 && len(fresh) > maxRoomyColumns {
					fresh[i] = new(vector.Vector)
				} else {
					fresh[i] = pageColumns.Get().(*vector.Vector)
				}
			}
			pages = append(pages, fresh)
		}
		to := pages[at][column]
		n := min(len(rows), vector.Size-to.N)
		s.piece.Take(&s.staged[column], rows[:n])
		extend(to, &s.piece)
		rows = rows[n:]
	}
	s.parts[part] = pages
}

// close ends the adding.
func (s *shelf) close() {
	if s.shelver != nil {
		s.sort()
		shelvers.Put(s.shelver)
		s.shelver = nil
	}
}

// take gives each page of a part to visit, and frees it. Goroutines may take different parts at once.
func (s *shelf) take(part int, visit func(columns []*vector.Vector) error) error {
	pages := s.parts[part]
	s.parts[part] = nil
	for _, p := range pages {
		if err := visit(p); err != nil {
			return err
		}
		for _, column := range p {
			if cap(column.Words) >= vector.Size {
				*column = vector.Vector{Words: column.Words[:0]}
				pageColumns.Put(column)
			}
		}
	}
	return nil
}
