package meta

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

const (
	sharedPrefix = "meta/"
	dataPrefix   = sharedPrefix + "data/"
	formatKey    = sharedPrefix + "format"
	commitKey    = sharedPrefix + "commit" // Every transaction changes it.

	maxGuards = 32

	// sharedTimeout bounds a transaction, since callers that come from a local store have no deadline.
	sharedTimeout = 10 * time.Second
)

var errNoAnswer = fault.New(fault.Unavailable, "etcd did not answer within %v", sharedTimeout)

// Shared is a [Store] that the nodes of a cluster share.
//
// Each node has a copy of all of it, which is small. A transaction runs on the copy, and commits only if the keys that it
// read have not changed, else it runs again. etcd cannot tell whether a range has lost a key, so a transaction that lists,
// or reads many keys, commits only if no other has since.
type Shared struct {
	registry Registry
	mirror   *Mirror
	turn     chan struct{} // Held by the running update, so that a node's own updates do not conflict.
}

// OpenShared opens or creates the store in a registry, which the caller closes after the store.
func OpenShared(ctx context.Context, registry Registry) (*Shared, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sharedTimeout, errNoAnswer)
	defer cancel()
	if _, err := registry.Commit(ctx, []Guard{{Key: formatKey}}, Entry{Key: formatKey, Value: []byte(version)}); err != nil {
		return nil, err
	}
	mirror, err := OpenMirror(ctx, registry, sharedPrefix)
	if err != nil {
		return nil, err
	}
	if found := string(mirror.Get(formatKey).Value); found != version {
		mirror.Close()
		return nil, fault.New(fault.Unsupported, "etcd holds format version %s; this build reads version %s", found, version)
	}
	return &Shared{registry, mirror, make(chan struct{}, 1)}, nil
}

// Changed returns a channel that is closed when this node next learns of a commit.
func (s *Shared) Changed() <-chan struct{} { return s.mirror.Next() }

// Sync waits until this node's copy has every commit made so far.
func (s *Shared) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sharedTimeout, errNoAnswer)
	defer cancel()
	last, _, err := s.registry.Load(ctx, commitKey)
	if err != nil || len(last) == 0 {
		return err
	}
	return s.mirror.Reach(ctx, last[0].Revision)
}

// View implements [Store]. It sees every commit made before it, on any node.
func (s *Shared) View(ctx context.Context, fn func(Reader) error) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	return fn(s.State())
}

// State returns this node's copy, which has this node's own commits and may lack the latest of others.
func (s *Shared) State() State { return State{s.mirror.state.Load().entries} }

// Update implements [Store].
func (s *Shared) Update(ctx context.Context, fn func(Tx) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sharedTimeout, errNoAnswer)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		// A refusal by fn must rest on the latest state too, so the guards of the commit are not enough.
		if err := s.Sync(ctx); err != nil {
			return err
		}
		tx := &sharedTx{edits: edits{}, base: s.State().entries}
		if err := fn(tx); err != nil || len(tx.edits) == 0 {
			return err
		}
		revision, err := s.registry.Commit(ctx, tx.guards(), append(tx.changes(), Entry{Key: commitKey, Value: []byte{}})...)
		if err != nil {
			return err
		}
		if revision != 0 {
			_ = s.mirror.Reach(ctx, revision) // It is committed, whether or not the copy shows it in time.
			return nil
		}
	}
}

// Close implements [Store].
func (s *Shared) Close() error {
	s.mirror.Close()
	return nil
}

// State is a [Shared] store at one moment, and a [Reader] that never fails. The zero value is empty.
type State struct{ entries entries }

// Get implements [Reader].
func (s State) Get(key string) ([]byte, error) {
	return bytes.Clone(s.entries.get(dataPrefix + key).Value), nil
}

// List implements [Reader].
func (s State) List(prefix string) ([]Pair, error) {
	return s.entries.under(dataPrefix + prefix).pairs(dataPrefix), nil
}

// Since returns the pairs that were put after an earlier state, and then, with nil values, those that were deleted.
func (s State) Since(old State) []Pair {
	var put, deleted entries
	was := old.entries.under(dataPrefix)
	for _, entry := range s.entries.under(dataPrefix) {
		for ; len(was) > 0 && was[0].Key < entry.Key; was = was[1:] {
			deleted = append(deleted, Entry{Key: was[0].Key})
		}
		known := len(was) > 0 && was[0].Key == entry.Key
		if !known || was[0].Revision != entry.Revision {
			put = append(put, entry)
		}
		if known {
			was = was[1:]
		}
	}
	for _, entry := range was {
		deleted = append(deleted, Entry{Key: entry.Key})
	}
	return append(put, deleted...).pairs(dataPrefix)
}

func (s entries) pairs(prefix string) []Pair {
	pairs := make([]Pair, len(s))
	for i, entry := range s {
		pairs[i] = Pair{entry.Key[len(prefix):], bytes.Clone(entry.Value)}
	}
	return pairs
}

// overlay returns older with the changes in newer made to it. Deletions stay in the result only if asked.
func overlay(older, newer entries, keepDeletions bool) entries {
	merged := make(entries, 0, len(older)+len(newer))
	for _, entry := range newer {
		for ; len(older) > 0 && older[0].Key <= entry.Key; older = older[1:] {
			if older[0].Key != entry.Key {
				merged = append(merged, older[0])
			}
		}
		merged = append(merged, entry)
	}
	return slices.DeleteFunc(append(merged, older...), func(e Entry) bool { return e.Value == nil && !keepDeletions })
}

// edits are a transaction's changes so far, by key.
type edits map[string]Entry

func (e edits) Put(key string, value []byte) error {
	if key == "" {
		return errors.New("a key must not be empty")
	}
	e[key] = Entry{Key: key, Value: append([]byte{}, value...)}
	return nil
}

func (e edits) Delete(key string) error {
	e[key] = Entry{Key: key}
	return nil
}

func (e edits) sorted() entries {
	return slices.SortedFunc(maps.Values(e), func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
}

type sharedTx struct {
	edits
	base   entries
	read   []Guard
	listed bool
}

func (t *sharedTx) Get(key string) ([]byte, error) {
	entry, changed := t.edits[key]
	if !changed {
		entry = t.base.get(dataPrefix + key)
		t.read = append(t.read, Guard{dataPrefix + key, entry.Revision})
	}
	return bytes.Clone(entry.Value), nil
}

func (t *sharedTx) List(prefix string) ([]Pair, error) {
	t.listed = true
	prefix = dataPrefix + prefix
	return overlay(t.base.under(prefix), t.changes().under(prefix), false).pairs(dataPrefix), nil
}

func (t *sharedTx) changes() entries {
	changes := t.sorted()
	for i := range changes {
		changes[i].Key = dataPrefix + changes[i].Key
	}
	return changes
}

func (t *sharedTx) guards() []Guard {
	if t.listed || len(t.read) > maxGuards {
		return []Guard{{commitKey, t.base.get(commitKey).Revision}}
	}
	return t.read
}
