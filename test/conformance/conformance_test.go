//go:build services

// Package conformance runs the real binary against real servers, or their stand-ins, and kills both.
package conformance

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A row is what the upstream table or stream holds. Its key is ID.
type row struct {
	ID   int    `json:"id"`
	N    int    `json:"n"`
	Text string `json:"text"`
}

// A change is an insert if it has no old row, a delete if it has no new one, and else an update, perhaps of the key.
type change struct{ old, new *row }

// An upstream is a source under test. Its table or stream starts empty.
type upstream struct {
	kind                  string
	integration, settings object
	// apply makes changes in order, in one transaction if there are such, and returns once they are durable.
	apply func([]change)
	// restart, if set, kills the service and starts it again.
	restart func()
	// gate, if set, is what the integration connects through. The first copy is then certain to be interrupted.
	gate *gate
	// reshape, if set, changes the definition so that every row must be read again, and gains a field d that is 7.
	reshape func()

	initial    int  // How many rows there are before the source is made. With a gate they must fill many replies.
	atomic     bool // A call of apply becomes visible whole.
	insertOnly bool
}

// conform checks that a collection comes to equal its source, whatever is killed meanwhile. SEED picks another history.
func conform(t *testing.T, u upstream) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	must(t, err)
	h := &history{upstream: u, t: t, random: rand.New(rand.NewPCG(seed, 0)), rows: map[int]*row{}, basalt: startBasalt(t)}
	for len(h.rows) < u.initial {
		var changes []change
		for range min(500, u.initial-len(h.rows)) {
			changes = append(changes, h.record(nil, h.newRow(h.newID())))
		}
		u.apply(changes)
	}

	h.checkSample()
	if u.gate != nil {
		u.gate.left.Store(int64(u.initial) * textSize / 3)
	}
	must(t, h.basalt.follow("docs", u.kind, u.integration, u.settings))
	for _, interrupt := range []func(){h.killBasalt, u.restart} {
		if u.gate != nil {
			eventually(t, u.gate.shut)
			if n := len(h.stored()); n >= u.initial {
				t.Fatalf("the copy already has %d rows", n)
			}
		}
		if h.churn(10); interrupt != nil {
			interrupt()
		}
		if u.gate != nil {
			u.gate.reopen(int64(u.initial) * textSize / 3)
		}
	}
	if u.gate != nil {
		u.gate.reopen(1 << 60)
	}
	h.churn(10)
	h.converge()

	if u.reshape != nil {
		h.refresh()
	}
	for round := range 4 {
		for range 5 {
			h.churn(1 + h.random.IntN(5))
			h.checkWhole()
		}
		if round == 2 && u.restart != nil {
			u.restart()
		} else {
			h.killBasalt()
		}
	}
	h.churn(5)
	h.converge()
}

const textSize = 200

// A history is random changes, and the rows that they leave.
type history struct {
	upstream
	t      *testing.T
	basalt *basalt
	random *rand.Rand
	rows   map[int]*row
	ids    int
}

func (h *history) newID() int {
	h.ids++
	return h.ids
}

func (h *history) newRow(id int) *row {
	return &row{id, h.random.IntN(1e9), strings.Repeat(fmt.Sprintf("%08x é", h.random.Uint32()), textSize/10)}
}

func (h *history) record(old, now *row) change {
	if old != nil {
		delete(h.rows, old.ID)
	}
	if now != nil {
		h.rows[now.ID] = now
	}
	return change{old, now}
}

// churn applies transactions. Each begins by updating row 1, and ends by giving row 2 the same number.
func (h *history) churn(transactions int) {
	for range transactions {
		var changes []change
		stamp := h.random.IntN(1e9)
		mark := func(id int) {
			if old := h.rows[id]; h.atomic {
				changes = append(changes, h.record(old, &row{id, stamp, old.Text}))
			}
		}
		mark(1)
		for range 1 + h.random.IntN(20) {
			id := 3 + h.random.IntN(h.ids)
			if h.random.IntN(2) == 0 {
				id = 3 + id%30 // Some rows change again and again.
			}
			switch old, choice := h.rows[id], h.random.IntN(10); {
			case h.insertOnly || id > h.ids || choice < 2:
				changes = append(changes, h.record(nil, h.newRow(h.newID())))
			case old == nil || choice < 5:
				changes = append(changes, h.record(old, h.newRow(id)))
			case choice < 7:
				changes = append(changes, h.record(old, &row{id, old.N + 1, old.Text}))
			case choice < 8:
				changes = append(changes, h.record(old, &row{h.newID(), old.N, old.Text}))
			default:
				changes = append(changes, h.record(old, nil))
			}
		}
		mark(2)
		h.apply(changes)
	}
}

