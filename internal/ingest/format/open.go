package format

import (
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
)

// maxExplained is how many bad JSON records of a chunk are read again to find what is wrong with them.
const maxExplained = 1000

func (r *Reader) open(opts Options) error {
	s, err := r.unwrap()
	if err == nil {
		s, err = s.text(opts.Encoding)
	}
	if err != nil {
		return err
	}
	r.chunks = jsondoc.Chunks{Splitter: jsondoc.NewSplitter(s, record.ChunkSize), MaxExplained: maxExplained}
	return nil
}
