package shard

// Only returns the snapshot as it would be with just some of its parts. The result lasts as long as s is held, and is
// not itself released.
func (s *Snapshot) Only(parts []Part) *Snapshot {
	return &Snapshot{Parts: parts, Offset: s.Offset, facts: s.facts}
}

// Expiring returns one shard's snapshot without the rows that another node's lacks for having expired, so that neither
// clocks nor delays make the two differ. It takes over the caller's use of s.
func (s *Snapshot) Expiring(as At) *Snapshot {
	if as.Time == 0 || s.rules.Retention == 0 {
		return s
	}
	return s.asOf(as.Time)
}

// Retain adds a use of a snapshot that the caller holds, and returns it.
func (s *Snapshot) Retain() *Snapshot {
	s.refs.Add(1)
	return s
}

// Stored returns the bytes of a part's files: none for a tail.
func (p *Part) Stored() (bytes int64) {
	for f := range p.files {
		bytes += int64(len(f.data.Bytes()))
	}
	return bytes
}

// Warm fetches a segment's files and checks them, which spares queries that work.
func (p *Part) Warm() error {
	for f := range p.files {
		if err := f.data.Fetch(0, int64(len(f.data.Bytes()))); err != nil {
			return err
		}
	}
	return p.Table.Verify()
}
