package meta

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

const (
	bulkPrefix = "bulk/"
	runFolder  = "records/"
	runCached  = 10 * time.Minute
)

// Objects is what a [Bulk] store needs of a bucket.
type Objects interface {
	CreateNew(ctx context.Context, name string, data []byte) error
	Read(ctx context.Context, name string) ([]byte, error)
	Delete(ctx context.Context, name string) error
}

// Bulk is a [Store] that keeps some families of keys in a bucket, because they grow too large for etcd and for every
// node's memory.
//
// The keys under FAMILY/NAME/ form a scope, which is a stack of sorted, immutable runs. A transaction writes one run
// for each scope that it changes, and commits by naming it in the inner store. The new run takes in the top ones that
// are not much longer than it, so a scope has few runs and a key is rewritten few times.
type Bulk struct {
	Store
	Objects  Objects
	Families []string

	cached sync.Map // The entries of runs, by name.
}

// run is stored in the inner store, in a list from oldest to newest.
type run struct {
	Name string `json:"name"`
	Keys int    `json:"keys"`
}

var errRunGone = errors.New("a run was merged away")

// scope returns the scope of a key, or "" if it is in none.
func (b *Bulk) scope(key string) string {
	family, rest, _ := strings.Cut(key, "/")
	name, _, nested := strings.Cut(rest, "/")
	if !nested || !slices.Contains(b.Families, family) {
		return ""
	}
	return key[:len(family)+len(name)+2]
}

// View implements [Store]. It may run fn again.
func (b *Bulk) View(ctx context.Context, fn func(Reader) error) error {
	return again(func() error {
		return b.Store.View(ctx, func(r Reader) error { return fn(&bulkTx{ctx: ctx, store: b, inner: r}) })
	})
}

// Update implements [Store].
func (b *Bulk) Update(ctx context.Context, fn func(Tx) error) error {
	last := new(bulkTx)
	err := again(func() error {
		return b.Store.Update(ctx, func(tx Tx) error {
			b.remove(ctx, last.written) // That try did not commit.
			last = &bulkTx{ctx: ctx, store: b, inner: tx, innerTx: tx, changes: map[string]edits{}}
			if err := fn(last); err != nil {
				return err
			}
			return last.flush()
		})
	})
	if err == nil {
		b.remove(ctx, last.replaced)
	}
	return err
}

// again repeats a transaction whose state became too old to read.
func again(transact func() error) error {
	for range 10 {
		if err := transact(); !errors.Is(err, errRunGone) {
			return err
		}
	}
	return fault.New(fault.Corrupt, "a file under %s is missing from the bucket", runFolder)
}

func (b *Bulk) remove(ctx context.Context, runs []run) {
	for _, r := range runs {
		b.cached.Delete(r.Name)
		_ = b.Objects.Delete(ctx, r.Name) // One that stays only takes room.
	}
}

func (b *Bulk) cache(name string, list entries) {
	b.cached.Store(name, list)
	time.AfterFunc(runCached, func() { b.cached.Delete(name) })
}

func (b *Bulk) read(ctx context.Context, r run) (entries, error) {
	if list, ok := b.cached.Load(r.Name); ok {
		return list.(entries), nil
	}
	data, err := b.Objects.Read(ctx, r.Name)
	if fault.KindOf(err) == fault.NotFound {
		return nil, errRunGone
	} else if err != nil {
		return nil, err
	}
	list, ok := decodeRun(data)
	if !ok {
		return nil, fault.New(fault.Corrupt, "%s is damaged", r.Name)
	}
	b.cache(r.Name, list)
	return list, nil
}

// A run is its checksum and then each key and value, after its length plus one. A length of zero is a deletion.
func encodeRun(list entries) []byte {
	data := make([]byte, crc32.Size)
	for _, entry := range list {
		for _, field := range [][]byte{[]byte(entry.Key), entry.Value} {
			if field == nil {
				data = append(data, 0)
			} else {
				data = append(binary.AppendUvarint(data, uint64(len(field))+1), field...)
			}
		}
	}
	copy(data, checksum(nil, data[crc32.Size:]))
	return data
}

func decodeRun(data []byte) (list entries, ok bool) {
	if len(data) < crc32.Size || !bytes.Equal(data[:crc32.Size], checksum(nil, data[crc32.Size:])) {
		return nil, false
	}
	for data = data[crc32.Size:]; len(data) > 0; {
		var fields [2][]byte
		for i := range fields {
			length, n := binary.Uvarint(data)
			if n <= 0 || length > uint64(len(data)-n)+1 {
				return nil, false
			}
			if data = data[n:]; length > 0 {
				fields[i], data = data[:length-1], data[length-1:]
			}
		}
		list = append(list, Entry{Key: string(fields[0]), Value: fields[1]})
	}
	return list, true
}

