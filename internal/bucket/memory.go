package bucket

// InMemory is a [File] that is all on the heap.
type InMemory []byte

// Bytes implements [File].
func (f InMemory) Bytes() []byte { return f }

// Fetch implements [File].
func (InMemory) Fetch(_, _ int64) error { return nil }

// Close implements [File].
func (InMemory) Close() error { return nil }
