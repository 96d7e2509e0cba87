package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
)

// The live stream's pace.
const (
	streamEvery = 100 * time.Millisecond
	streamBatch = 50
)

var demoCollection = db.Name{Workspace: db.DefaultWorkspace, Name: "orders"}

var demoQueries = []struct{ title, sql string }{
	{
		"Find a few documents by a nested field. Nobody made an index: every field has one.",
		"SELECT _id, o.customer.city, status, total FROM orders o WHERE o.customer.id = 4242 ORDER BY total DESC LIMIT 3",
	},
	{
		"Aggregate every document.",
		"SELECT o.customer.country, COUNT(*) AS orders, COUNT(DISTINCT o.customer.id) AS customers,\n" +
			"       CAST(SUM(total) AS int) AS revenue FROM orders o GROUP BY 1 ORDER BY revenue DESC LIMIT 5",
	},
	{
		"Reach into arrays.",
		"SELECT i.product, SUM(i.quantity) AS sold FROM orders o, UNNEST(o.items) AS i GROUP BY 1 ORDER BY sold DESC LIMIT 3",
	},
	{
		"See what the live stream wrote a moment ago.",
		`SELECT _id, "at", status, total FROM orders ORDER BY "at" DESC LIMIT 3`,
	},
}

type demoCommand struct {
	Once      bool `help:"Exit after the queries."`
	Documents int  `help:"How many sample orders to load." default:"200000"`
	serverFlags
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
	n, err := d.start(ctx, dir)
	if err != nil {
		return err
	}
	if err = d.show(ctx, n); ctx.Err() != nil {
		err = nil // Interrupting is how a demo ends.
	}
	if n.KeyFile != "" {
		err = errors.Join(err, os.Remove(n.KeyFile))
	}
	return errors.Join(err, n.Stop())
}

// start starts the server, on a free port if its own is taken.
func (d *demoCommand) start(ctx context.Context, dir string) (*node.Node, error) {
	cfg := d.config(dir)
	n, err := node.Start(ctx, cfg)
	if host, _, splitErr := net.SplitHostPort(cfg.HTTP); splitErr == nil && errors.Is(err, syscall.EADDRINUSE) {
		warnf("%s is taken, so the demo uses a free port.", cfg.HTTP)
		cfg.HTTP = net.JoinHostPort(host, "0")
		return node.Start(ctx, cfg)
	}
	return n, err
}

func (d *demoCommand) show(ctx context.Context, n *node.Node) error {
	session, orders := n.DB.Admin(), newShop()
	if err := d.loadHistory(ctx, session, orders); err != nil {
		return err
	}
	write := func() error {
		_, err := session.AddDocuments(ctx, demoCollection, orders.changes(streamBatch))
		return err
	}
	if err := write(); err != nil {
		return err
	}
	fmt.Printf("A live stream now adds or replaces %d orders a second.\n", streamBatch*time.Second/streamEvery)

	live, stop := context.WithCancel(ctx)
	defer stop()
	group, live := errgroup.WithContext(live)
	group.Go(func() error {
		for tick := time.Tick(streamEvery); ; {
			select {
			case <-live.Done():
				return nil
			case <-tick:
				if err := write(); err != nil {
					return err
				}
			}
		}
	})
	group.Go(func() error {
		defer stop()
		if err := d.runQueries(live, n); err != nil || d.Once {
			return err
		}
		d.invite(n)
		return n.Wait(live)
	})
	return group.Wait()
}

func (d *demoCommand) loadHistory(ctx context.Context, session *db.Session, orders *shop) error {
	if _, err := session.CreateCollection(ctx, demoCollection, "Made-up orders of an online shop."); err != nil {
		return err
	}
	started := time.Now()
	r, w := io.Pipe()
	go func() { w.CloseWithError(orders.writeHistory(w, d.Documents)) }()
	report, err := session.Load(ctx, demoCollection, r)
	if err = errors.Join(err, r.Close()); err != nil {
		return err
	}
	fmt.Printf("Generated, loaded and indexed %s in %.2f s.\n", counted(report.Loaded, "order"), time.Since(started).Seconds())
	return nil
}

// runQueries goes through the REST API, so that the times are those that a client would see.
func (d *demoCommand) runQueries(ctx context.Context, n *node.Node) error {
	c, err := (&clientFlags{URL: n.URL, APIKey: d.AdminKey, CAFile: d.TLSCert}).connect(ctx)
	if err != nil {
		return err
	}
	for _, q := range demoQueries {
		fmt.Printf("\n-- %s\n%s;\n", q.title, q.sql)
		if err := c.runStatement(ctx, q.sql, "table"); err != nil {
			return err
		}
	}
	return nil
}

func (d *demoCommand) invite(n *node.Node) {
	shell, key := "basalt sql", d.AdminKey
	if n.URL != "http://"+defaultHTTP {
		shell += " --url " + n.URL
	}
	if n.KeyFile != "" {
		key = "$(cat '" + n.KeyFile + "')"
	}
	if d.Auth == "on" && (n.KeyFile == "" || d.KeyDir != node.DefaultKeyDir()) {
		shell = `BASALT_API_KEY="` + key + `" ` + shell
	}
	authorization := ""
	if d.Auth == "on" {
		authorization = ` -H "Authorization: ApiKey ` + key + `"`
	}
	fmt.Printf(`
Basalt is listening on %s

  %s
  curl %s/v1/orgs/self/queries%s \
    -d '{"sql": {"query": "SELECT COUNT(*) AS n FROM orders"}}'

Ctrl-C stops the demo and deletes its data.
`, n.URL, shell, n.URL, authorization)
}
