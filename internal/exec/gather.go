package exec

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// No row from a leaf goes on until the leaf has reported that it sent them all. So the work of one that fails can be
// done again elsewhere, and nothing is lost or doubled, though the order of the rows differs from one run to the next.

// maxWithheld is how many bytes of a plain scan's rows may wait for their leaf's report. A share that has more is read
// one part at a time, at the pace of the receiver.
var maxWithheld = 16 << 20

var errTooMany = errors.New("the share has too many rows to withhold")

// outcome is what one run of a fragment on a leaf gave.
type outcome struct {
	report
	of     *fragment
	rows   *parcel
	holder holder
}

func (r *run) gather(n *plan.Gather, open opener) error {
	f, err := r.prepare(plan.Travelling(n.Input, n.Read, nil), routing{Parts: 1})
	if err != nil {
		return err
	}
	defer f.free()
	out := sinks{open: open}
	return r.dispatch(f, func(o *outcome) error { return r.unpack(o.rows, out.again()) })
}

// dispatch runs a fragment on the leaves, and gives take each outcome as it comes, on this goroutine.
func (r *run) dispatch(f *fragment, take func(*outcome) error) error {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	outcomes := make(chan *outcome)
	give := func(o *outcome) { outcomes <- o }
	var c crew
	launch := func(work func() error) {
		c.wg.Go(func() {
			if c.do(work); c.stop.Load() {
				cancel()
			}
		})
	}
	if f.stages != nil {
		launch(func() error { return r.runStaged(ctx, f, give) })
	} else {
		for _, slot := range f.busy() {
			launch(func() error { return r.runSlot(ctx, f, slot, give) })
		}
	}
	go func() {
		c.wg.Wait()
		close(outcomes)
	}()

	var queued time.Duration
	for {
		var o *outcome
		if r.wait(func() { o = <-outcomes }); o == nil {
			r.stats.Queue, r.stats.Retries = r.stats.Queue+queued, r.fleet.retries
			return c.err
		}
		r.absorb(o)
		if queued = max(queued, o.Stats.Queue); !c.stop.Load() {
			if c.do(func() error { return take(o) }); c.stop.Load() {
				cancel()
			}
		}
		o.rows.free()
	}
}

// absorb adds a leaf's work to the query's.
func (r *run) absorb(o *outcome) {
	r.stats.add(&o.Stats)
	r.stats.Moved += int64(o.rows.size)
	for i, m := range o.Profiles {
		if p := r.profiles[o.of.nodes[i]]; p != nil {
			p.add(m)
		}
	}
	for _, n := range o.of.nodes {
		if scan, ok := n.(*plan.Scan); ok {
			for _, x := range LayoutOf(r.Snapshots[scan.Source]).Indexes {
				if slices.Contains(o.Stats.Indexes, x.Stored.Name) {
					x.Touch(time.UnixMicro(r.Env.Now))
				}
			}
		}
	}
}

// runSlot runs one slot's share of a fragment that depends on no other leaf.
func (r *run) runSlot(ctx context.Context, f *fragment, slot int, give func(*outcome)) error {
	run := func(shares []share, most int) error {
		req := f.request
		req.Slot, req.Shares = slot, shares
		return r.fleet.persist(ctx, func() error {
			o, err := r.call(ctx, f, &req, most)
			if err == nil {
				give(o)
			}
			return err
		})
	}
	shares := f.shares[slot]
	if !f.divisible() || len(shares) == 1 && len(shares[0].Parts) == 1 {
		return run(shares, unlimited)
	}
	if err := run(shares, maxWithheld); !errors.Is(err, errTooMany) {
		return err
	}
	for _, s := range shares {
		for i := range s.Parts {
			if err := run([]share{{s.Source, s.Shards, s.Parts[i : i+1]}}, unlimited); err != nil {
				return err
			}
		}
	}
	return nil
}

// runStaged runs a fragment whose leaves feed each other. A leaf that fails takes with it rows that all the others
// need, and that might not come out the same again, so everything is run anew.
func (r *run) runStaged(ctx context.Context, f *fragment, give func(*outcome)) error {
	return r.fleet.persist(ctx, func() error {
		ctx, abort := context.WithCancelCause(ctx)
		defer abort(nil)
		round := round{run: r, abort: abort}
		round.stage(ctx, f, false)
		err := context.Cause(ctx)
		abort(nil)
		for _, o := range round.outcomes {
			if err == nil {
				give(o)
			} else {
				o.rows.free()
			}
		}
		return err
	})
}

