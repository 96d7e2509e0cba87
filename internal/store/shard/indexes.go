package shard

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
)

const indexSuffix = ".index"

// indexSlots limits the optional indexes being built in the background, in the whole process.
var indexSlots = newTurn(max(1, cpu.Cores()/4))

// A side is the outcome of building one optional index of a segment: an open file, or the reason for none.
type side struct {
	key   string
	index *index.Index
	file  *file
	err   error
}

// sides is what a segment has and lacks of optional indexes. It is replaced, never changed.
type sides struct {
	rules   *Rules // Those that it was worked out for.
	built   []side
	open    []*index.Index
	missing []index.Definition
}

// Search returns the part with its optional indexes.
func (p *Part) Search() index.Part {
	found := index.Part{Table: p.Table, Dead: p.Dead}
	if p.sides != nil {
		found.Indexes = p.sides.open
	}
	return found
}

// wanted returns the indexes that a segment should have, of which no two have one key.
func (f *file) wanted(rules *Rules) (all []index.Definition) {
	for _, d := range slices.Concat(rules.Indexes, f.unasked) {
		if !slices.ContainsFunc(all, func(other index.Definition) bool { return other.Key() == d.Key() }) {
			all = append(all, d)
		}
	}
	return all
}

// reviewIndexes makes a segment's indexes follow the rules, and retires those that are no longer wanted. The caller is
// the writer.
func (s *Shard) reviewIndexes(p *Part) {
	f := p.file
	if f == nil || p.sides != nil && p.sides.rules == s.rules {
		return
	}
	next, left := &sides{rules: s.rules}, slices.Clone(f.sides)
	for _, d := range f.wanted(s.rules) {
		i := slices.IndexFunc(left, func(x side) bool { return x.key == d.Key() && (!s.state.following || f.offers(x)) })
		if i < 0 && s.state.following {
			if x, ok := s.accept(p, d); ok {
				i, left = len(left), append(left, x)
			}
		}
		if i < 0 {
			next.missing = append(next.missing, d)
			continue
		}
		if x := left[i].index; x != nil {
			next.open = append(next.open, &index.Index{Definition: d, Reader: x.Reader, Size: x.Size})
		}
		next.built, left = append(next.built, left[i]), slices.Delete(left, i, i+1)
	}
	for _, x := range left {
		switch {
		case s.state.following: // The last snapshot that has the file closes it.
		case x.file != nil && x.file.refs.Load() > 0:
			s.retire([]*file{x.file})
		default:
			s.dropSide(x)
		}
	}
	f.sides, p.sides = next.built, next
	if s.shared != nil && !s.state.following {
		s.shared.news = append(s.shared.news, offersOf(p))
	}
}

// dropSide deletes an index that no snapshot has had.
func (s *Shard) dropSide(x side) {
	if x.file != nil {
		x.file.discard()
		s.remove(x.file.name)
	}
}

// indexPrefix starts the name of an index's file. The rest is random, because a dropped index may still be read, and
// not yet deleted, when its like is built.
func (s *Shard) indexPrefix(segment uint64, key string) string {
	return s.fileName(segment, "-"+key+"-")
}

// findIndex returns the place of an index's file among sorted names, or -1.
func (s *Shard) findIndex(names []string, segment uint64, key string) int {
	prefix := s.indexPrefix(segment, key)
	if i, _ := slices.BinarySearch(names, prefix); i < len(names) && strings.HasPrefix(names[i], prefix) {
		return i
	}
	return -1
}

func (s *Shard) openSide(ctx context.Context, p *Part, d index.Definition, name string) (side, error) {
	data, err := s.opts.Bucket.Open(ctx, name)
	if err != nil {
		return side{}, err
	}
	x := side{key: d.Key(), file: s.newFile(name, data)}
	err = fault.Guard(func() (err error) {
		x.index, err = index.Open(name, data, d, p.Table)
		return err
	})
	if err != nil {
		x.file.discard()
		return side{}, err
	}
	s.evictable(x.file)
	if held, ok := x.index.Reader.(interface{ HeapBytes() int64 }); ok {
		x.file.lease.Force(held.HeapBytes())
	}
	return x, nil
}

// restoreIndexes opens the files that are wanted, and deletes the rest. One that does not open is built again.
func (s *Shard) restoreIndexes(ctx context.Context, names []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, indexSuffix) })
	var group errgroup.Group
	group.SetLimit(openingAtOnce)
	for _, p := range s.state.parts.segments() {
		found := map[string]index.Definition{}
		for f := range p.files { // A follower that takes over has some open already.
			if i, ok := slices.BinarySearch(names, f.name); ok {
				names = slices.Delete(names, i, i+1)
			}
		}
		for _, d := range p.file.wanted(s.rules) {
			if slices.ContainsFunc(p.file.sides, func(x side) bool { return x.key == d.Key() }) {
				continue
			}
			if i := s.findIndex(names, p.ID, d.Key()); i >= 0 {
				found[names[i]] = d
				names = slices.Delete(names, i, i+1)
			}
		}
		group.Go(func() error {
			for name, d := range found {
				if x, err := s.openSide(ctx, &p, d, name); err == nil {
					p.file.sides = append(p.file.sides, x)
				} else {
					s.opts.Logger.Warn("an index will be built again", "file", name, "error", err)
					s.remove(name)
				}
			}
			return nil
		})
	}
	_ = group.Wait() // None fails.
	for _, name := range names {
		id := s.segmentOf(name)
		if !loose(id) || s.state.parts.find(id) >= 0 {
			s.remove(name)
		}
	}
}

