package node

import (
	"context"
	"errors"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/meta"
)

// Erase removes everything under a stopped cluster's name in etcd, and everything at its bucket's URL.
func Erase(ctx context.Context, c ClusterConfig) (err error) {
	objects, err := bucket.OpenStore(ctx, c.Bucket)
	if err != nil {
		return err
	}
	certificates, err := c.metaTLS()
	if err != nil {
		return err
	}
	registry, err := meta.DialEtcd(ctx, c.Meta, certificates)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, registry.Close()) }()
	entries, _, err := registry.Load(ctx, "")
	for i := 0; i < len(entries) && err == nil; i++ {
		_, err = registry.Commit(ctx, nil, meta.Entry{Key: entries[i].Key})
	}
	return errors.Join(err, bucket.Empty(ctx, objects, ""))
}

// AwaitReady waits until so many nodes of this one's cluster are ready.
func (n *Node) AwaitReady(ctx context.Context, nodes int) error {
	for {
		changed := n.member.node.Changed()
		if len(n.member.node.Serving(0, "")) >= nodes {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
