package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
)

// Config says how a node runs. Errors name its fields by the flags of the serve command.
type Config struct {
	Data  string
	HTTP  string // Port 0 takes any free port.
	PG    string // Of the PostgreSQL wire. Empty is none.
	Debug string // Where to serve profiles; empty is nowhere.

	NoAuth   bool
	AdminKey string // Becomes the admin key. Empty keeps the stored one, or makes one at the first start.
	KeyDir   string // Where to save the admin key for the local CLI: see [DefaultKeyDir].

	TLSCert, TLSKey string // PEM files.
	BehindTLSProxy  bool

	Origins  []string       // Those whose pages may call the API.
	Outbound []netip.Prefix // The private addresses that webhooks may call.

	Sources db.SourceOptions

	Memory     int64 // Bytes that queries and writes may lease: see [LimitMemory]. Zero is no limit.
	ResultDisk int64

	Cluster ClusterConfig

	ColdBucket string // See [db.ColdOptions].
	SelfTuning bool
	Logger     *slog.Logger
}

// listeners is a checked Config's addresses, resolved once so that what was checked is what gets bound.
type listeners struct {
	http, pg, debug *net.TCPAddr
	tls             *tls.Config
}

// check refuses a configuration that would expose data or keys.
func (c *Config) check() (l listeners, err error) {
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return l, errors.New("--tls-cert and --tls-key go together")
	}
	for _, origin := range c.Origins {
		if c.NoAuth {
			return l, errors.New("--cors-origin needs authentication, or its pages could do anything")
		}
		if u, err := url.Parse(origin); origin != "*" && (err != nil || u.Host == "" || origin != strings.ToLower(u.Scheme+"://"+u.Host)) {
			return l, fmt.Errorf("--cors-origin %s must be *, or be written like https://app.example.com, in lower case with no path", origin)
		}
	}
	if c.AdminKey != "" {
		if err := auth.CheckKey(c.AdminKey); err != nil {
			return l, fmt.Errorf("BASALT_ADMIN_KEY: %w", err)
		}
	}
	if err := c.Cluster.check(); err != nil {
		return l, err
	}
	if c.ColdBucket != "" && c.Cluster.Meta != "" {
		return l, errors.New("--cold-bucket is for one node: a cluster keeps all its data in --bucket")
	}
	if l.http, err = c.checkDoor("--http", c.HTTP); err != nil {
		return l, err
	}
	if c.PG != "" && c.Cluster.aggregates() {
		if l.pg, err = c.checkDoor("--pg", c.PG); err != nil {
			return l, err
		}
	}
	if c.Debug != "" {
		if l.debug, err = resolve("--debug-addr", c.Debug); err != nil {
			return l, err
		}
		if !l.debug.IP.IsLoopback() {
			return l, fmt.Errorf("--debug-addr %s is not on loopback, and profiles are served without a key", c.Debug)
		}
	}
	if c.TLSCert != "" {
		cert, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return l, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	}
	return l, nil
}

// checkDoor resolves an address at which clients will send keys and data.
func (c *Config) checkDoor(flag, address string) (*net.TCPAddr, error) {
	addr, err := resolve(flag, address)
	switch {
	case err != nil || addr.IP.IsLoopback():
		return addr, err
	case c.NoAuth:
		return nil, fmt.Errorf("%s %s is not on loopback, so authentication cannot be off", flag, address)
	case c.TLSCert == "" && !c.BehindTLSProxy:
		return nil, fmt.Errorf("%s %s is not on loopback, so keys would cross the network in clear: "+
			"give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy ends TLS", flag, address)
	}
	return addr, nil
}

func resolve(flag, address string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s must be HOST:PORT: %w", flag, err)
	}
	return addr, nil
}
