package source

import (
	"errors"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// A source that is behind builds segments directly. It commits at least this often,
	bulkSpan = 3 * time.Second
	// and as soon as it has been quiet for this long,
	bulkPatience = 100 * time.Millisecond
	// or its changes are no older than this.
	caughtUp = 500 * time.Millisecond
	// mostKept is how many bytes of a transaction's records are kept in case the shard refuses one.
	mostKept = 64 << 20
)

var errUnfinished = errors.New("the source stopped inside a transaction")

// A commit is changes on their way into one log entry, or in bulk into a few.
type commit struct {
	feed   *Feed
	target ingest.Target
	state  state
	whole  group // The marks so far.
}

// target returns the way into the collection, which holds until done.
func (f *Feed) target() (t ingest.Target, done func()) {
	t, done = f.runner.Sink.Target()
	t.Shard = f.shards
	return t, done
}

// commitAll commits what writers queue until the feed ends. Whatever gathers during one sync shares the next.
func (f *Feed) commitAll() error {
	groups, step := f.take(0)
	for len(groups) > 0 {
		var err error
		if groups, step, err = f.commitSome(groups, step); errors.Is(err, errUnfinished) {
			return nil
		} else if err != nil {
			return err
		}
		if len(groups) == 0 {
			groups, step = f.take(0)
		}
	}
	return nil
}

// commitSome commits groups and perhaps more. It returns those that it took from the queue and left.
func (f *Feed) commitSome(groups []*group, s step) (left []*group, next step, err error) {
	r := f.runner
	target, done := f.target()
	defer done()
	c := &commit{feed: f, target: target, state: r.state()}
	if s == begins {
		c.state.Snapshot++
	}
	if c.state.Copying = s == begins || c.state.Copying && s != ends; r.Mirror {
		c.target.Origin = r.origin(c.state.Snapshot)
	}
	if len(groups) > 2 && groups[0].behind() && !groups[0].solitary && s == noStep {
		left, next, err = c.bulk(groups)
	} else {
		err = c.transact(groups, s)
	}
	if err != nil {
		return nil, noStep, err
	}
	r.committed(c.whole.time)
	for _, durable := range c.whole.durable {
		durable()
	}
	return left, next, nil
}

// prepared is a group and what its records come to.
type prepared struct {
	*group
	ingest.Prepared
}

