package source

// Combines reports whether the collection has keep_first or merge_rules. Its documents are then no copy of what upstream
// holds, and records should be marked as events.
func (f *Feed) Combines() bool {
	if f.sampled != nil {
		return false
	}
	rules := f.runner.Shard.Rules()
	return rules.KeepFirst || len(rules.Merge) > 0
}