func (h *history) killBasalt() {
	h.basalt.kill()
	h.churn(3)
	h.basalt.start()
}

// refresh checks that changes arrive while the gate holds up the reading of a reshaped table, and that a kill does not
// end that reading.
func (h *history) refresh() {
	h.gate.reopen(int64(h.initial) * textSize / 3)
	h.reshape()
	eventually(h.t, h.gate.shut)
	h.gate.left.Store(1 << 60) // What is held stays held.
	h.churn(5)
	h.converge()
	const done = `SELECT COUNT(*) = COUNT(d) AS done FROM docs`
	h.basalt.expect(done, `[{"done": false}]`, "while the table is being read")
	h.gate.reopen(1 << 60)
	h.killBasalt()
	eventually(h.t, func() error {
		h.churn(1)
		h.checkWhole()
		return h.basalt.compare(done, `[{"done": true}]`)
	})
	h.converge()
}

func (h *history) checkWhole() {
	var marks []row
	if h.basalt.query(`SELECT n FROM docs WHERE id IN (1, 2)`, &marks); h.atomic && (len(marks) != 2 || marks[0].N != marks[1].N) {
		h.t.Fatalf("part of a transaction is visible: %v", marks)
	}
}

func (h *history) stored() (rows []row) {
	h.basalt.query(`SELECT id, n, text FROM docs`, &rows)
	return rows
}

func (h *history) converge() {
	h.t.Helper()
	eventually(h.t, func() error {
		stored, seen := h.stored(), map[int]bool{}
		for _, r := range stored {
			if want := h.rows[r.ID]; want == nil || *want != r || seen[r.ID] {
				return fmt.Errorf("the collection has %v (twice: %v), and the source %v; %+v", r, seen[r.ID], want, h.basalt.source("docs"))
			}
			seen[r.ID] = true
		}
		if len(stored) != len(h.rows) {
			return fmt.Errorf("the collection has %d rows, and the source %d; %+v", len(stored), len(h.rows), h.basalt.source("docs"))
		}
		return nil
	})
}

// A gate forwards connections to a loopback port, and holds back the replies past a number of bytes.
type gate struct {
	address string
	left    atomic.Int64
	opened  atomic.Int64 // How many times.
	down    atomic.Bool  // Every connection ends at its next use.
}

func newGate(t *testing.T, port int) *gate {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	g := &gate{address: listener.Addr().String()}
	g.left.Store(1 << 60)
	t.Cleanup(func() {
		g.reopen(0)
		must(t, listener.Close())
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go g.forward(client, port)
		}
	}()
	return g
}

func (g *gate) forward(client net.Conn, port int) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client) // Either may be killed.
		_ = server.Close()
	}()
	for buf := make([]byte, 32<<10); ; {
		n, err := server.Read(buf)
		if g.down.Load() {
			return
		}
		if opened := g.opened.Load(); n > 4096 && g.left.Add(int64(-n)) < 0 {
			for g.opened.Load() == opened {
				time.Sleep(5 * time.Millisecond)
			}
			return
		}
		if _, lost := client.Write(buf[:n]); err != nil || lost != nil {
			return
		}
	}
}

// outage stands for a restart of a service that would forget its data. Requests arrive, but their replies are lost.
func (g *gate) outage() {
	g.down.Store(true)
	g.opened.Add(1)
	time.Sleep(500 * time.Millisecond)
	g.down.Store(false)
}

func (g *gate) shut() error {
	if left := g.left.Load(); left >= 0 {
		return fmt.Errorf("the source has %d bytes still to read", left)
	}
	return nil
}

// reopen breaks the connections that were held, and lets more bytes pass.
func (g *gate) reopen(bytes int64) {
	g.left.Store(bytes)
	g.opened.Add(1)
}

// statements spells changes in SQL, for a table named docs.
func statements(changes []change) string {
	var sql strings.Builder
	for _, c := range changes {
		switch {
		case c.old == nil:
			fmt.Fprintf(&sql, "INSERT INTO docs (id, n, text) VALUES (%d, %d, '%s');", c.new.ID, c.new.N, c.new.Text)
		case c.new == nil:
			fmt.Fprintf(&sql, "DELETE FROM docs WHERE id = %d;", c.old.ID)
		case c.old.Text == c.new.Text:
			fmt.Fprintf(&sql, "UPDATE docs SET id = %d, n = %d WHERE id = %d;", c.new.ID, c.new.N, c.old.ID)
		default:
			fmt.Fprintf(&sql, "UPDATE docs SET id = %d, n = %d, text = '%s' WHERE id = %d;", c.new.ID, c.new.N, c.new.Text, c.old.ID)
		}
	}
	return "BEGIN;" + sql.String() + "COMMIT"
}
