package segment

// Scans reports whether the selection tests columns and lists nothing, so that [Selection.Sift] may be used.
func (s *Selection) Scans() bool { return len(s.blocks) > 0 }

// Sift returns those of at most a batch of ascending live rows that the selection has. They may live in m.
func (s *Selection) Sift(rows []uint32, m *Matcher) []uint32 {
	kept := m.probe(s.tests, rows)
	return kept.At[:kept.N]
}
