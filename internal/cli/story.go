package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/db"
)

// The live stream's pace.
const (
	streamEvery = 100 * time.Millisecond
	streamBatch = 50
)

var (
	demoOrders    = db.Name{Workspace: db.DefaultWorkspace, Name: "orders"}
	demoCustomers = db.Name{Workspace: db.DefaultWorkspace, Name: "customers"}
)

// scene is a write, and a query whose answer it changes.
type scene struct {
	title      string
	collection db.Name
	document   string // NOW stands for the time.
	sql        string
	proof      string // Text that the answer has only once the write is visible.
}

// The stream leaves these documents alone: its orders are numbered from 1.
var story = []scene{
	{
		"A nested order arrives. Nobody declared a schema.",
		demoOrders, `{"_id": "order-0", "at": NOW, "status": "placed", "customer": {"id": 42, "country": "JP", "city": "Osaka"},
			"items": [{"product": "samovar", "quantity": 2}], "total": 378.00}`,
		"SELECT _id, o.customer.city, items, status FROM orders o WHERE _id = 'order-0'",
		"samovar",
	},
	{
		"A needle: the order ships, and is found by its tracking code. Nobody made an index.",
		demoOrders, `{"_op": "UPDATE", "_id": "order-0", "status": "shipped", "delivery": {"tracking": "QY271828182"}}`,
		"SELECT _id, o.customer.city, status, total FROM orders o\nWHERE o.delivery.tracking = 'QY271828182'",
		"shipped",
	},
	{
		"A join of every order: the buyer moves to a new tier, and the report follows.",
		demoCustomers, `{"_op": "UPDATE", "_id": "customer-42", "tier": "platinum"}`,
		"SELECT c.tier, COUNT(*) AS orders, CAST(SUM(o.total) AS int) AS revenue\n" +
			"FROM orders o JOIN customers c ON c.id = o.customer.id\nGROUP BY 1 ORDER BY revenue DESC",
		"platinum",
	},
	{
		"One customer's dashboard, with the order that they just placed.",
		demoOrders, `{"_id": "order-00", "at": NOW, "status": "placed", "customer": {"id": 42, "country": "JP", "city": "Osaka"},
			"items": [{"product": "matcha", "quantity": 12}], "total": 214.80}`,
		"SELECT i.product, SUM(i.quantity) AS bought, MAX(o.at) AS latest\n" +
			"FROM orders o, UNNEST(o.items) AS i WHERE o.customer.id = 42\nGROUP BY 1 ORDER BY latest DESC, bought DESC LIMIT 4",
		"matcha",
	},
}

// tellStory loads a shop's history, starts its live stream and plays the scenes. The stream runs until after returns.
func tellStory(ctx context.Context, c *client, documents int, after func(context.Context) error) error {
	shop, started := newShop(), time.Now()
	customers, err := c.loadFrom(ctx, demoCustomers, shop.writeCustomers)
	if err != nil {
		return err
	}
	orders, err := c.loadFrom(ctx, demoOrders, func(w io.Writer) error { return shop.writeHistory(w, documents) })
	if err != nil {
		return err
	}
	fmt.Printf("Generated, loaded and indexed %s and %s in %.2f s.\n",
		counted(orders, "order"), counted(customers, "customer"), time.Since(started).Seconds())
	fmt.Printf("A live stream now adds or updates %d orders a second.\n", streamBatch*time.Second/streamEvery)

	live, stop := context.WithCancel(ctx)
	defer stop()
	group, live := errgroup.WithContext(live)
	group.Go(func() error {
		for tick := time.Tick(streamEvery); ; {
			if err := c.write(live, demoOrders, shop.changes(streamBatch)); err != nil && live.Err() == nil {
				return err
			}
			select {
			case <-live.Done():
				return nil
			case <-tick:
			}
		}
	})
	group.Go(func() error {
		defer stop()
		for i, s := range story {
			fmt.Printf("\n-- %d. %s\n%s;\n\n", i+1, s.title, s.sql)
			if err := s.play(live, c); err != nil {
				return err
			}
		}
		return after(live)
	})
	return group.Wait()
}

// play makes the write and shows the answer, with how long the query took and how old the write then was.
func (s scene) play(ctx context.Context, c *client) error {
	sent := time.Now()
	document := strings.Replace(s.document, "NOW", `"`+sent.UTC().Format(sampleTime)+`"`, 1)
	if err := c.write(ctx, s.collection, document); err != nil {
		return err
	}
	var table bytes.Buffer
	w := bufio.NewWriter(io.MultiWriter(os.Stdout, &table))
	o, err := c.query(ctx, s.sql, display{}.printer(w))
	age := time.Since(sent)
	if err = errors.Join(err, w.Flush()); err != nil {
		return err
	} else if !strings.Contains(table.String(), s.proof) {
		return errors.New("the answer lacks the write that came before it")
	}
	fmt.Printf("(%s, %s)\nFresh: %s from sending the write to reading it here.\n",
		counted(o.rows, "row"), milliseconds(o.elapsed), milliseconds(age))
	return nil
}

// loadFrom makes a collection of what generate writes, and returns how many documents that is.
func (c *client) loadFrom(ctx context.Context, name db.Name, generate func(io.Writer) error) (int64, error) {
	if err := c.ensureCollection(ctx, name); err != nil {
		return 0, err
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(generate(w)) }()
	body, err := c.send(ctx, http.MethodPost, collectionPath(name)+"/load", r) // It closes r.
	if err != nil {
		return 0, err
	}
	var reply rest.LoadReply
	err = decodeReply(body, &reply)
	return reply.Data.Loaded, err
}

// write sends JSON documents that are separated by commas.
func (c *client) write(ctx context.Context, name db.Name, documents string) error {
	body, err := c.send(ctx, http.MethodPost, collectionPath(name)+"/docs", strings.NewReader(`{"data":[`+documents+"]}"))
	if err != nil {
		return err
	}
	return decodeReply(body, nil)
}
