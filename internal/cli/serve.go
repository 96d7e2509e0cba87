package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/basalt-db/basalt/internal/node"
)

// serverFlags are shared by serve and demo.
type serverFlags struct {
	HTTP string `help:"Address of the REST API. Port 0 takes any free port." default:"${http}"`
	PG   string `help:"Address kept for the PostgreSQL wire. It is checked, but nothing listens there yet." default:"127.0.0.1:5480"`

	Auth     string `help:"Whether requests need a key: on or off. Off is accepted only on loopback." enum:"on,off" default:"on"`
	AdminKey string `help:"Use this admin key, in place of a generated or stored one. Other users can read a command line, so prefer the variable." placeholder:"KEY"`
	keyDirFlag

	TLSCert        string `help:"Serve TLS with this PEM certificate chain." placeholder:"FILE"`
	TLSKey         string `help:"PEM private key of the certificate." placeholder:"FILE"`
	BehindTLSProxy bool   `help:"Allow plain HTTP off loopback, because a proxy in front ends TLS."`

	DebugAddr string     `help:"Serve Go's profiles at this loopback address, without a key." placeholder:"HOST:PORT"`
	LogLevel  slog.Level `help:"Least level to log: debug, info, warn or error." default:"info"`
}

func (f *serverFlags) config(data string) node.Config {
	return node.Config{
		Data: data, HTTP: f.HTTP, PG: f.PG, Debug: f.DebugAddr,
		NoAuth: f.Auth == "off", AdminKey: f.AdminKey, KeyDir: f.KeyDir,
		TLSCert: f.TLSCert, TLSKey: f.TLSKey, BehindTLSProxy: f.BehindTLSProxy,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: f.LogLevel})),
	}
}

type serveCommand struct {
	Data string `help:"Folder of the database, made if it is missing." required:"" placeholder:"DIR"`
	serverFlags
	SelfTuning string `help:"Whether Basalt may change a collection's layout by itself: on or off. It makes no such changes yet, so both run alike." enum:"on,off" default:"on"`
}

func (c *serveCommand) Run() error {
	ctx, stop := untilSignal()
	defer stop()
	node.TuneGC()
	n, err := node.Start(ctx, c.config(c.Data))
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
	fmt.Println("Basalt is listening on", n.URL)
	return errors.Join(n.Wait(ctx), n.Stop())
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. A second one kills the process.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
