package exec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// holding is the rows of one fragment, in a part for each slot.
type holding struct {
	mu    sync.RWMutex // Locked for reading while a part is being sent.
	parts []*parcel    // Nil once they are gone.
}

// leafWork is the state of one fragment on a leaf.
type leafWork struct {
	*Station
	request
	nodes    []plan.Node
	received map[plan.Node]*parcel
	holders  map[plan.Node][]holder

	mu      sync.Mutex // For the stream, and answers.
	stream  *cluster.Stream
	answers map[string]answer
}

func (st *Station) serve(ctx context.Context, s *cluster.Stream) (err error) {
	w := &leafWork{Station: st, stream: s}
	if err := s.RecvJSON(&w.request); err != nil {
		return err
	}
	encoded, err := s.Recv()
	if err != nil {
		return err
	}
	root, values, err := plan.Decode(encoded)
	if err != nil {
		return err
	}
	w.nodes = plan.Fragment(nil, root)
	params := len(values) - len(w.Lookups)
	r := &run{ctx: ctx, leaf: w, Query: Query{
		Plan:      &plan.Plan{Root: root, Collections: w.Collections},
		Env:       expr.Env{Params: values[:params], Now: w.Now, Zone: w.Zone, Session: w},
		Snapshots: make([]*shard.Snapshot, len(w.Collections)),
		Memory:    st.Budget(w.Memory), SpillDir: st.SpillDir,
	}}
	defer func() { err = cmp.Or(err, r.end()) }()
	for i := range r.Snapshots {
		r.Snapshots[i] = new(shard.Snapshot)
	}
	for _, share := range w.Shares {
		whole, err := st.open(ctx, share, w.Lent)
		if err != nil {
			return err
		}
		defer whole.Release()
		if r.Snapshots[share.Source], err = share.of(whole); err != nil {
			return err
		}
	}
	if err := r.takeInputs(values[params:]); err != nil {
		return err
	}
	return r.runFragment()
}

// of picks a share's parts from a snapshot.
func (s *share) of(whole *shard.Snapshot) (*shard.Snapshot, error) {
	wanted := make(map[uint64]bool, len(s.Parts))
	for _, key := range s.Parts {
		wanted[key] = true
	}
	parts := make([]shard.Part, 0, len(s.Parts))
	for i := range whole.Parts {
		if wanted[whole.Parts[i].Key()] {
			parts = append(parts, whole.Parts[i])
		}
	}
	if whole.Closed || len(parts) != len(s.Parts) {
		return nil, fault.New(fault.Unavailable, "a leaf has %d of the %d segments that it was asked to read", len(parts), len(s.Parts))
	}
	return whole.Only(parts), nil
}

// takeInputs hands the operators what came with them: rows, the keys of look-ups, and totals.
func (r *run) takeInputs(keys []value.Value) error {
	w := r.leaf
	w.received, w.holders = map[plan.Node]*parcel{}, map[plan.Node][]holder{}
	for _, n := range w.nodes {
		if exchange, ok := n.(*plan.Exchange); ok && exchange.Spread {
			w.holders[n] = w.Holders[len(w.holders)]
		} else if ok {
			w.received[n] = r.newParcel(n.Width())
			if err := r.fill(w.received[n], w.stream); err != nil {
				return err
			}
		}
	}
	for i, l := range w.Lookups {
		r.lookUp(w.nodes[l.Scan].(*plan.Scan), l, keys[i].Elems())
	}
	r.pools = map[*plan.ScanCall]func([]int64){}
	for _, t := range w.Totals {
		r.pools[w.nodes[t.Scan].(*plan.Scan).Columns[t.Column].Call] = func(counts []int64) { copy(counts, t.Counts) }
	}
	return nil
}

// lookUp narrows a scan to some keys. Where no index answers, that lets other rows through, which is cheap on one node
// but not across a link. So keys that are few become a filter too.
func (r *run) lookUp(scan *plan.Scan, l lookup, keys []value.Value) {
	const fewKeys = 4096
	set := &keySet{values: new(vector.Vector), strategy: l.Strategy}
	among := &expr.Node{Op: expr.In, Args: []*expr.Node{{Op: expr.Column, Index: l.Column}}}
	for _, key := range keys {
		set.values.Push(key)
		if set.kinds |= setOf(key.Kind()); len(keys) <= fewKeys {
			among.Args = append(among.Args, &expr.Node{Value: key})
		}
	}
	if r.narrow(scan, l.Column, set); len(among.Args) > 1 {
		scan.Filters = append(scan.Filters, plan.ScanFilter{Expr: among})
	}
}

// fill adds the chunks that come on a stream, up to an empty message.
func (r *run) fill(p *parcel, s *cluster.Stream) error {
	for {
		chunk, err := s.Recv()
		if err != nil || len(chunk) == 0 {
			return err
		}
		r.stats.Moved += int64(len(chunk))
		if err := p.add(chunk); err != nil {
			return err
		}
	}
}

