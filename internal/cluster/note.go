package cluster

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/basalt-db/basalt/internal/meta"
)

func noteEntry(s *session, topic string, value []byte) meta.Entry {
	return meta.Entry{Key: notePrefix + topic + "/" + strconv.FormatInt(s.lease, 16), Value: value, Lease: s.lease}
}

// Publish sets this node's note on a topic, which has no slash; nil removes it. A note lasts while its node is a member,
// and is put back when the node joins again. Each call is a write to etcd, so it suits a few small changes a second.
func (n *Node) Publish(ctx context.Context, topic string, value []byte) error {
	n.announcing.Lock()
	defer n.announcing.Unlock()
	if n.published[topic] = bytes.Clone(value); value == nil {
		delete(n.published, topic)
	}
	_, err := n.announce(ctx, noteEntry(n.session.Load(), topic, value))
	return err
}

// Note is what a member has published.
type Note struct {
	From  Member // Zero for a moment after it joins.
	Value []byte
}

// Notes asks etcd for the latest notes of all members on a topic.
func (n *Node) Notes(ctx context.Context, topic string) ([]Note, error) {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	entries, _, err := n.config.Registry.Load(ctx, notePrefix+topic+"/")
	notes := make([]Note, len(entries))
	for i, entry := range entries {
		notes[i] = Note{n.roster.Load().byLease[entry.Lease], entry.Value}
	}
	return notes, err
}

// AwaitNotes waits until each note that is on a topic now has become one that ok accepts, or has gone with its node.
func (n *Node) AwaitNotes(ctx context.Context, topic string, ok func([]byte) bool) error {
	behind, _, err := n.config.Registry.Load(ctx, notePrefix+topic+"/")
	if err != nil {
		return err
	}
	var newest int64
	behind = slices.DeleteFunc(behind, func(e meta.Entry) bool { return ok(e.Value) })
	for _, entry := range behind {
		newest = max(newest, entry.Revision)
	}
	// Until the mirror has the notes, it cannot tell one that has gone from one that it has yet to see.
	if err := n.notes.Reach(ctx, newest); err != nil {
		return err
	}
	return n.notes.Until(ctx, func() bool {
		behind = slices.DeleteFunc(behind, func(e meta.Entry) bool {
			now := n.notes.Get(e.Key).Value
			return now == nil || ok(now)
		})
		return len(behind) == 0
	})
}
