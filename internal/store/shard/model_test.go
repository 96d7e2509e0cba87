package shard

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/store/patch"
)

var seeds = flag.Int("seeds", 10, "how many histories the model test runs")

// A simulation is one seeded history of operations, failures and crashes.
type simulation struct {
	*rig
	rng    *rand.Rand
	next   int64
	want   model   // What queries must see.
	maybe  []model // What a restart may find instead, after an append of unknown outcome.
	fuse   int     // Steps until the power fails, if positive. Negative once it has.
	flaky  bool    // Steps fail now and then.
	meddle bool    // Writes happen while a segment is being built.

	stepping sync.Mutex // Segments are opened several at once.

	seconds int64   // The clock.
	keyed   *script // The last batch that had an idempotency key.
}

var simulatedRules = []Rules{
	{}, {Version: "n"}, {KeepFirst: true}, {Retention: 600 * time.Second}, {Merge: map[string]patch.Rule{"n": patch.Max}},
}

func TestModel(t *testing.T) {
	crashes := 0
	histories := []uint64{24, 157, 362, 786} // In these a purge follows an entry without rows, or a missed trim.
	for seed := range uint64(*seeds) {
		if !slices.Contains(histories, seed) {
			histories = append(histories, seed)
		}
	}
	for _, seed := range histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &simulation{rig: newRig(t, true), rng: rand.New(rand.NewPCG(seed, 0)), flaky: seed%4 != 0}
			s.rules, s.clock = simulatedRules[seed%uint64(len(simulatedRules))], func() time.Time { return time.Unix(1+s.seconds, 0) }
			check(t, s.restart())
			s.onStep(s.step)
			for range 250 {
				if s.fuse == 0 && s.rng.IntN(12) == 0 {
					s.fuse = 1 + s.rng.IntN(12)
				}
				s.operate()
				expect(t, s.Shard, s.want)
				if s.fuse < 0 || s.rng.IntN(30) == 0 || s.refused() != nil && s.rng.IntN(2) == 0 {
					s.crash()
					crashes++
				}
			}
			s.fuse, s.flaky = 0, false
			s.crash()
			s.expectTidy()
		})
	}
	t.Logf("%d crashes", crashes)
}

func (s *simulation) fails() bool {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	if s.fuse == 1 {
		s.fuse = -1
	} else if s.fuse > 0 {
		s.fuse--
	}
	return s.fuse < 0 || s.flaky && s.rng.IntN(25) == 0
}

func (s *simulation) step(step string) error {
	if s.fails() {
		return errInjected
	}
	if step == "bucket sync" && s.meddle {
		s.change()
	}
	return nil
}

func (s *simulation) id() string { return fmt.Sprint("k", s.rng.IntN(1+s.rng.IntN(300))) }

func (s *simulation) docs(most int) []doc {
	ds := make([]doc, s.rng.IntN(most+1))
	for i := range ds {
		s.next++
		ds[i] = doc{s.id(), max(s.next-s.rng.Int64N(1+s.rng.Int64N(800)), 0)} // Some are late, and some expired.
	}
	return ds
}

// tolerate accepts only errors that were injected.
func (s *simulation) tolerate(err error) {
	if err != nil && !errors.Is(err, errInjected) {
		s.t.Errorf("unexpected error: %v", err)
	}
}

func (s *simulation) operate() {
	ctx := s.t.Context()
	s.meddle, s.seconds = s.rng.IntN(2) == 0, s.next
	for _, m := range append(s.maybe, s.want) {
		for id := range m {
			s.forgetExpired(m, id)
		}
	}
	switch n := s.rng.IntN(27); {
	case n < 9:
		s.change()
	case n < 11:
		s.tolerate(s.Seal(ctx))
	case n < 13:
		s.tolerate(s.sealer.takeStep(ctx))
	case n < 14:
		s.tolerate(s.Merge(ctx))
	case n < 16:
		s.tolerate(s.merger.takeStep(ctx))
	case n < 18:
		s.tolerate(s.checkpointer.takeStep(ctx))
	case n < 20:
		s.load()
	case n < 21:
		s.tolerate(s.sweeper.takeStep(ctx))
	case n < 22:
		s.purge()
	case n < 24:
		s.retry()
	default:
		s.transact()
	}
}

// crash kills the process, perhaps cuts the power too, and restarts until a start succeeds.
func (s *simulation) crash() {
	lucky := func() bool { return s.rng.IntN(2) == 0 }
	s.meddle = false
	for started := false; !started; {
		s.fuse = -1
		s.close()
		if s.log = s.log.Crash(lucky()); lucky() {
			s.bucket = s.bucket.Crash(lucky)
		}
		s.fuse = 0
		err := s.open()
		if s.tolerate(err); s.t.Failed() {
			s.t.FailNow()
		}
		started = err == nil
	}
	s.want, s.maybe = expect(s.t, s.Shard, append(s.maybe, s.want)...), nil
}

// expectTidy checks that a shard at rest keeps nothing that it does not need.
func (s *simulation) expectTidy() {
	s.want = s.want.with(doc{"last", s.next + 1})
	s.seal(doc{"last", s.next + 1})
	check(s.t, s.sweeper.takeStep(s.t.Context()))
	check(s.t, s.Merge(s.t.Context()))
	expect(s.t, s.Shard, s.want)
	snap := s.Snapshot()
	defer snap.Release()
	rows := len(snap.positions)
	for _, p := range snap.Parts {
		rows += p.Table.Rows()
	}
	if rows != len(s.want) || s.log.Len() != 0 || len(s.files(manifestSuffix)) != 1 || len(s.files(segmentSuffix)) != len(snap.Parts) {
		s.t.Errorf("%d documents in %d parts take %d rows, %d log entries and files %q", len(s.want), len(snap.Parts), rows, s.log.Len(), s.files(""))
	}
}
