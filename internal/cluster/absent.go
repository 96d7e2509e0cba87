package cluster

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/meta"
)

// An aggregator may go on answering after its lease has ended. So each of its terms has a key that outlasts the lease,
// and that it removes when it leaves in good order.
const termPrefix = "terms/"

func termKey(term int64) string { return termPrefix + strconv.FormatInt(term, 16) }

// Absent asks etcd for the terms of aggregators that ended without their leaving, and that nobody has forgotten.
func (n *Node) Absent(ctx context.Context) ([]int64, error) {
	begun, _, err := n.config.Registry.Load(ctx, termPrefix) // First, so that a node which joins meanwhile is in neither.
	if err != nil {
		return nil, err
	}
	members, _, err := n.config.Registry.Load(ctx, memberPrefix)
	if err != nil {
		return nil, err
	}
	var absent []int64
	for _, entry := range begun {
		term, err := strconv.ParseInt(strings.TrimPrefix(entry.Key, termPrefix), 16, 64)
		if err == nil && !slices.ContainsFunc(members, func(m meta.Entry) bool { return m.Lease == term }) {
			absent = append(absent, term)
		}
	}
	return absent, nil
}

// Forget takes a term from those that [Node.Absent] returns.
func (n *Node) Forget(ctx context.Context, term int64) error {
	_, err := n.config.Registry.Commit(ctx, nil, meta.Entry{Key: termKey(term)})
	return err
}
