package shard

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// ReceiptLife is how long a receipt is kept, unless newer ones crowd it out.
const ReceiptLife = 24 * time.Hour

// A receipt is a [Receipt] with the outcome of its batch.
type receipt struct {
	Receipt
	once    string // Of its write, if that had one.
	void    bool
	time    int64
	offset  uint64
	applied int
	skips   []Skip
}

func (r *receipt) amount() amount {
	n := len(r.Key) + len(r.Digest) + len(r.Note) + len(r.once) + 16
	for _, skip := range r.skips {
		if n += 4; skip.Err != nil {
			n += len(skip.Err.Error())
		}
	}
	return amount{1, int64(n)}
}

func (r *receipt) expired(now int64) bool { return r.time+ReceiptLife.Microseconds() <= now }

// replay answers a request that has the key of r.
func (r *receipt) replay(again Receipt) (Result, error) {
	if again.Digest != r.Digest {
		return Result{}, KeyReused(r.Key)
	}
	return Result{Offset: r.offset, Applied: r.applied, Skips: r.skips, Replayed: true, Note: r.Note}, nil
}

// KeyReused returns the error for an idempotency key that comes again with another request.
func KeyReused(key string) error {
	return fault.New(fault.Invalid, "the idempotency key %q was used for a different request", key)
}

// marks is the positions and receipts as of one entry. Snapshots share it, so nothing that it holds is overwritten.
type marks struct {
	positions map[string]string
	receipts  []*receipt // Oldest first. A key may come again.
	onces     []*receipt // Those whose keys Basalt made for its own retries, which must not crowd out the others.
	intents   []intent   // Oldest first.
}

// An intent is the shares that other shards have in a write which this one has committed. In an entry, one with no
// shares says that they have all been stored.
type intent struct {
	key    string // As in [Mark].
	owed   uint64 // A bit for each of those shards.
	held   bool   // They were worked out while the shards took no other write.
	time   int64  // Of its entry.
	shares string

	progress *atomic.Int32 // Not stored.
}

// Keys that start with these are Basalt's own.
const (
	oncePrefix  = "\x00"
	claimPrefix = "\x01"
)

// Beyond the newest so many, the receipt of a retry is kept only this long, unless an intent has its key.
const (
	fewOnces = 2048
	onceLife = 10 * time.Minute
)

// A ledger is marks with the writer's index of them.
type ledger struct {
	marks
	byKey map[string]*receipt
	size  amount
}

// record adds an entry's marks, and drops the receipts that are too old or too many.
func (l *ledger) record(m marks, now int64, limit amount) {
	if len(m.positions) > 0 {
		next := make(map[string]string, len(l.positions))
		maps.Copy(next, l.positions)
		maps.Copy(next, m.positions)
		maps.DeleteFunc(next, func(_, position string) bool { return position == "" })
		l.positions = next
	}
	l.recordIntents(m.intents)
	for _, r := range m.receipts {
		if l.byKey == nil {
			l.byKey = map[string]*receipt{}
		}
		if l.byKey[r.Key] = r; strings.HasPrefix(r.Key, oncePrefix) {
			l.onces = append(l.onces, r)
		} else {
			l.receipts, l.size = append(l.receipts, r), l.size.plus(r.amount())
		}
	}
	for ; len(l.receipts) > 0; l.receipts = l.receipts[1:] {
		r := l.receipts[0]
		if !r.expired(now) && (l.size.within(limit) || len(l.receipts) == 1) {
			return
		}
		if l.size = l.size.minus(r.amount()); l.byKey[r.Key] == r {
			delete(l.byKey, r.Key)
		}
	}
	if l.receipts = nil; len(l.onces) == 0 {
		l.byKey = nil
	}
}

// forgetOnces drops the receipts of retries that are too old or too many, among those that are spent.
func (l *ledger) forgetOnces(spent func(*receipt) bool, now int64, most int) {
	left := len(l.onces)
	if left <= fewOnces {
		return
	}
	l.onces = slices.DeleteFunc(slices.Clone(l.onces), func(r *receipt) bool {
		if left <= fewOnces || left <= most && now < r.time+onceLife.Microseconds() || !spent(r) {
			return false
		}
		left--
		delete(l.byKey, r.Key)
		return true
	})
}

func (l *ledger) recordIntents(changes []intent) {
	var done map[string]bool
	for _, in := range changes {
		if in.shares != "" {
			in.progress = new(atomic.Int32)
			l.intents = append(l.intents, in)
		} else if done == nil {
			done = map[string]bool{in.key: true}
		} else {
			done[in.key] = true
		}
	}
	if done != nil {
		l.intents = slices.DeleteFunc(slices.Clone(l.intents), func(in intent) bool { return done[in.key] })
	}
}

