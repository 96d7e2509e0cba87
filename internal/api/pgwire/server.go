// Package pgwire serves the PostgreSQL protocol. It only translates: settings, transactions, types and catalogs are in
// package db.
//
// A connection is one goroutine, which reads messages, runs their statements itself and gathers the replies in one
// buffer. The buffer is written when the client asks for it or when it is full, so a prepared look-up takes one read
// and one write. Only a portal that the client fetches in parts gets a goroutine of its own.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/internal/db"
)

const (
	// MaxConnections is how many connections may be open, counting those that have yet to authenticate.
	MaxConnections = 10_000

	// patrolEvery is how soon a revoked key, or a client that left during a statement, is noticed.
	patrolEvery = 250 * time.Millisecond
)

// Options says what a [Server] serves and to whom.
type Options struct {
	DB     *db.DB
	TLS    *tls.Config // If set, every client must use it.
	NoAuth bool
	Logger *slog.Logger // Nil discards.
}

// Server serves connections.
type Server struct {
	Options
	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu    sync.Mutex
	conns map[uint32]*conn // By process id.
	last  uint32
}

// New returns a server, which the caller must close.
func New(opts Options) *Server {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Server{Options: opts, conns: map[uint32]*conn{}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.patrol)
	return s
}

// Serve accepts connections until the server is closed, which closes the listener and makes it return nil.
func (s *Server) Serve(listener net.Listener) error {
	context.AfterFunc(s.stopping, func() { _ = listener.Close() }) // Accept then reports it.
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.stopping.Err() != nil:
			return nil
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			s.Logger.Warn("a PostgreSQL connection is waiting", "error", err)
			time.Sleep(patrolEvery)
		default:
			return err
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	c := &conn{server: s, raw: socket, socket: socket}
	c.renew()
	_, _ = rand.Read(c.secret[:]) // It cannot fail.
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == MaxConnections || s.stopping.Err() != nil {
		go func() { c.hangUp(newError("53300", "the server takes no more connections now")) }()
		return
	}
	for c.process == 0 || s.conns[c.process] != nil {
		s.last++
		c.process = s.last & (1<<31 - 1)
	}
	s.conns[c.process] = c
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c.process)
	})
}

func (s *Server) each(fn func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		fn(c)
	}
}

// patrol watches over the connections, so that none needs a second goroutine.
func (s *Server) patrol() {
	tick := time.NewTicker(patrolEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			s.each((*conn).inspect)
		case <-s.stopping.Done():
			return
		}
	}
}

func (s *Server) cancel(process uint32, secret []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.conns[process]; c != nil && subtle.ConstantTimeCompare(secret, c.secret[:]) == 1 && c.busy.Load() {
		c.interrupt()
	}
}

// Close gives running statements until ctx ends, and then ends every connection.
func (s *Server) Close(ctx context.Context) {
	s.stop()
	shutdown := newError("57P01", "the server is shutting down")
	for open := true; open; time.Sleep(time.Millisecond) {
		open = false
		s.each(func(c *conn) {
			if open = true; !c.busy.Load() || ctx.Err() != nil {
				c.evict(shutdown)
			}
		})
	}
	s.running.Wait()
}
