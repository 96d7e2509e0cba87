package wal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
)

const (
	slotMagic = "BSLTENT\n"
	slotStem  = "entry-"
	startStem = "start-"

	parallel = 32 // Requests at once, in reading and trimming.

	// A write gives up soon, so that a node which has lost the store hands its shards on. Large ones get longer.
	attemptTime  = 2 * time.Second
	attempts     = 3
	slowestLink  = 4 << 20 // Bytes a second.
	attemptPause = 20 * time.Millisecond
)

// The outcomes of a [Shared] log that a caller acts on.
var (
	ErrTaken   = fault.New(fault.Unavailable, "another node has written that entry of the log")
	ErrTrimmed = fault.New(fault.Unavailable, "the log no longer has the entries that are needed")

	errUnclaimed = fault.New(fault.Unavailable, "this node is not the log's writer")
)

// ousted is [ErrBroken] for a shared log, where it takes no restart to go on.
type ousted struct{ cause *fault.Error }

func (e ousted) Error() string        { return e.cause.Message }
func (e ousted) Unwrap() error        { return e.cause }
func (e ousted) Is(target error) bool { return target == error(ErrBroken) }

// Shared is a [Log] in a bucket, which any number of nodes read and one at a time appends to.
//
// Each entry is an object, named by its offset and created only if absent: its slot. A writer begins with a claim, an
// empty entry, and then fills slot after slot with no gap. So the first slot that is not its own is its successor's
// claim, and there it is fenced, however long it has slept and whatever it believes of its lease.
//
// Trimming must not undo that. It first records the log's new start, and never deletes a claim. A sleeper can thus get
// into a trimmed slot in two ways only:
//
//   - It sends an entry again that had been stored. Only one entry was ever meant for that slot, so this is harmless.
//   - It makes a claim. So whoever makes or reads a claim checks the start afterwards, as does a reader that finds a
//     slot empty.
//
// Checking the start after every append would let claims go too, but would double a write's latency to save one tiny
// object for each change of writer.
type Shared struct {
	bucket bucket.Shared
	prefix string
	id     [16]byte // Tells this writer's objects from others'.

	mu      sync.Mutex // Held while writing.
	claim   uint64
	next    uint64
	refusal error

	trimming sync.Mutex
	claims   map[uint64]bool // Those that trimming has met.
}

// OpenShared returns the log under a prefix, for reading until [Shared.Claim] succeeds. It sends no request.
func OpenShared(b bucket.Shared, prefix string) *Shared {
	l := &Shared{bucket: b, prefix: prefix, refusal: errUnclaimed, claims: map[uint64]bool{}}
	_, _ = rand.Read(l.id[:]) // It never fails.
	return l
}

func (l *Shared) name(stem string, offset uint64) string {
	return fmt.Sprintf("%s%s%020d", l.prefix, stem, offset)
}

// list returns the offsets in the names with a stem, ascending.
func (l *Shared) list(ctx context.Context, stem string) (offsets []uint64, err error) {
	names, err := l.bucket.List(ctx, l.prefix+stem)
	for _, name := range names {
		if offset, err := strconv.ParseUint(strings.TrimPrefix(name, l.prefix+stem), 10, 64); err == nil {
			offsets = append(offsets, offset)
		}
	}
	return offsets, err
}

// checkStart returns [ErrTrimmed] if a slot may have been trimmed by now.
func (l *Shared) checkStart(ctx context.Context, offset uint64) error {
	starts, err := l.list(ctx, startStem)
	if err == nil && len(starts) > 0 && starts[len(starts)-1] > offset {
		return ErrTrimmed
	}
	return err
}

func slotHeader(offset uint64) []byte {
	return le.AppendUint64(le.AppendUint32([]byte(slotMagic), version), offset)
}

// get returns a slot's entry, or nil if the slot is empty.
func (l *Shared) get(ctx context.Context, offset uint64) (entry []byte, own bool, err error) {
	name := l.name(slotStem, offset)
	data, err := l.bucket.Read(ctx, name)
	if fault.KindOf(err) == fault.NotFound {
		return nil, false, nil
	} else if err != nil {
		return nil, false, fault.New(fault.Unavailable, "the log could not be read: %v", err)
	}
	header, end := slotHeader(offset), len(data)-crc32.Size
	if end < len(header)+len(l.id) || le.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return nil, false, fault.New(fault.Corrupt, "log entry %s fails its checksum", name)
	} else if !bytes.HasPrefix(data, header) {
		return nil, false, fault.New(fault.Corrupt, "log entry %s has another offset or format version", name)
	}
	return data[len(header)+len(l.id) : end], bytes.HasPrefix(data[len(header):], l.id[:]), nil
}

