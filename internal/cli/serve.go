package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
)

// serverFlags are shared by serve and demo.
type serverFlags struct {
	HTTP string `help:"Address of the REST API. Port 0 takes any free port." default:"${http}"`
	PG   string `help:"Address of the PostgreSQL wire. Port 0 takes any free port; empty is none." default:"127.0.0.1:5480"`

	Auth     string `help:"Whether requests need a key: on or off. Off is accepted only on loopback." enum:"on,off" default:"on"`
	AdminKey string `help:"Use this admin key, in place of a generated or stored one. Other users can read a command line, so prefer the variable." placeholder:"KEY"`
	keyDirFlag

	TLSCert        string `help:"Serve TLS with this PEM certificate chain." placeholder:"FILE"`
	TLSKey         string `help:"PEM private key of the certificate." placeholder:"FILE"`
	BehindTLSProxy bool   `help:"Allow plain HTTP off loopback, because a proxy in front ends TLS."`

	CORSOrigin    []string       `name:"cors-origin" help:"Let pages of this origin call the API from a browser; * is any." placeholder:"ORIGIN"`
	AllowOutbound []netip.Prefix `help:"Let webhooks call these private or loopback addresses." placeholder:"CIDR"`
	ResultDisk    byteSize       `help:"Disk space for the results of async and paged queries." default:"4GiB" placeholder:"SIZE"`

	FileRoot           []string `help:"Let sources and COPY read and write files under this folder." type:"existingdir" placeholder:"DIR"`
	AmbientCredentials bool     `help:"Let integrations without credentials use this server's own cloud identity."`
	SecretKey          string   `help:"Encrypt credentials with this key of 32 characters or more, in place of the one kept in the data folder. Prefer the variable." placeholder:"KEY"`

	LogFormat string     `help:"Form of the log on standard error: text or json." enum:"text,json" default:"text"`
	DebugAddr string     `help:"Serve Go's profiles at this loopback address, without a key." placeholder:"HOST:PORT"`
	LogLevel  slog.Level `help:"Least level to log: debug, info, warn or error." default:"info"`
}

// byteSize is a flag such as 512MiB or 2GB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if *s = byteSize(n); err != nil || *s < 1<<20 {
		return fmt.Errorf("%q is not a size of at least 1MiB, written like 512MiB or 2GiB", text)
	}
	return nil
}

func (f *serverFlags) config(data string) node.Config {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var log slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.LogFormat == "json" {
		log = slog.NewJSONHandler(os.Stderr, options)
	}
	return node.Config{
		Data: data, HTTP: f.HTTP, PG: f.PG, Debug: f.DebugAddr,
		NoAuth: f.Auth == "off", AdminKey: f.AdminKey, KeyDir: f.KeyDir,
		TLSCert: f.TLSCert, TLSKey: f.TLSKey, BehindTLSProxy: f.BehindTLSProxy,
		Origins: f.CORSOrigin, Outbound: f.AllowOutbound, ResultDisk: int64(f.ResultDisk), Logger: slog.New(log),
		Sources: db.SourceOptions{FileRoots: f.FileRoot, Ambient: f.AmbientCredentials, SecretKey: f.SecretKey},
	}
}

// storeFlags say where a cluster keeps its definitions and its data.
type storeFlags struct {
	Meta     string `group:"Cluster" help:"The etcd that has the cluster's definitions; etcds:// is with TLS." placeholder:"etcd://HOST:PORT,..."`
	MetaCA   string `group:"Cluster" name:"meta-ca" help:"Trust only this PEM certificate authority for etcd." placeholder:"FILE"`
	MetaCert string `group:"Cluster" help:"Show etcd this PEM client certificate." placeholder:"FILE"`
	MetaKey  string `group:"Cluster" help:"PEM private key of that certificate." placeholder:"FILE"`

	Bucket    string `group:"Cluster" help:"Where the data is: an s3://, gs:// or azblob:// URL." placeholder:"URL"`
	LogBucket string `group:"Cluster" help:"Keep the logs in this bucket, which may be a quicker one." placeholder:"URL"`
}