type bulkTx struct {
	ctx     context.Context
	store   *Bulk
	inner   Reader
	innerTx Tx // Nil in a view.

	stacks            map[string][]run // Those read so far, by scope.
	changes           map[string]edits // By scope.
	written, replaced []run
}

func (t *bulkTx) stack(scope string) (runs []run, err error) {
	if runs, known := t.stacks[scope]; known {
		return runs, nil
	}
	data, err := t.inner.Get(bulkPrefix + scope)
	if data != nil {
		err = json.Unmarshal(data, &runs)
	}
	if t.stacks == nil {
		t.stacks = map[string][]run{}
	}
	if err == nil {
		t.stacks[scope] = runs
	}
	return runs, err
}

func (t *bulkTx) Get(key string) ([]byte, error) {
	scope := t.store.scope(key)
	if scope == "" {
		return t.inner.Get(key)
	}
	if entry, changed := t.changes[scope][key]; changed {
		return bytes.Clone(entry.Value), nil
	}
	runs, err := t.stack(scope)
	for _, r := range slices.Backward(runs) {
		list, err := t.store.read(t.ctx, r)
		if entry := list.get(key); err != nil || entry.Key != "" {
			return bytes.Clone(entry.Value), err
		}
	}
	return nil, err
}

func (t *bulkTx) List(prefix string) (pairs []Pair, err error) {
	scopes := []string{t.store.scope(prefix)}
	if scopes[0] == "" {
		if pairs, err = t.inner.List(prefix); err != nil {
			return nil, err
		}
		pairs = slices.DeleteFunc(pairs, func(p Pair) bool { return strings.HasPrefix(p.Key, bulkPrefix) })
		stored, err := t.inner.List(bulkPrefix + prefix)
		if err != nil {
			return nil, err
		}
		scopes = slices.Collect(maps.Keys(t.changes))
		for _, p := range stored {
			scopes = append(scopes, p.Key[len(bulkPrefix):])
		}
		slices.Sort(scopes)
	}
	for _, scope := range slices.Compact(scopes) {
		runs, err := t.stack(scope)
		if err != nil {
			return nil, err
		}
		found := t.changes[scope].sorted().under(prefix)
		for _, r := range slices.Backward(runs) {
			list, err := t.store.read(t.ctx, r)
			if err != nil {
				return nil, err
			}
			found = overlay(list.under(prefix), found, true)
		}
		pairs = append(pairs, overlay(nil, found, false).pairs("")...)
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return strings.Compare(a.Key, b.Key) })
	return pairs, nil
}

type writer interface {
	Put(key string, value []byte) error
	Delete(key string) error
}

func (t *bulkTx) writerOf(key string) writer {
	scope := t.store.scope(key)
	if scope == "" {
		return t.innerTx
	}
	if t.changes[scope] == nil {
		t.changes[scope] = edits{}
	}
	return t.changes[scope]
}

func (t *bulkTx) Put(key string, value []byte) error { return t.writerOf(key).Put(key, value) }

func (t *bulkTx) Delete(key string) error { return t.writerOf(key).Delete(key) }

func (t *bulkTx) flush() error {
	for scope, changes := range t.changes {
		if err := t.push(scope, changes.sorted()); err != nil {
			return err
		}
	}
	return nil
}

func (t *bulkTx) push(scope string, top entries) error {
	runs, err := t.stack(scope)
	if err != nil {
		return err
	}
	for ; len(runs) > 0 && runs[len(runs)-1].Keys <= 2*len(top); runs = runs[:len(runs)-1] {
		below, err := t.store.read(t.ctx, runs[len(runs)-1])
		if err != nil {
			return err
		}
		top, t.replaced = overlay(below, top, true), append(t.replaced, runs[len(runs)-1])
	}
	if top = overlay(nil, top, len(runs) > 0); len(top) == 0 {
		return t.innerTx.Delete(bulkPrefix + scope)
	}
	r := run{runFolder + scope + rand.Text(), len(top)}
	t.written = append(t.written, r)
	// Nobody else has the name, so if it is taken, an earlier sending of this request took it.
	if err := t.store.Objects.CreateNew(t.ctx, r.Name, encodeRun(top)); err != nil && fault.KindOf(err) != fault.Exists {
		return err
	}
	t.store.cache(r.Name, top)
	data, _ := json.Marshal(append(runs, r)) // Strings and numbers always encode.
	return t.innerTx.Put(bulkPrefix+scope, data)
}