// note puts a mark in an entry.
func (e *entry) note(m Mark, result Result) {
	if len(m.Positions) > 0 && e.positions == nil {
		e.positions = map[string]string{}
	}
	maps.Copy(e.positions, m.Positions)
	e.intents = append(e.intents, m.intents...)
	if m.once != "" {
		e.receipts = append(e.receipts, &receipt{Receipt: Receipt{Key: m.once}, void: m.void, applied: result.Applied, skips: result.Skips})
	}
	if m.Receipt.Key != "" {
		skips := m.places.skips(result.Skips)
		applied := result.Applied + len(result.Skips) - len(skips)
		for _, place := range m.places {
			applied -= int(bit(place == noPlace))
		}
		e.receipts = append(e.receipts, &receipt{Receipt: m.Receipt, once: m.once, applied: applied, skips: skips})
	}
}

// Position returns how far a source has got, or "".
func (s *Shard) Position(source string) string { return s.current.Load().positions[source] }

// Offset returns the offset of the newest entry, which every later snapshot reflects.
func (s *Shard) Offset() uint64 { return s.current.Load().Offset }

// Receipt returns the newest receipt with a key, if one is kept.
func (s *Shard) Receipt(key string) (Receipt, bool) {
	if r := s.receipt(key); r != nil {
		return r.Receipt, true
	}
	return Receipt{}, false
}

func (s *Shard) receipt(key string) *receipt {
	for _, r := range slices.Backward(s.current.Load().receipts) {
		if r.Key == key && !r.expired(s.now()) {
			return r
		}
	}
	return nil
}

// CheckKey refuses an idempotency key that could be taken for one of Basalt's own.
func CheckKey(key string) error {
	if strings.HasPrefix(key, oncePrefix) || strings.HasPrefix(key, claimPrefix) {
		return fault.New(fault.Invalid, "an idempotency key cannot start with a control character")
	}
	return nil
}

// Reserve claims a name until release is called, so that two loads do not both resume from one mark.
func (s *Shard) Reserve(name string) (release func(), err error) {
	if _, taken := s.reserved.LoadOrStore(name, true); taken {
		return nil, fault.New(fault.Unavailable, "an earlier load with the %s is still running", name)
	}
	return func() { s.reserved.Delete(name) }, nil
}

func appendMarks(dst []byte, m marks) []byte {
	dst = appendNumbers(dst, uint64(len(m.positions)))
	for _, name := range slices.Sorted(maps.Keys(m.positions)) {
		dst = appendTexts(dst, name, m.positions[name])
	}
	dst = appendNumbers(dst, uint64(len(m.intents)))
	for _, in := range m.intents {
		dst = appendTexts(appendNumbers(dst, in.owed, bit(in.held), uint64(in.time)), in.key, in.shares)
	}
	dst = appendNumbers(dst, uint64(len(m.receipts)+len(m.onces)))
	for _, r := range append(slices.Clip(m.receipts), m.onces...) {
		dst = appendTexts(dst, r.Key, r.Digest, r.Note, r.once)
		dst = appendNumbers(dst, bit(r.void), uint64(r.time), r.offset, uint64(r.applied), uint64(len(r.skips)))
		for _, skip := range r.skips {
			var message string
			var kind fault.Kind
			if skip.Err != nil {
				message, kind = skip.Err.Error(), fault.KindOf(skip.Err)
			}
			dst = appendTexts(appendNumbers(dst, uint64(skip.Index), uint64(kind)), message)
		}
	}
	return dst
}

func (d *decoder) marks() marks {
	var m marks
	for n := d.count(); n > 0 && !d.failed; n-- {
		if m.positions == nil {
			m.positions = map[string]string{}
		}
		name := d.text()
		m.positions[name] = d.text()
	}
	for n := d.count(); n > 0 && !d.failed; n-- {
		m.intents = append(m.intents, intent{owed: d.number(), held: d.flag(), time: d.time(), key: d.text(), shares: d.text()})
	}
	for n := d.count(); n > 0 && !d.failed; n-- {
		r := &receipt{Receipt: Receipt{d.text(), d.text(), d.text()}, once: d.text(), void: d.flag(), time: d.time(), offset: d.number(), applied: int(d.upTo(never))}
		for n := d.count(); n > 0 && !d.failed; n-- {
			skip, kind := Skip{Index: int(d.upTo(never))}, fault.Kind(d.upTo(255))
			if message := d.text(); message != "" {
				skip.Err = fault.New(kind, "%s", message)
			}
			r.skips = append(r.skips, skip)
		}
		m.receipts = append(m.receipts, r)
	}
	return m
}