// round is one attempt at a fragment and all that feed it.
type round struct {
	run      *run
	abort    func(error)
	mu       sync.Mutex
	outcomes []*outcome
}

// stage runs a fragment after those that feed it. If the leaves are to hold its rows, they do so until ctx ends.
func (d *round) stage(ctx context.Context, f *fragment, hold bool) (holders []holder, kinds []kindSet) {
	feeding, release := context.WithCancel(ctx)
	defer release()
	var wg sync.WaitGroup
	req := f.request
	req.Holders = make([][]holder, len(f.stages))
	fed := make([][]kindSet, len(f.stages))
	for i, stage := range f.stages {
		wg.Go(func() { req.Holders[i], fed[i] = d.stage(feeding, stage, true) })
	}
	if wg.Wait(); ctx.Err() != nil {
		return nil, nil
	} else if f.reroute(fed) {
		release()
		return d.stage(ctx, f, hold)
	}
	for _, slot := range f.busy() {
		req := req
		if req.Slot, req.Shares = slot, f.shares[slot]; hold {
			req.Hold = rand.Text()
		}
		wg.Go(func() {
			err := fault.Guard(func() error {
				o, err := d.run.call(ctx, f, &req, unlimited)
				if err == nil {
					d.mu.Lock()
					defer d.mu.Unlock()
					d.outcomes, holders, kinds = append(d.outcomes, o), append(holders, o.holder), addKinds(kinds, o.Kinds)
				}
				return err
			})
			if err != nil {
				d.abort(err)
			}
		})
	}
	wg.Wait()
	return holders, kinds
}

// call runs a fragment on the leaf that has a slot now, and takes in at most so many bytes of rows.
func (r *run) call(ctx context.Context, f *fragment, req *request, most int) (_ *outcome, err error) {
	leaf := r.fleet.leaf(req.Slot)
	if req.Lent = ""; leaf.ID == r.fleet.Node.Self().ID {
		req.Lent = rand.Text()
		defer r.fleet.lend(req.Lent, r.fleet.snapshots)()
	}
	s, err := r.fleet.Node.Call(ctx, leaf, fragmentMethod)
	if err != nil {
		return nil, blame(leaf.ID, err)
	}
	o := &outcome{of: f, rows: r.newParcel(f.width), holder: holder{leaf, req.Hold}}
	defer func() {
		if err != nil {
			o.rows.free()
		}
		if err != nil || req.Hold == "" {
			s.Close()
		} else {
			context.AfterFunc(ctx, s.Close)
		}
	}()
	// A send that fails through the leaf shows in the next Recv.
	if err := f.send(s, req); err != nil && !errors.Is(err, io.EOF) && !cluster.Unreachable(err) {
		return nil, err
	}
	for {
		message, err := s.Recv()
		if err != nil {
			return nil, blame(leaf.ID, err)
		}
		switch body := message[:len(message)-1]; message[len(body)] {
		case rowsMessage:
			if err = o.rows.add(body); o.rows.size > most {
				err = errTooMany
			}
		case questionMessage:
			err = r.answer(s, body)
		default:
			if err = json.Unmarshal(body, &o.report); err == nil && o.Lost != "" {
				err = leafError{o.Lost, fault.New(fault.Unavailable, "%s", o.Cause)}
			}
			return o, err
		}
		if err != nil {
			return nil, err
		}
	}
}

func (f *fragment) send(s *cluster.Stream, req *request) error {
	if err := s.SendJSON(req); err != nil {
		return err
	}
	err := s.Send(f.encoded)
	for _, parcels := range f.sent {
		if err == nil {
			err = parcels[req.Slot%len(parcels)].each(s.Send)
		}
		if err == nil {
			err = s.Send(nil)
		}
	}
	return err
}

// answer replies to a leaf's question.
func (r *run) answer(s *cluster.Stream, message []byte) error {
	var q question
	if err := json.Unmarshal(message, &q); err != nil {
		return err
	}
	args, err := value.DecodeBinary(value.Borrow(q.Args))
	if err != nil {
		return err
	}
	v, err := r.Env.Session.Answer(q.Function, args.Elems())
	a := answer{Value: value.AppendBinary(nil, v)}
	if err != nil {
		known, _ := errors.AsType[*fault.Error](err)
		a.Error = cmp.Or(known, fault.New(fault.KindOf(err), "%v", err))
	}
	_ = s.SendJSON(a) // The next Recv tells of a failure.
	return nil
}
