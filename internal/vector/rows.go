package vector

// Rows sets out to the given rows of a column, or to every row when rows is nil, fetching no others. It may use room.
func (b *Batch) Rows(column int, rows []uint32, out *Vector, room *[]uint32) {
	switch held := b.holds(column); {
	case held && rows == nil:
		*room = Sequence(*room, 0, b.N)
		out.Take(b.Column(column), *room)
	case held:
		out.Take(b.Column(column), rows)
	default:
		b.source.Fill(column, Compose(b.sourceRows(), rows, room), out)
	}
}

// Compose returns outer[inner[i]], in room if need be. A nil list picks everything.
func Compose(outer, inner []uint32, room *[]uint32) []uint32 {
	switch {
	case outer == nil:
		return inner
	case inner == nil:
		return outer
	}
	*room = Gather(*room, outer, inner)
	return *room
}