// put fills a slot. No failure says whether a request took effect, so each is followed by a look at the slot.
func (l *Shared) put(ctx context.Context, offset uint64, entry []byte) (err error) {
	data := bytes.Join([][]byte{slotHeader(offset), l.id[:], entry, make([]byte, crc32.Size)}, nil)
	end := len(data) - crc32.Size
	le.PutUint32(data[end:], crc32.Checksum(data[:end], castagnoli))

	patience := attemptTime + time.Duration(len(data))*time.Second/slowestLink
	ctx, cancel := context.WithTimeout(ctx, attempts*patience)
	defer cancel()
	try := func(request func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return request(ctx)
	}
	for pause := attemptPause; ; pause *= 2 {
		if err = try(func(ctx context.Context) error { return l.bucket.CreateNew(ctx, l.name(slotStem, offset), data) }); err == nil {
			return nil
		}
		var found []byte
		var own bool
		_ = try(func(ctx context.Context) (err error) { // If it fails, as much is known as before.
			found, own, err = l.get(ctx, offset)
			return err
		})
		if own {
			return nil
		} else if found != nil {
			return ErrTaken
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// Claim makes this the writer, by putting an empty entry at the offset that follows the last one read. After [ErrTaken]
// the caller can read on and try again.
func (l *Shared) Claim(ctx context.Context, offset uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !errors.Is(l.refusal, errUnclaimed) {
		return fault.New(fault.Internal, "the log was claimed or closed already")
	}
	slots, err := l.list(ctx, slotStem)
	if err != nil {
		return err
	}
	if len(slots) > 0 && slots[len(slots)-1] >= offset {
		// Filling a hole would drop the entries behind it without a word.
		if err := l.ReadThrough(ctx, offset, offset, func(uint64, []byte) error { return ErrTaken }); err != nil {
			return err
		}
		return fault.New(fault.Corrupt, "log entry %s is missing, though later ones exist", l.name(slotStem, offset))
	}
	if err := l.put(ctx, offset, nil); err != nil {
		return err
	}
	if err := l.checkStart(ctx, offset); err != nil {
		return err
	}
	l.claim, l.next, l.refusal = offset, offset+1, nil
	return nil
}

// Append implements [Log]. The entry must not be empty. Being fenced is [ErrBroken] too.
func (l *Shared) Append(ctx context.Context, entry []byte) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := checkAppend(ctx, l.refusal, entry); err != nil {
		return 0, err
	} else if len(entry) == 0 {
		return 0, fault.New(fault.Internal, "an empty entry would be taken for a claim")
	}
	if err := l.put(ctx, l.next, entry); err != nil {
		l.refusal = ousted{fault.New(fault.Unavailable, "the write may or may not be stored, because its node stopped being the writer: %v", err)}
		return 0, l.refusal
	}
	l.next++
	return l.next - 1, nil
}

// Read implements [Log], up to a slot that it has seen to be empty. A claim is an empty entry. If from is too early the
// error is [ErrTrimmed].
func (l *Shared) Read(ctx context.Context, from uint64, fn func(uint64, []byte) error) error {
	return l.ReadThrough(ctx, from, math.MaxUint64, fn)
}

// ReadThrough is Read, but stops after an offset.
func (l *Shared) ReadThrough(ctx context.Context, from, last uint64, fn func(uint64, []byte) error) error {
	for width := uint64(1); from <= last; width = min(2*width, parallel) {
		entries := make([][]byte, min(width, last-from+1))
		var group errgroup.Group
		for i := range entries {
			group.Go(func() (err error) {
				entries[i], _, err = l.get(ctx, from+uint64(i))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		checked := false
		for _, entry := range entries {
			if len(entry) == 0 && !checked {
				if err := l.checkStart(ctx, from); err != nil {
					return err
				}
				checked = true
			}
			if entry == nil {
				return nil
			} else if err := fn(from, entry); err != nil {
				return err
			}
			from++
		}
	}
	return nil
}

// Cut implements [Log]. Every entry can be trimmed by itself.
func (l *Shared) Cut() {}

// Trim implements [Log]. It is harmless from a writer that has been fenced, whose entries its successors have too.
func (l *Shared) Trim(ctx context.Context, before uint64) error {
	l.mu.Lock()
	claim, before, refusal := l.claim, min(before, l.next), l.refusal
	l.mu.Unlock()
	if refusal != nil {
		return refusal
	}
	l.trimming.Lock()
	defer l.trimming.Unlock()
	if err := l.bucket.CreateNew(ctx, l.name(startStem, before), []byte(slotMagic)); fault.KindOf(err) == fault.Exists {
		if _, err := l.bucket.Read(ctx, l.name(startStem, before)); err != nil { // It may only be on its way.
			return err
		}
	} else if err != nil {
		return err
	}
	starts, err := l.list(ctx, startStem)
	if err != nil {
		return err
	}
	slots, err := l.list(ctx, slotStem)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallel / 4) // Appends share the store's attention.
	for _, start := range starts {
		if start < before {
			group.Go(func() error { return l.bucket.Delete(ctx, l.name(startStem, start)) })
		}
	}
	kept := make([]bool, len(slots))
	for i, offset := range slots {
		if offset >= before || offset == claim || l.claims[offset] {
			continue
		}
		group.Go(func() error {
			if offset < claim { // Only its contents say whether it is a claim.
				entry, _, err := l.get(ctx, offset)
				if kept[i] = entry != nil && len(entry) == 0; len(entry) == 0 {
					return err
				}
			}
			return l.bucket.Delete(ctx, l.name(slotStem, offset))
		})
	}
	err = group.Wait()
	for i, offset := range slots {
		if kept[i] {
			l.claims[offset] = true
		}
	}
	return err
}

// Close implements [Log]. It waits for an append under way.
func (l *Shared) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = errClosed
	return nil
}

// Trimmable implements [Log]. Claims stay for ever, so only reading every old object would show that nothing else does.
func (l *Shared) Trimmable(uint64) bool { return true }
