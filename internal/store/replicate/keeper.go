package replicate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/meta"
)

const (
	usedMethod = "shard.used"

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
	used    map[string]int       // How often each file is open here, and each folder spared.
	garbage map[string]time.Time // When each file was discarded.
}

func newKeeper(h *Host, files bucket.Shared) *keeper {
	k := &keeper{host: h, files: files, used: map[string]int{}, garbage: map[string]time.Time{}}
	cluster.Answer(h.node, usedMethod, func(_ context.Context, names []string) ([]string, error) {
		k.mu.Lock()
		defer k.mu.Unlock()
		return slices.DeleteFunc(names, func(name string) bool { return k.used[name]+k.used[folderOf(path.Dir(name))] == 0 }), nil
	})
	return k
}

// Use implements [shard.Keeper].
func (k *keeper) Use(name string, change int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.used[name] += change; k.used[name] == 0 {
		delete(k.used, name)
	}
}

func (k *keeper) change(fn func()) {
	defer k.changed.Raise()
	k.mu.Lock()
	defer k.mu.Unlock()
	fn()
}

// Discard implements [shard.Keeper].
func (k *keeper) Discard(name string) {
	k.change(func() { k.garbage[name] = cmp.Or(k.garbage[name], time.Now()) })
}

// abandon leaves the discarded files of a folder to the shard's next writer, which will find them, and may want some.
func (k *keeper) abandon(folder string) {
	k.change(func() {
		maps.DeleteFunc(k.garbage, func(name string, _ time.Time) bool { return strings.HasPrefix(name, folder) })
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

func (k *keeper) run(ctx context.Context) {
	for k.changed.Until(ctx, func() bool { return len(k.discarded("", time.Now())) > 0 }) == nil {
		// A beat lets this node learn of a member that has only just joined and opened the file.
		by := time.Now()
		if !pause(ctx, k.host.beat()) {
			return
		}
		if err := k.collect(ctx, k.discarded("", by)); err != nil && ctx.Err() == nil && !cluster.Unreachable(err) {
			k.host.logger.Warn("deleting unused files; it will be tried again", "error", err)
		}
	}
}

// collect deletes those of the files that no member uses.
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
	var group errgroup.Group
	group.SetLimit(deletingAtOnce)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return used[name] }) {
		group.Go(func() error {
			err := k.files.Delete(ctx, name)
			if err == nil {
				k.change(func() { delete(k.garbage, name) })
			}
			return err
		})
	}
	return group.Wait()
}

// Purge removes the log and files of a deleted shard, which no node may have open.
func (h *Host) Purge(ctx context.Context, id string) error {
	return errors.Join(bucket.Empty(ctx, h.keeper.files, folderOf(id)), bucket.Empty(ctx, h.logs, logOf(id)))
}
