// Package node wires the parts of Basalt into a running server, and holds the rules that make it safe by default:
// authentication is on unless every listener is on loopback, and keys cross a network only under TLS.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/basalt-db/basalt/internal/api/express"
	"github.com/basalt-db/basalt/internal/api/pgwire"
	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/api/socket"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/outbound"
)

// grace is how long running requests may take to finish once the node is told to stop.
const grace = 5 * time.Second

// Node is a running server.
type Node struct {
	DB       *db.DB
	URL      string // Of the REST API, with the port that was bound.
	PG       string // The address of the PostgreSQL wire, likewise; empty if it is not served.
	DebugURL string // Empty unless profiles are served.
	KeyFile  string // Holds the admin key; empty if there is no such file.

	member  member
	logger  *slog.Logger
	servers []*express.Server
	wire    *pgwire.Server
	failed  chan error
}

// Start opens the database and starts serving. The caller must call [Node.Stop].
func Start(ctx context.Context, cfg Config) (*Node, error) {
	addrs, err := cfg.check()
	if err != nil {
		return nil, err
	}
	n := &Node{logger: cfg.Logger, failed: make(chan error, 1)}
	opts := db.Options{
		Dir: cfg.Data, Logger: cfg.Logger, Memory: cfg.Memory, ResultDisk: cfg.ResultDisk, Outbound: outbound.Guard{Allowed: cfg.Outbound},
		SelfTuning: cfg.SelfTuning,
		Cold:       db.ColdOptions{Bucket: cfg.ColdBucket, Cache: cfg.Cluster.Cache},
		Sources:    cfg.Sources,
	}
	if opts.Provider, err = cfg.provider(); err == nil && cfg.Cluster.Meta != "" {
		err = n.member.join(ctx, &cfg.Cluster, &opts)
	}
	if err == nil {
		n.DB, err = db.Open(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, n.member.leave())
	}
	if err := n.start(ctx, &cfg, addrs); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, cfg *Config, addrs listeners) (err error) {
	api := rest.New(rest.Options{DB: n.DB, Metrics: processMetrics(), Origins: cfg.Origins, Logger: cfg.Logger, NoAuth: cfg.NoAuth})
	if cfg.NoAuth {
		api = localOnly(api)
	} else if cfg.Cluster.aggregates() {
		err = n.member.alone(ctx, "admin key", func() (err error) {
			n.KeyFile, err = setUpAdminKey(ctx, n.DB.Keys(), cfg)
			return err
		})
		if err != nil {
			return err
		}
	}
	if n.member.node != nil {
		api = n.member.guard(n.DB, api)
	}
	if addrs.debug != nil {
		if n.DebugURL, err = n.serve(addrs.debug, nil, localOnly(profiles())); err != nil {
			return err
		}
	}
	if addrs.pg != nil {
		listener, err := socket.Listen(addrs.pg)
		if err != nil {
			return fmt.Errorf("--pg: %w", err)
		}
		n.PG, n.wire = listener.Addr().String(), pgwire.New(pgwire.Options{DB: n.DB, TLS: addrs.tls, NoAuth: cfg.NoAuth, Logger: cfg.Logger})
		go func() { n.fail(n.wire.Serve(listener)) }()
	}
	n.URL, err = n.serve(addrs.http, addrs.tls, api)
	return err
}

// fail reports why a listener stopped, unless it was told to.
func (n *Node) fail(err error) {
	if err != nil && !errors.Is(err, http.ErrServerClosed) {
		select {
		case n.failed <- err:
		default:
		}
	}
}

// serve starts an HTTP server and returns its URL.
func (n *Node) serve(addr *net.TCPAddr, tlsConfig *tls.Config, handler http.Handler) (url string, err error) {
	listener, err := socket.Listen(addr)
	if err != nil {
		return "", err
	}
	url = "http://" + listener.Addr().String()
	if tlsConfig != nil {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, tlsConfig)
	}
	server := express.New(&http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(n.logger.Handler(), slog.LevelWarn),
	}, rest.IsQuery)
	n.servers = append(n.servers, server)
	go func() { n.fail(server.Serve(listener)) }()
	return url, nil
}

// Wait returns nil when ctx ends, or sooner the error of a listener that failed.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-n.failed:
		return err
	}
}

// Stop refuses new requests, gives running ones a few seconds, cuts off the rest and closes the database.
func (n *Node) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	n.member.drain(ctx)
	var errs []error
	for _, server := range n.servers {
		if server.Shutdown(ctx) != nil {
			n.logger.Warn("cutting off the requests that are still running")
			errs = append(errs, server.Close())
		}
	}
	if n.wire != nil {
		n.wire.Close(ctx)
	}
	return errors.Join(append(errs, n.DB.Close(), n.member.leave())...)
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
