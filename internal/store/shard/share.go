package shard

// Only returns the snapshot as it would be with just some of its parts. The result lasts as long as s is held, and is
// not itself released.
func (s *Snapshot) Only(parts []Part) *Snapshot {
	return &Snapshot{Parts: parts, Offset: s.Offset, facts: s.facts}
}