// clusterFlags make a server a node of a cluster.
type clusterFlags struct {
	storeFlags
	Cache byteSize `help:"Disk space for what is read from --cold-bucket, or from a cluster's --bucket." default:"20GiB" placeholder:"SIZE"`

	Role          []string `group:"Cluster" help:"What this node does: tailer, leaf, aggregator, several of them, or all, which is the default." placeholder:"ROLE"`
	Engine        string   `group:"Cluster" help:"The engine that this node is part of." default:"main" placeholder:"NAME"`
	RPC           string   `group:"Cluster" help:"Address at which other nodes call this one. Port 0 takes any free port." default:"127.0.0.1:0" placeholder:"HOST:PORT"`
	Advertise     string   `group:"Cluster" help:"The address that other nodes should use, if it is not that of --rpc." placeholder:"HOST:PORT"`
	ClusterSecret string   `group:"Cluster" help:"What the nodes authenticate each other with. Other users can read a command line, so prefer the variable." placeholder:"SECRET"`

	Provision string `group:"Cluster" help:"Let this node start and stop the nodes of engines: local, or kubernetes:NAMESPACE/STATEFULSET." placeholder:"HOW"`
	// For the nodes that it starts:
	Ordinal          *uint16 `hidden:""`
	UntilStdinCloses bool    `hidden:""`
}

func (f *clusterFlags) cluster() node.ClusterConfig {
	slot := 0
	if f.Ordinal != nil {
		slot = int(*f.Ordinal) + 1
	}
	return node.ClusterConfig{
		Provision: f.Provision, Slot: slot,
		Meta: f.Meta, MetaCA: f.MetaCA, MetaCert: f.MetaCert, MetaKey: f.MetaKey, Bucket: f.Bucket, LogBucket: f.LogBucket,
		Cache: int64(f.Cache), Roles: f.Role, Engine: f.Engine, RPC: f.RPC, Advertise: f.Advertise, Secret: f.ClusterSecret,
	}
}

type serveCommand struct {
	Data string `help:"Folder of the database, made if it is missing. In a cluster it is only a cache." required:"" placeholder:"DIR"`
	serverFlags
	Memory     byteSize `help:"Memory to stay within, such as 2GiB. The default is 70% of the container's or machine's." placeholder:"SIZE"`
	ColdBucket string   `help:"Move data that is past its collection's local_secs to this s3://, gs:// or azblob:// URL." placeholder:"URL"`
	SelfTuning string   `help:"Whether Basalt may change a collection's layout by itself, to suit its queries: on or off." enum:"on,off" default:"on"`
	clusterFlags
}

func (c *serveCommand) Run() (err error) {
	ctx, stop := untilSignal()
	defer stop()
	if c.UntilStdinCloses {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // An error is an end too.
			stop()
		}()
	}
	node.TuneGC()
	cfg := c.config(c.Data)
	cfg.SelfTuning = c.SelfTuning == "on"
	cfg.Cluster, cfg.ColdBucket = c.cluster(), c.ColdBucket
	if cfg.Memory, err = node.LimitMemory(int64(c.Memory)); err != nil {
		return err
	}
	n, err := node.Start(ctx, cfg)
	if err != nil {
		return err
	}
	if n.KeyFile != "" {
		fmt.Println("The admin key is in", n.KeyFile)
	}
	if c.Auth == "off" {
		fmt.Println("Authentication is off: every user of this machine can read and change the data")
	}
	if n.DebugURL != "" {
		fmt.Println("Profiles are at", n.DebugURL+"/debug/pprof/")
	}
	if n.PG != "" {
		fmt.Println("The PostgreSQL wire is at", n.PG)
	}
	fmt.Println("Basalt is listening on", n.URL)
	return errors.Join(n.Wait(ctx), n.Stop())
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. A second one kills the process.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
