package shard

// Positions returns how far every source has got. The caller must not change the map.
func (s *Shard) Positions() map[string]string { return s.current.Load().positions }

// Plain reports whether a Put simply replaces, so that a row cannot be skipped.
func (r *Rules) Plain() bool { return r.plain() }
