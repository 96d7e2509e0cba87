package meta

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/basalt-db/basalt/internal/fault"
)

// By default etcd takes requests of 1.5 MiB, and transactions of 128 operations. Where they nest, it adds up the counts
// along each path, so two levels of 64 hold 4,096.
const (
	maxRequest = 3<<19 - 16<<10
	maxWidth   = 64
	opOverhead = 24 // Bytes that an operation takes beside its key and value.
)

type etcdRegistry struct {
	client *etcd.Client
	root   string
}

// DialEtcd connects to etcd://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][/NAME], or with TLS to the same under etcds://.
// Keys lie under /NAME/, which is /basalt/ by default, so several clusters can share one etcd. A nil config trusts the
// system's roots.
func DialEtcd(ctx context.Context, address string, config *tls.Config) (Registry, error) {
	settings, root, err := parseEtcd(address, config)
	if err != nil {
		return nil, err
	}
	// The default back-off would keep a node away for up to two minutes after etcd is back.
	pace := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	settings.DialOptions = []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: pace, MinConnectTimeout: 5 * time.Second})}
	settings.DialTimeout, settings.DialKeepAliveTime, settings.DialKeepAliveTimeout = sharedTimeout, 10*time.Second, 3*time.Second
	settings.Logger = zap.NewNop()
	client, err := etcd.New(settings)
	if err != nil {
		return nil, explain(ctx, err)
	}
	return etcdRegistry{client, root}, nil
}

func parseEtcd(address string, config *tls.Config) (settings etcd.Config, root string, err error) {
	// The address is not quoted, since it may hold a password.
	malformed := fault.New(fault.Invalid, "the address of etcd must be like etcd://HOST:PORT,HOST:PORT/NAME, or etcds:// for TLS")
	scheme, rest, _ := strings.Cut(address, "://")
	switch {
	case scheme == "etcds":
		settings.TLS = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
	case scheme != "etcd":
		return settings, "", malformed
	case config != nil:
		return settings, "", fault.New(fault.Invalid, "certificates for etcd need an address that starts with etcds://")
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		u, err := url.Parse("//" + rest[:at+1] + "host")
		if err != nil {
			return settings, "", malformed
		}
		settings.Username, rest = u.User.Username(), rest[at+1:]
		settings.Password, _ = u.User.Password()
	}
	hosts, name, _ := strings.Cut(rest, "/")
	name = cmp.Or(strings.TrimSuffix(name, "/"), "basalt")
	settings.Endpoints = strings.Split(hosts, ",")
	for _, endpoint := range settings.Endpoints {
		if host, port, err := net.SplitHostPort(endpoint); err != nil || host == "" || port == "" || strings.Contains(name, "/") {
			return settings, "", malformed
		}
	}
	return settings, "/" + name + "/", nil
}

func explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fault.New(fault.Unavailable, "etcd: %v", err)
}

func (r etcdRegistry) entry(kv *mvccpb.KeyValue) Entry {
	return Entry{string(kv.Key[len(r.root):]), append([]byte{}, kv.Value...), kv.ModRevision, kv.Lease}
}

func (r etcdRegistry) Load(ctx context.Context, prefix string) ([]Entry, int64, error) {
	reply, err := r.client.Get(ctx, r.root+prefix, etcd.WithPrefix())
	if err != nil {
		return nil, 0, explain(ctx, err)
	}
	all := make([]Entry, len(reply.Kvs))
	for i, kv := range reply.Kvs {
		all[i] = r.entry(kv)
	}
	return all, reply.Header.Revision, nil
}

func (r etcdRegistry) Watch(ctx context.Context, prefix string, after int64, each func([]Entry)) error {
	// A member of etcd that is cut off from the rest would otherwise keep the watch open, and say nothing.
	ctx, cancel := context.WithCancel(etcd.WithRequireLeader(ctx))
	defer cancel()
	for reply := range r.client.Watch(ctx, r.root+prefix, etcd.WithPrefix(), etcd.WithRev(after+1)) {
		if err := reply.Err(); err != nil {
			return explain(ctx, err)
		}
		changes := make([]Entry, len(reply.Events))
		for i, event := range reply.Events {
			if changes[i] = r.entry(event.Kv); event.Type == etcd.EventTypeDelete {
				changes[i].Value = nil
			}
		}
		each(changes)
	}
	return ctx.Err()
}

func (r etcdRegistry) Commit(ctx context.Context, guards []Guard, changes ...Entry) (int64, error) {
	conditions, ops, size := make([]etcd.Cmp, len(guards)), make([]etcd.Op, len(changes)), 0
	for i, guard := range guards {
		conditions[i] = etcd.Compare(etcd.ModRevision(r.root+guard.Key), "=", guard.Revision)
	}
	for i, change := range changes {
		key := r.root + change.Key
		if size += len(key) + len(change.Value) + opOverhead; change.Value == nil {
			ops[i] = etcd.OpDelete(key)
		} else {
			ops[i] = etcd.OpPut(key, string(change.Value), etcd.WithLease(etcd.LeaseID(change.Lease)))
		}
	}
	if size > maxRequest || len(ops) > maxWidth*maxWidth {
		return 0, fault.New(fault.TooLarge, "a change to a cluster's definitions may have %d bytes in %d entries, and this has %d in %d",
			maxRequest, maxWidth*maxWidth, size, len(ops))
	}
	if len(ops) > maxWidth {
		var groups []etcd.Op
		for group := range slices.Chunk(ops, maxWidth) {
			groups = append(groups, etcd.OpTxn(nil, group, nil))
		}
		ops = groups
	}
	reply, err := r.client.Txn(ctx).If(conditions...).Then(ops...).Commit()
	if err != nil || !reply.Succeeded {
		return 0, explain(ctx, err)
	}
	return reply.Header.Revision, nil
}

func (r etcdRegistry) Grant(ctx context.Context, ttl time.Duration) (int64, error) {
	reply, err := r.client.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
	if err != nil {
		return 0, explain(ctx, err)
	}
	return int64(reply.ID), nil
}

func (r etcdRegistry) Renew(ctx context.Context, lease int64) (bool, error) {
	_, err := r.client.KeepAliveOnce(ctx, etcd.LeaseID(lease))
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return false, nil
	}
	return err == nil, explain(ctx, err)
}

func (r etcdRegistry) Revoke(ctx context.Context, lease int64) error {
	if _, err := r.client.Revoke(ctx, etcd.LeaseID(lease)); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return explain(ctx, err)
	}
	return nil
}

func (r etcdRegistry) Close() error { return r.client.Close() }