// buildSide builds one index. It returns an error only if trying again may help.
func (s *Shard) buildSide(ctx context.Context, p *Part, d index.Definition) (x side, err error) {
	name := s.indexPrefix(p.ID, d.Key()) + strings.ToLower(rand.Text()[:8]) + indexSuffix
	err = s.opts.Bucket.Create(ctx, name, func(w io.Writer) error { return index.Write(ctx, w, d, p.Table, s.opts.Memory) })
	if err == nil {
		if x, err = s.openSide(ctx, p, d, name); err == nil {
			return x, nil
		}
	}
	s.remove(name)
	if _, lasting := errors.AsType[index.Failure](err); !lasting {
		return side{}, err
	}
	if errors.Is(err, index.ErrDeclined) {
		return side{key: d.Key()}, nil
	}
	s.opts.Logger.Error("an index cannot be built", "index", d.Label(), "segment", p.file.name, "error", err)
	return side{key: d.Key(), err: err}, nil
}

// buildSides gives a segment its indexes before it is committed. What fails is left to the background.
func (s *Shard) buildSides(ctx context.Context, p *Part) {
	for _, d := range p.file.wanted(s.Rules()) {
		if x, err := s.buildSide(ctx, p, d); err == nil {
			p.file.sides = append(p.file.sides, x)
		}
	}
}

// unindexed returns the smallest segment that lacks an index, so that fresh rows do not wait for a backlog, or nil.
func (s *Snapshot) unindexed() (next *Part) {
	for i := range s.Parts {
		if p := &s.Parts[i]; p.sides != nil && len(p.sides.missing) > 0 && (next == nil || p.size.rows < next.size.rows) {
			next = p
		}
	}
	return next
}

func (s *Shard) indexLane() lane {
	return lane{
		name: "index", turn: newTurn(1), due: func(snap *Snapshot) bool { return snap.unindexed() != nil },
		step: func(ctx context.Context) error { return indexSlots.do(ctx, func() error { return s.indexStep(ctx) }) },
	}
}

// indexStep builds one index that is missing.
func (s *Shard) indexStep(ctx context.Context) error {
	snap := s.acquire()
	defer snap.Release()
	p := snap.unindexed()
	if p == nil {
		return nil
	}
	x, err := s.buildSide(ctx, p, p.sides.missing[0])
	if err != nil {
		return err
	}
	return s.writer.do(context.Background(), func() error {
		i := s.state.parts.find(p.ID)
		if i < 0 { // It was merged meanwhile.
			s.dropSide(x)
			return nil
		}
		p.file.sides, s.state.parts[i].sides = append(slices.Clip(p.file.sides), x), nil
		s.publish()
		s.announce(nil)
		return nil
	})
}

// BuildIndexes returns once every segment has its optional indexes.
func (s *Shard) BuildIndexes(ctx context.Context) error {
	return s.run(ctx, func(ctx context.Context) (err error) {
		for err == nil && s.current.Load().unindexed() != nil {
			err = s.indexer.takeStep(ctx)
		}
		return err
	})
}

// IndexState is how far one index has come.
type IndexState struct {
	index.Definition
	Segments, Built int // Those that should have it, and those that are done.
	Bytes           int64
	Err             error // Why some segment cannot have it.
}

// Indexes returns the state of each defined index, and then of those built unasked.
func (s *Snapshot) Indexes() (states []IndexState) {
	at := map[string]int{}
	state := func(d index.Definition) *IndexState {
		if _, ok := at[d.Key()]; !ok {
			at[d.Key()], states = len(states), append(states, IndexState{Definition: d})
		}
		return &states[at[d.Key()]]
	}
	for _, d := range s.rules.Indexes {
		state(d)
	}
	for _, p := range parts(s.Parts).segments() {
		for _, d := range p.file.wanted(s.rules) {
			st := state(d)
			st.Segments++
			switch i := slices.IndexFunc(p.sides.built, func(x side) bool { return x.key == d.Key() }); {
			case i < 0:
			case p.sides.built[i].err != nil:
				st.Err = p.sides.built[i].err
			case p.sides.built[i].index != nil:
				st.Bytes += p.sides.built[i].index.Size
				fallthrough
			default:
				st.Built++
			}
		}
	}
	return states
}

// files yields a segment's file and those of its indexes.
func (p *Part) files(yield func(*file) bool) {
	if p.file == nil || !yield(p.file) || p.sides == nil {
		return
	}
	for _, x := range p.sides.built {
		if x.file != nil && !yield(x.file) {
			return
		}
	}
}

// verifyIndexes reads every page of a segment's indexes.
func (p *Part) verifyIndexes() (err error) {
	for f := range p.files {
		if f != p.file {
			err = errors.Join(err, index.Verify(f.name, f.data))
		}
	}
	return err
}