// each parses groups on all cores, keeps their bad records, and passes them to use in order.
func (c *commit) each(groups []*group, use func(*prepared) error) error {
	results := make([]prepared, len(groups))
	done := make([]chan error, len(groups))
	for i, g := range groups {
		results[i].group, done[i] = g, make(chan error, 1)
		prepare := func() {
			done[i] <- fault.Guard(func() (err error) {
				results[i].Prepared, err = c.target.Prepare(g.records)
				return err
			})
		}
		if len(groups) == 1 {
			prepare()
		} else {
			cpu.Busy()
			go prepare()
		}
	}
	for i := range results {
		if err := <-done[i]; err != nil {
			return err
		}
		p := &results[i]
		for _, refusal := range p.Refused {
			p.refused = append(p.refused, p.rejected(refusal.Record, refusal.Err))
		}
		if err := c.reject(p.refused); err != nil {
			return err
		}
		if p.foresee != nil {
			if err := p.foresee(p, shard.Batch{Pieces: []shard.Piece{p.Piece}, Check: c.target.Check()}); err != nil {
				return err
			}
		}
		c.state.count(p)
		c.whole.absorb(&group{positions: p.positions, time: p.time, atEnd: p.atEnd, durable: p.durable})
		if err := use(p); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) rejected(i int, reason error) Rejected {
	r := Rejected{At: g.at[i], Err: reason}
	if g.records != nil {
		r.Record = &g.records[i]
	}
	return r
}

// reject makes bad records durable. That comes before the position passes them, so a crash can only repeat it.
func (c *commit) reject(bad []Rejected) error {
	if len(bad) == 0 {
		return nil
	}
	c.state.Refused += int64(len(bad))
	return c.feed.runner.Sink.Reject(c.feed.ctx, bad)
}

func (c *commit) mark() shard.Mark {
	prefix := c.feed.runner.prefix()
	positions := map[string]string{c.feed.runner.ID: c.state.encode()}
	for name, position := range c.whole.positions {
		positions[prefix+name] = position
	}
	return shard.Mark{Positions: positions}
}

// behind reports whether the changes are old, or of unknown age.
func (g *group) behind() bool { return time.Since(g.time) > caughtUp }

// bulk loads groups, and those that keep coming, straight into segments. A group is one piece, and so visible whole.
func (c *commit) bulk(groups []*group) (left []*group, s step, err error) {
	load := c.target.Shard.NewLoad(c.feed.ctx)
	defer load.Abort()
	for until := time.Now().Add(bulkSpan); len(groups) > 0 && !groups[0].solitary && s == noStep; groups, s = c.feed.take(bulkPatience) {
		err := c.each(groups, func(p *prepared) error {
			if p.Piece.Changes == nil && c.target.Shard.Rules().Plain() {
				return load.Add(p.Piece, func([]shard.Skip) shard.Mark { return c.mark() })
			}
			if _, err := load.Flush(); err != nil {
				return err
			}
			return c.apply(func(t *transaction) error { return t.add(p) })
		})
		if groups = nil; err != nil {
			return nil, noStep, err
		} else if time.Now().After(until) || !c.whole.behind() || c.whole.atEnd {
			break
		}
	}
	_, err = load.Finish()
	return groups, s, err
}

// transact commits groups, and the rest of their transaction if it is open, as one.
func (c *commit) transact(groups []*group, s step) error {
	return c.apply(func(t *transaction) error {
		for {
			if err := c.each(groups, t.add); err != nil {
				return err
			} else if !groups[len(groups)-1].open {
				break
			}
			if groups, _ = c.feed.take(0); len(groups) == 0 {
				return errUnfinished
			}
		}
		if s == ends {
			return t.sweep(c.state.Snapshot)
		}
		return nil
	})
}

// A transaction is a shard's, with what is needed to truncate within it and to account for skipped changes.
type transaction struct {
	*commit
	tx      *shard.Txn
	added   []added
	kept    int
	written []string // The ids, if the source may truncate later in the transaction.
}

// added is a run of a transaction's changes. Those of a sweep have no group.
type added struct {
	changes int
	group   *group
	from    []int32
}

func (c *commit) apply(fill func(*transaction) error) error {
	_, err := c.target.Shard.Transact(c.feed.ctx, func(tx *shard.Txn) error {
		t := &transaction{commit: c, tx: tx}
		tx.Check, tx.Settle = c.target.Check(), t.settle
		return fill(t)
	})
	return err
}

func (t *transaction) add(p *prepared) error {
	t.added = append(t.added, added{p.Piece.Len(), p.group, p.From})
	if t.kept += p.size; t.kept > mostKept {
		p.records = nil
	}
	if p.open && t.feed.runner.Mirror {
		for _, id := range p.Piece.IDs(nil) {
			t.written = append(t.written, value.NewString(id).Clone().Text())
		}
	}
	if err := t.tx.Add(p.Piece); err != nil || !p.truncate {
		return err
	}
	written := t.written
	t.written = nil
	if err := t.delete(written); err != nil {
		return err
	}
	return t.sweep(t.state.Snapshot + 1)
}

// sweep deletes the stored documents of this source that are of a snapshot before the given one.
func (t *transaction) sweep(snapshot int64) error {
	stored, err := t.target.Shard.Snapshot(t.feed.ctx)
	if err != nil {
		return err
	}
	defer stored.Release()
	for _, part := range stored.Parts {
		var ids []string
		for row := range uint32(part.Table.Rows()) {
			if part.Dead.Has(row) {
				continue
			}
			origin := part.Table.Field(row, document.Meta)
			if id := origin.Field(originSource); id.Kind() == value.String && id.Text() == t.feed.runner.ID && origin.Field(originSnapshot).Word() < snapshot {
				ids = append(ids, part.Table.Field(row, document.ID).Clone().Text())
			}
		}
		if err := t.delete(ids); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) delete(ids []string) error {
	for len(ids) > 0 {
		changes := make([]shard.Change, min(len(ids), 1<<14))
		for i := range changes {
			changes[i] = shard.Change{Op: shard.Delete, ID: ids[i]}
		}
		ids, t.added = ids[len(changes):], append(t.added, added{changes: len(changes)})
		if err := t.tx.Add(shard.Piece{Changes: changes}); err != nil {
			return err
		}
	}
	return nil
}

// settle keeps the records that the shard refuses, and sets the mark.
func (t *transaction) settle(skips []shard.Skip) error {
	var bad []Rejected
	runs, first := t.added, 0
	for _, skip := range skips {
		for ; skip.Index >= first+runs[0].changes; runs = runs[1:] {
			first += runs[0].changes
		}
		if run := runs[0]; skip.Err != nil && run.from != nil {
			bad = append(bad, run.group.rejected(int(run.from[skip.Index-first]), skip.Err))
		}
	}
	err := t.reject(bad)
	t.tx.Mark = t.mark()
	return err
}
