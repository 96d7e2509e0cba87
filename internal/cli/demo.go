package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/basalt-db/basalt/internal/api/console"
	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/node"
)

type demoCommand struct {
	Once      bool `help:"Exit after the queries."`
	Documents int  `help:"How many sample orders to load." default:"200000"`
	serverFlags
	demoClusterFlags
}

func (d *demoCommand) Validate() error {
	if d.Documents < 1 {
		return errors.New("--documents must be at least 1")
	}
	return nil
}

func (d *demoCommand) Run() (err error) {
	ctx, stop := untilSignal()
	defer stop()
	node.TuneGC()
	dir, err := os.MkdirTemp("", "basalt-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if d.KeyDir == "" {
		d.KeyDir = dir
	}
	if d.AdminKey == "" {
		d.AdminKey = auth.NewKey()
	}
	cfg := d.config(dir)
	var others *demoCluster
	if d.Cluster {
		if others, err = newDemoCluster(d.demoClusterFlags); err != nil {
			return err
		}
		cfg.Cluster = others.config
	}
	n, err := startOnFreePorts(ctx, cfg)
	if err != nil {
		return err
	}
	if d.Cluster {
		defer func() { err = errors.Join(err, others.end()) }()
		err = others.start(ctx, dir, n)
	}
	if err == nil {
		err = d.show(ctx, n)
	}
	if ctx.Err() != nil {
		err = nil // Interrupting is how a demo ends.
	}
	if n.KeyFile != "" {
		err = errors.Join(err, os.Remove(n.KeyFile))
	}
	return errors.Join(err, n.Stop())
}

// startOnFreePorts starts the server, on free ports where its own are taken.
func startOnFreePorts(ctx context.Context, cfg node.Config) (*node.Node, error) {
	for {
		n, err := node.Start(ctx, cfg)
		failure, ok := errors.AsType[*net.OpError](err)
		if !ok || !errors.Is(err, syscall.EADDRINUSE) {
			return n, err
		}
		_, taken, _ := net.SplitHostPort(failure.Addr.String())
		if !moveOff(taken, &cfg.HTTP) && !moveOff(taken, &cfg.PG) {
			return nil, err
		}
	}
}

// moveOff gives an address any free port, if it has the one that is taken.
func moveOff(taken string, addr *string) bool {
	host, port, err := net.SplitHostPort(*addr)
	if err != nil || port != taken || port == "0" {
		return false
	}
	warnf("%s is taken, so the demo uses a free port.", *addr)
	*addr = net.JoinHostPort(host, "0")
	return true
}

// show goes through the REST API, so that the times are those that a client would see.
func (d *demoCommand) show(ctx context.Context, n *node.Node) error {
	c, err := (&clientFlags{URL: n.URL, APIKey: d.AdminKey, CAFile: d.TLSCert}).connect(ctx)
	if err != nil {
		return err
	}
	return tellStory(ctx, c, d.Documents, func(ctx context.Context) error {
		if d.Once {
			return nil
		}
		d.invite(n)
		return n.Wait(ctx)
	})
}

func (d *demoCommand) invite(n *node.Node) {
	program, url := invocation(), ""
	if n.URL != "http://"+defaultHTTP {
		url = " --url " + n.URL
	}
	shell, key := program+" sql"+url, d.AdminKey
	if n.KeyFile != "" {
		key = "$(cat " + shellQuote(n.KeyFile) + ")"
	}
	if d.Auth == "on" && (n.KeyFile == "" || d.KeyDir != node.DefaultKeyDir()) {
		shell = `BASALT_API_KEY="` + key + `" ` + shell
	}
	link, authorization := n.URL+console.Path, ""
	if d.Auth == "on" {
		link = console.SignInLink(n.URL, d.AdminKey)
		authorization = ` -H "Authorization: ApiKey ` + key + `"`
	}
	fmt.Printf("\nBasalt is listening on %s\n\n", n.URL)
	fmt.Printf("  Console  %s\n", link)
	fmt.Printf("  Shell    %s\n", shell)
	if host, port, err := net.SplitHostPort(n.PG); err == nil {
		fmt.Printf("  psql     PGPASSWORD=\"%s\" psql -h %s -p %s basalt\n", key, host, port)
	}
	fmt.Printf(`  REST     curl %s/v1/orgs/self/queries%s \
             -d '{"sql": {"query": "SELECT COUNT(*) AS n FROM orders"}}'

The stream goes on. Ctrl-C stops the demo and deletes its data.
`, n.URL, authorization)
}

// invocation returns what to type to run this program again, which need not be on the PATH.
func invocation() string {
	if strings.Contains(os.Args[0], "/go-build") {
		return "go run ./cmd/basalt"
	}
	return shellQuote(os.Args[0])
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
