package replicate

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

const (
	usedMethod = "shard.used"

	// droppedFolder has an empty file for each deleted shard that may have files left, so that a crash leaks none.
	droppedFolder = "dropped/"
	reviewEvery   = 10 * time.Minute

	deletingAtOnce = 8
	deleteTime     = time.Minute
)

// A keeper deletes a file only once every member has said that it does not have it open.
//
// That is enough. A file is discarded after the entry that drops it, so no query that starts later can want it, and one
// that started earlier has it open on its aggregator for as long as any leaf may. A member that cannot be reached holds
// deletion up until its lease ends. Its queries may then fail, but cannot go wrong, since no name is used twice.
type keeper struct {
	host    *Host
	files   bucket.Shared
	changed meta.Signal // Raised when garbage does.

	mu      sync.Mutex
	used    map[string]int       // By file, and by folder: that counts its files and its open replica.
	garbage map[string]time.Time // Files and whole folders, with when each was discarded.
}

func newKeeper(h *Host, files bucket.Shared) *keeper {
	k := &keeper{host: h, files: files, used: map[string]int{}, garbage: map[string]time.Time{}}
	cluster.Answer(h.node, usedMethod, func(_ context.Context, names []string) ([]string, error) {
		k.mu.Lock()
		defer k.mu.Unlock()
		return slices.DeleteFunc(names, func(name string) bool { return k.used[name] == 0 }), nil
	})
	return k
}

// Use implements [shard.Keeper].
func (k *keeper) Use(name string, change int) {
	folder, _ := path.Split(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range []string{name, folder} {
		if k.used[name] += change; k.used[name] == 0 {
			delete(k.used, name)
		}
	}
}

func (k *keeper) change(fn func()) {
	defer k.changed.Raise()
	k.mu.Lock()
	defer k.mu.Unlock()
	fn()
}

// Discard implements [shard.Keeper].
func (k *keeper) Discard(name string) { k.change(func() { k.garbage[name] = time.Now() }) }

// abandon leaves the discarded files of a folder to the shard's next writer, which will find them, and may want some.
func (k *keeper) abandon(folder string) {
	k.change(func() {
		maps.DeleteFunc(k.garbage, func(name string, _ time.Time) bool { return name != folder && strings.HasPrefix(name, folder) })
	})
}

// discarded returns what was discarded under a prefix by a time.
func (k *keeper) discarded(prefix string, by time.Time) (names []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, at := range k.garbage {
		if strings.HasPrefix(name, prefix) && !at.After(by) {
			names = append(names, name)
		}
	}
	return names
}

// Settle implements [shard.Keeper].
func (k *keeper) Settle(ctx context.Context, prefix string) error {
	now := time.Now()
	if err := k.changed.Until(ctx, func() bool { return len(k.discarded(prefix, now)) == 0 }); err != nil {
		return err
	}
	return ctx.Err() // A writer that resigns abandons them.
}

// Purge has the log and files of a deleted shard removed, once no node has any of it open. Any number of nodes may call it.
func (h *Host) Purge(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	if err := h.keeper.files.CreateNew(ctx, droppedFolder+id, nil); err != nil && fault.KindOf(err) != fault.Exists {
		return err
	}
	h.keeper.adopt(id)
	return nil
}

// adopt discards a deleted shard's folder, unless that falls to another tailer.
func (k *keeper) adopt(id string) {
	node := k.host.node
	if tailers := node.Serving(cluster.Tailer, ""); len(tailers) == 0 || tailers[cluster.Place([]string{id}, tailers)[0]].ID == node.Self().ID {
		k.Discard(folderOf(id))
	}
}

func (k *keeper) run(ctx context.Context) {
	beat := k.host.beat()
	for review := time.Now().Add(beat); ; {
		if changed := k.changed.Next(); len(k.discarded("", time.Now())) == 0 {
			pause(ctx, time.Until(review), changed)
		}
		// A beat lets this node learn of a member that has only just joined and opened the file.
		by := time.Now()
		if !pause(ctx, beat, nil) {
			return
		}
		err := k.collect(ctx, k.discarded("", by))
		if err == nil && time.Now().After(review) {
			review = time.Now().Add(reviewEvery)
			err = k.review(ctx)
		}
		if err != nil && ctx.Err() == nil && !cluster.Unreachable(err) {
			k.host.logger.Warn("deleting unused files; it will be tried again", "error", err)
		}
	}
}

// review takes up the deleted shards that another node did not finish with.
func (k *keeper) review(ctx context.Context) error {
	if !k.host.node.Self().Roles.Has(cluster.Tailer) {
		return nil
	}
	names, err := k.files.List(ctx, droppedFolder)
	for _, name := range names {
		k.adopt(strings.TrimPrefix(name, droppedFolder))
	}
	return err
}

// collect deletes those of the files and folders that no member uses.
func (k *keeper) collect(ctx context.Context, names []string) error {
	node := k.host.node
	term := node.Term()
	if len(names) == 0 || term == 0 { // Out of touch with etcd, it does not know the members.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, deleteTime)
	defer cancel()
	used := map[string]bool{}
	for _, m := range node.Members() {
		some, err := cluster.Ask[[]string](ctx, node, m, usedMethod, names)
		if err != nil {
			return err
		}
		for _, name := range some {
			used[name] = true
		}
	}
	if node.Term() != term {
		return nil
	}
	return each(slices.DeleteFunc(names, func(name string) bool { return used[name] }), func(name string) error {
		err := k.remove(ctx, name)
		if err == nil {
			k.change(func() { delete(k.garbage, name) })
		}
		return err
	})
}

func (k *keeper) remove(ctx context.Context, name string) error {
	id, whole := strings.CutSuffix(name, "/")
	if !whole {
		return k.files.Delete(ctx, name)
	}
	if err := empty(ctx, k.files, name); err != nil {
		return err
	}
	if err := empty(ctx, k.host.logs, logOf(id)); err != nil {
		return err
	}
	return k.files.Delete(ctx, droppedFolder+id)
}

func empty(ctx context.Context, b bucket.Bucket, folder string) error {
	names, err := b.List(ctx, folder)
	if err != nil {
		return err
	}
	return each(names, func(name string) error { return b.Delete(ctx, name) })
}

func each(names []string, fn func(string) error) error {
	var group errgroup.Group
	group.SetLimit(deletingAtOnce)
	for _, name := range names {
		group.Go(func() error { return fn(name) })
	}
	return group.Wait()
}