func (r *run) runFragment() error {
	w, root := r.leaf, r.Plan.Root
	if w.Profile {
		r.profiles = map[plan.Node]*profile{}
		for _, n := range w.nodes {
			r.profiles[n] = new(profile)
		}
	}
	var rep report
	var h holding
	err := r.timed(func() (err error) {
		switch {
		case w.Tally:
			rep.Tallies, err = r.tally(root.(*plan.Scan))
		case w.Hold != "":
			h.parts, rep.Kinds, err = r.parcels(root, w.Route)
		default:
			_, err = r.pack(root, w.Route, func(_ int, chunk []byte) error { return w.send(chunk, rowsMessage) })
		}
		return err
	})
	if lost, ok := errors.AsType[leafError](err); ok {
		return w.sendJSON(report{Lost: lost.id, Cause: lost.Error()}, reportMessage)
	} else if err != nil {
		return err
	}
	rep.Stats = r.stats
	for i := 0; i < len(w.nodes) && w.Profile; i++ {
		rep.Profiles = append(rep.Profiles, r.profiles[w.nodes[i]].measured())
	}
	if w.Hold == "" {
		return w.sendJSON(rep, reportMessage)
	}
	for _, p := range w.received {
		p.free()
	}
	w.held.Store(w.Hold, &h)
	if err = w.sendJSON(rep, reportMessage); err == nil {
		<-r.ctx.Done()
	}
	w.held.Delete(w.Hold)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.parts = nil
	return err
}

// tally returns the counts that a scan's computed columns make over this leaf's share.
func (r *run) tally(scan *plan.Scan) (tallies []tally, err error) {
	for i, c := range scan.Columns {
		if c.Call != nil {
			r.pools[c.Call] = func(counts []int64) { tallies = append(tallies, tally{Column: i, Counts: counts}) }
		}
	}
	err = r.newScan(scan, nil).prepareColumns()
	return tallies, err
}

// receive sends the rows that an exchange brings to this leaf.
func (r *run) receive(n *plan.Exchange, open opener) error {
	if !n.Spread {
		return r.unpack(r.leaf.received[n], open)
	}
	out, rows, holders := sinks{open: open}, r.newParcel(n.Width()), r.leaf.holders[n]
	defer rows.free()
	for i := range holders {
		from := holders[(i+r.leaf.Slot)%len(holders)] // So that the leaves do not all ask the same one first.
		var err error
		if r.wait(func() { err = r.fetch(rows, from) }); err != nil {
			return cmp.Or(r.ctx.Err(), blame(from.Leaf.ID, err))
		}
		if err := r.unpack(rows, out.again()); err != nil {
			return err
		}
		rows.free()
	}
	return nil
}

func (r *run) fetch(rows *parcel, from holder) error {
	s, err := r.leaf.Node.Call(r.ctx, from.Leaf, partMethod)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.SendJSON(partRequest{from.Name, r.leaf.Slot}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return r.fill(rows, s)
}

func (st *Station) servePart(_ context.Context, s *cluster.Stream) error {
	var req partRequest
	if err := s.RecvJSON(&req); err != nil {
		return err
	}
	if found, ok := st.held.Load(req.Name); ok {
		h := found.(*holding)
		h.mu.RLock()
		defer h.mu.RUnlock()
		if h.parts != nil {
			if err := h.parts[req.Part].each(s.Send); err != nil {
				return err
			}
			return s.Send(nil)
		}
	}
	return fault.New(fault.Unavailable, "leaf %s no longer has the rows that it was holding", st.Node.Self().ID)
}

// send may append to the message.
func (w *leafWork) send(message []byte, kind byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stream.Send(append(message, kind))
}

func (w *leafWork) sendJSON(v any, kind byte) error {
	message, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.send(message, kind)
}

// mostAnswers is how many of the session's answers a fragment remembers.
const mostAnswers = 1024

// Answer implements [function.Session] by asking the aggregator. If the link fails, so does the fragment's report.
func (w *leafWork) Answer(name string, args []value.Value) (value.Value, error) {
	asked, err := json.Marshal(question{name, value.AppendBinary(nil, value.NewArray(args))})
	if err != nil {
		return value.Value{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	a, known := w.answers[string(asked)]
	if !known {
		if err := w.stream.Send(append(asked, questionMessage)); err != nil {
			return value.Value{}, err
		}
		if err := w.stream.RecvJSON(&a); err != nil {
			return value.Value{}, err
		}
		if w.answers == nil || len(w.answers) == mostAnswers {
			w.answers = map[string]answer{}
		}
		if !function.LookupScalar(name).Volatile {
			w.answers[string(asked)] = a
		}
	}
	if a.Error != nil {
		return value.Value{}, a.Error
	}
	return value.DecodeBinary(value.Borrow(a.Value))
}
