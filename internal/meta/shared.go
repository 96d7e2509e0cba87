package meta

import (
	"bytes"
	"context"
	"crypto/rand"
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

	// sharedTimeout bounds a transaction, since callers that come from a local store have no deadline.
	sharedTimeout = 10 * time.Second
)

var errNoAnswer = fault.New(fault.Unavailable, "etcd did not answer within %v", sharedTimeout)

// Shared is a [Store] that the nodes of a cluster share.
//
// Each node has a copy of all of it, which is small. A transaction runs on the copy, and commits only if no other has
// committed since, else it runs again. That one guard makes lists serializable, which etcd's comparisons of single
// keys would not, and conflicts are rare because definitions seldom change.
type Shared struct {
	registry Registry
	mirror   *Mirror
	turn     chan struct{} // Held by the running update, so that a node's own updates do not conflict.
}

// OpenShared opens or creates the store in a registry, which the caller closes after the store.
func OpenShared(ctx context.Context, registry Registry) (*Shared, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sharedTimeout, errNoAnswer)
	defer cancel()
	if _, err := registry.Commit(ctx, Guard{Key: formatKey}, Entry{Key: formatKey, Value: []byte(version)}); err != nil {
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
	return s.Peek(fn)
}

// Peek runs fn on this node's copy, which has this node's own commits and may lack the latest of others.
func (s *Shared) Peek(fn func(Reader) error) error {
	_, _, err := s.run(func(tx Tx) error { return fn(tx) })
	return err
}

func (s *Shared) run(fn func(Tx) error) (map[string]Entry, Guard, error) {
	s.mirror.mu.RLock()
	defer s.mirror.mu.RUnlock()
	tx := sharedTx{s.mirror.entries, map[string]Entry{}}
	return tx.changes, Guard{commitKey, tx.base.get(commitKey).Revision}, fn(tx)
}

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
		// A refusal by fn must rest on the latest state too, so the guard of the commit is not enough.
		if err := s.Sync(ctx); err != nil {
			return err
		}
		changes, guard, err := s.run(fn)
		if err != nil || len(changes) == 0 {
			return err
		}
		changes[commitKey] = Entry{Key: commitKey, Value: []byte(rand.Text())}
		revision, err := s.registry.Commit(ctx, guard, slices.Collect(maps.Values(changes))...)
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

type sharedTx struct {
	base    entries
	changes map[string]Entry
}

func (t sharedTx) Get(key string) ([]byte, error) {
	entry, changed := t.changes[dataPrefix+key]
	if !changed {
		entry = t.base.get(dataPrefix + key)
	}
	return bytes.Clone(entry.Value), nil
}

func (t sharedTx) List(prefix string) ([]Pair, error) {
	prefix = dataPrefix + prefix
	found := slices.Clone(t.base.under(prefix))
	for key, change := range t.changes {
		if strings.HasPrefix(key, prefix) {
			found.apply(change)
		}
	}
	pairs := make([]Pair, len(found))
	for i, entry := range found {
		pairs[i] = Pair{entry.Key[len(dataPrefix):], bytes.Clone(entry.Value)}
	}
	return pairs, nil
}

func (t sharedTx) Put(key string, value []byte) error {
	if key == "" {
		return errors.New("a key must not be empty")
	}
	t.changes[dataPrefix+key] = Entry{Key: dataPrefix + key, Value: append([]byte{}, value...)}
	return nil
}

func (t sharedTx) Delete(key string) error {
	t.changes[dataPrefix+key] = Entry{Key: dataPrefix + key}
	return nil
}
