package shard

import (
	"context"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
)

// The limits on segments being built at once, in the whole process. Each build is itself parallel. Seals have their
// own, so that long merges cannot stall writers.
var (
	sealSlots  = newTurn(max(2, cpu.Cores()/2))
	largeSlots = newTurn(max(2, cpu.Cores()/4)) // Merges and loads.
)

// longestRetry is the longest pause after background work fails.
const longestRetry = 10 * time.Second

// A lane is one kind of background work. It has a goroutine only while work is due.
type lane struct {
	name string
	due  func(*Snapshot) bool // Reads no table.
	step func(context.Context) error
	turn turn // Held during a step. Only the sealer drops tails and only the merger segments, so inputs stay put.

	// Guarded by Shard.mu.
	running bool
	err     error // Of the last step.
}

func (s *Shard) makeLanes() {
	s.sealer = lane{name: "seal", step: s.sealStep, turn: newTurn(1), due: func(snap *Snapshot) bool {
		return len(parts(snap.Parts).frozen()) > 0
	}}
	s.merger = lane{name: "merge", step: s.mergeStep, turn: newTurn(1), due: func(snap *Snapshot) bool {
		return len(s.nextMerge(snap)) > 0
	}}
	s.checkpointer = lane{name: "checkpoint", step: s.checkpoint, turn: newTurn(1), due: func(snap *Snapshot) bool {
		return snap.checkpointDue > s.checkpointed.Load()
	}}
	s.sweeper = lane{name: "sweep", step: s.sweepStep, turn: newTurn(1), due: func(snap *Snapshot) bool {
		at := snap.nextSweep()
		return at != never && at <= s.now()
	}}
	s.indexer = s.indexLane()
	s.cooler = lane{name: "move to the cold bucket", step: s.coolStep, turn: newTurn(1), due: s.coolingDue}
}

func (s *Shard) lanes() [6]*lane {
	return [6]*lane{&s.sealer, &s.merger, &s.checkpointer, &s.sweeper, &s.indexer, &s.cooler}
}

func (l *lane) takeStep(ctx context.Context) error {
	return l.turn.do(ctx, func() error { return l.step(ctx) })
}

// schedule starts the work that the newest snapshot calls for.
func (s *Shard) schedule() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opts.Manual || s.refusal != nil {
		return
	}
	s.wake()
	snap := s.current.Load()
	for _, l := range s.lanes() {
		if !l.running && l.due(snap) {
			l.running = true
			s.busy.Go(func() { s.work(l) })
		}
	}
	s.setAlarm(snap)
	switch due := s.idleSealDue(snap.Parts); {
	case due && s.idle == nil:
		s.idle = time.AfterFunc(s.limits.idleTime, func() { _ = s.freeze(s.ctx, s.idleSealDue) }) // Fails only once writing has ended.
	case due:
		s.idle.Reset(s.limits.idleTime)
	case s.idle != nil:
		s.idle.Stop()
	}
}

// setAlarm arranges one call of schedule, for when time alone next makes work due. The caller holds s.mu.
func (s *Shard) setAlarm(snap *Snapshot) {
	_, at := snap.nextErasure()
	// A lane that is running looks again before it stops, and then sets the alarm itself.
	if now := s.now(); at <= now && s.merger.running {
		at = never
	}
	if sweep := snap.nextSweep(); !s.sweeper.running || sweep > s.now() {
		at = min(at, sweep)
	}
	if _, cools := s.nextCooling(snap); !s.cooler.running || cools > s.now() {
		at = min(at, cools)
	}
	if at == s.alarmAt {
		return
	}
	if s.alarmAt = at; s.alarm != nil {
		s.alarm.Stop()
	}
	if at != never {
		s.alarm = time.AfterFunc(time.Duration(min(at-s.now(), longestTime.Microseconds()))*time.Microsecond, func() {
			s.mu.Lock()
			s.alarmAt = 0 // The wall clock may have been set back, so that the same time needs a new timer.
			s.mu.Unlock()
			s.schedule()
		})
	}
}

func (s *Shard) idleSealDue(ps parts) bool {
	open := ps.open()
	return open != nil && open.size.rows > s.limits.idleRows
}

// freeze freezes the open tail, if due says so.
func (s *Shard) freeze(ctx context.Context, due func(parts) bool) error {
	return s.writer.do(ctx, func() error {
		if err := s.refused(); err != nil || !due(s.state.parts) {
			return err
		}
		s.state.freeze()
		s.publish()
		return nil
	})
}

// work takes a lane's steps until none is due, pausing longer after each failure in a row.
func (s *Shard) work(l *lane) {
	pause := s.limits.retry
	for {
		err := l.takeStep(s.ctx)
		if err != nil && s.ctx.Err() == nil {
			s.opts.Logger.Error("background work failed", "work", l.name, "prefix", s.opts.Prefix, "error", err)
		}
		s.mu.Lock()
		more := s.refusal == nil && l.due(s.current.Load())
		if l.running, l.err = more, err; !more {
			l.err = nil
		}
		if !more && s.refusal == nil {
			s.setAlarm(s.current.Load())
		}
		s.wake()
		s.mu.Unlock()
		switch {
		case !more:
			return
		case err == nil:
			pause = s.limits.retry
		default:
			select {
			case <-time.After(pause):
			case <-s.ctx.Done():
			}
			pause = min(2*pause, longestRetry)
		}
	}
}

// Jobs returns how many kinds of background work are running or due. At zero the shard stays as it is until the next
// write.
func (s *Shard) Jobs() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap, active := s.current.Load(), !s.opts.Manual && s.refusal == nil
	n := 0
	for _, l := range s.lanes() {
		if l.running || active && l.due(snap) {
			n++
		}
	}
	if active && s.idleSealDue(snap.Parts) {
		n++
	}
	return n
}
