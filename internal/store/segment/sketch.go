package segment

import (
	"github.com/axiomhq/hyperloglog"

	"github.com/basalt-db/basalt/internal/value"
)

// sketchPrecision gives 1 KiB sketches that err by about 3%.
const sketchPrecision = 10

// minSketched is the fewest values for which a sketch is stored; a shorter column is smaller than its sketch.
const minSketched = 4096

func newSketch() *hyperloglog.Sketch {
	s, err := hyperloglog.NewSketch(sketchPrecision, false)
	if err != nil {
		panic(err)
	}
	return s
}

func (e *encoder) writeSketch(c *column, n int, distinct func(i int) (value.Value, bool)) {
	if c.Present.Count < minSketched {
		return
	}
	s := newSketch()
	for i := range n {
		if v, isNew := distinct(i); isNew {
			s.InsertHash(value.Hash(v))
		}
	}
	encoded, err := s.MarshalBinary()
	if err != nil {
		panic(err)
	}
	e.putInSummary(&c.Index.Sketch, encoded)
}

func (e *encoder) writeNumberSketch(c *column, sortedCodes []uint64) {
	if c.UUID { // Its texts are sketched.
		return
	}
	e.writeSketch(c, len(sortedCodes), func(i int) (value.Value, bool) {
		return value.NewWord(c.entryKind(), c.Numbers.word(c.Kind, sortedCodes[i])), i == 0 || sortedCodes[i] != sortedCodes[i-1]
	})
}

func (e *encoder) writeTextSketch(c *column, texts []string) {
	e.writeSketch(c, len(texts), func(i int) (value.Value, bool) { return value.NewText(c.Kind, texts[i]), true })
}

// Distinct estimates how many different scalars the tables' columns hold at a path, dead rows included.
func Distinct(tables []*Table, path value.Path) (int64, error) {
	all := newSketch()
	var a arena
	for _, t := range tables {
		if t.Distant() {
			t.file.remote.Prefetch(int64(t.file.summary), int64(t.file.body-t.file.summary))
		}
	}
	for _, t := range tables {
		n, _, rest := t.root.descend(path)
		if len(rest) > 0 {
			continue
		}
		for _, c := range n.columns {
			if c.Index != nil && c.Index.Sketch.Length > 0 {
				s := newSketch()
				if err := s.UnmarshalBinary(c.Index.Sketch.bytes(0, c.Index.Sketch.Length)); err != nil {
					return 0, err
				}
				if err := all.Merge(s); err != nil {
					return 0, err
				}
			} else if c.Kind.IsWord() || c.Kind.IsText() {
				for i := range c.Present.Count {
					a.reset()
					all.InsertHash(value.Hash(c.value(i, &a)))
				}
			}
		}
	}
	return int64(all.Estimate()), nil
}
