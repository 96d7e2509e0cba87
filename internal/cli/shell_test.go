package cli

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/node"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startShop returns a client of a server with a few collections.
func startShop(t *testing.T) *client {
	key := auth.NewKey()
	n, err := node.Start(t.Context(), node.Config{Data: t.TempDir(), HTTP: "127.0.0.1:0", AdminKey: key, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, n.Stop()) })
	c := &client{url: n.URL, key: key}
	for _, sql := range []string{
		"CREATE WORKSPACE shop", "CREATE COLLECTION orders", `CREATE COLLECTION shop."big-deals"`,
		`INSERT INTO orders VALUES ({'customer': {'city': 'Lyon', 'zip code': 1, 'from': 2}, 'items': [{'sku': 'a'}], 'bad` + "\x1b" + `': 1})`,
		`INSERT INTO shop."big-deals" VALUES ({'worth': 1})`,
	} {
		_, err := rowsOf[any](t.Context(), c, sql)
		must(t, err)
	}
	return c
}

func eventually(t *testing.T, done func() bool, otherwise func() string) {
	t.Helper()
	for patience := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(patience) {
			t.Fatal(otherwise())
		}
	}
}

// terminal is a shell on a pseudo-terminal of 60 columns and 12 lines.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	keys   *os.File
	screen vt10x.Terminal
}

func openTerminal(t *testing.T, c *client, history string) *terminal {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // So that waiting for it to leave cannot hang.
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "basalt", "sql", "--url", c.url, "--history", history)
	cmd.Env = []string{"TERM=xterm", "BASALT_API_KEY=" + c.key, "INPUTRC=" + os.DevNull}
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 60, Rows: 12})
	must(t, err)
	t.Cleanup(func() { _, _ = cmd.Wait(), keys.Close() }) // The test's context has killed it by then.
	term := &terminal{t, cmd, keys, vt10x.New(vt10x.WithSize(60, 12), vt10x.WithWriter(keys))}
	go func() {
		in := bufio.NewReader(keys)
		for err := error(nil); err == nil; {
			err = term.screen.Parse(in)
		}
	}()
	term.press("", `basalt>$`)
	return term
}

// press types, and waits until the screen matches. Its lines have no spaces at their ends, and it has no last newline.
func (term *terminal) press(keys, pattern string) {
	term.t.Helper()
	_, err := term.keys.WriteString(keys)
	must(term.t, err)
	padding := regexp.MustCompile(`(?m) +$`)
	shown := func() string { return strings.TrimSpace(padding.ReplaceAllString(term.screen.String(), "")) }
	eventually(term.t, func() bool { return regexp.MustCompile(pattern).MatchString(shown()) },
		func() string {
			return fmt.Sprintf("after %q, the screen does not match %s:\n%s", keys, pattern, shown())
		})
}

func TestShellOnATerminal(t *testing.T) {
	const up, home, interrupt = "\x1b[A", "\x01", "\x03"
	c, history := startShop(t), filepath.Join(t.TempDir(), "history")
	term := openTerminal(t, c, history)
	term.press("sel\t 'São' AS a\rfrom ord\t o\rwhere o.cus\t.ci\t = 'Lyon';", `select 'São' AS a\n +from orders o\n +where o.customer.city = 'Lyon';$`)
	term.press("\r", `São\n\(1 row, [0-9.]+ ms\)\nbasalt>$`)

	// The whole statement comes back, and its first line can be changed.
	term.press(up+up+up+"\x05, 7 AS b\r", `São \| 7\n.*\nbasalt>$`)

	// A pasted tab or newline is text.
	term.press("\x1b[200~SELECT\t1 AS p;\rSELECT 2 AS q;\x1b[201~", `SELECT 2 AS q;$`)
	term.press("\r", `p\n-\n1\n.*\nq\n-\n2\n.*\nbasalt>$`)

	// The end of a statement that is taller than the screen stays in view.
	term.press("\x1b[200~SELECT 0"+strings.Repeat("\r+ 1", 20)+"\rAS tall\x1b[201~", `\+ 1\n +AS tall$`)
	term.press(";\r", `AS tall;\s+tall\n----\n  20\n.*\nbasalt>$`)

	term.press("\\timing\r", `Timing is off.\nbasalt>$`)
	term.press("SELECT n, REPEAT('word ', 14) AS w FROM (VALUES (1), (2)) t(n);\r", `\n2 \| (word ){10}word\n  \| word word word\n\(2 rows\)\nbasalt>$`)
	term.press("\\rows 1\r", `rows 1\nbasalt>$`)
	term.press("VALUES (1), (2);\r", `1\n\(2 rows, of which the first 1 are shown\)\nbasalt>$`)
	term.press("\\d\r", `orders.*\n.*\nbasalt>$`)
	term.press("select s\t", `basalt> select s\n(?s:.*)more completion rows.*$`)
	term.press("\x15", `basalt>$`)
	term.press("nonsense"+home+interrupt, `nonsense\nbasalt>$`)

	running := func(want int) {
		t.Helper()
		eventually(t, func() bool {
			rows, err := rowsOf[any](t.Context(), c, "SELECT sql FROM _system.running_queries WHERE sql LIKE 'WITH%'")
			return err == nil && len(rows) == want
		}, func() string { return fmt.Sprint("the slow queries do not come to ", want) })
	}
	term.press("WITH s AS (SELECT n FROM UNNEST(SEQUENCE(1, 9000)) AS u(n)) SELECT MAX(a.n * b.n % c.n) FROM s a, s b, s c;\r", "")
	running(1)
	term.press(interrupt, `the query was cancelled\nbasalt>$`)
	running(0)

	term.press("CREATE INTEGRATION i TYPE no WITH (token = 'x');\r", `\);\s+basalt: (?s:.*)basalt>$`)
	term.press("\x04", "")
	must(t, term.cmd.Wait())

	// The next shell has the history, without the secret.
	openTerminal(t, c, history).press(up, `basalt> WITH s AS`)
	if info, err := os.Stat(history); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history is %v, %v", info, err)
	}
}

func TestHistoryFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "history")
	must(t, os.WriteFile(file, []byte(strings.Repeat("\"old\"\n", maxHistory)), 0o600))
	first, second := openHistory(file), openHistory(file)
	for i, text := range []string{"SELECT\ntoken FROM t;", " SELECT 'private';", "SELECT 1; ALTER INTEGRATION i SET (secret = x);", "SHOW VIEWS;"} {
		_, err := []*history{first, second}[i%2].Write(text)
		must(t, err)
	}
	if got := openHistory(file).entries; len(got) != maxHistory || !slices.Equal(got[maxHistory-3:], []string{"old", "SELECT\ntoken FROM t;", "SHOW VIEWS;"}) {
		t.Errorf("%d entries end with %q", len(got), got[len(got)-3:])
	}

	must(t, os.WriteFile(file, []byte("notes\n"), 0o600))
	_, err := openHistory(file).Write("SELECT 1;")
	if kept, _ := os.ReadFile(file); err != nil || string(kept) != "notes\n" {
		t.Errorf("another program's file became %q: %v", kept, err)
	}
}

func TestComplete(t *testing.T) {
	c := newCompleter(startShop(t))
	for text, want := range map[string]string{ // The cursor is at |.
		`SEL|`:                                                     `SELECT`,
		`select array_shu|`:                                        `array_shuffle(`,
		`SELECT * FROM |`:                                          `orders shop.`,
		`\d shop.|`:                                                `shop."big-deals"`,
		`SELECT * FROM shop."b|`:                                   `shop."big-deals"`,
		`SELECT o.customer.| FROM orders o`:                        `o.customer.city o.customer.from o.customer."zip code"`,
		`SELECT MAX(| FROM shop."big-deals"`:                       `(_event_time (_id (worth`,
		`SELECT orders.items[1].| FROM orders`:                     `orders.items[1].sku`,
		`SELECT i.| FROM orders o, UNNEST(o.items) AS i`:           `i.sku`,
		`SELECT d.w| FROM orders o JOIN shop."big-deals" d`:        `d.worth`,
		`UPDATE orders SET cust|`:                                  `customer`,
		`SELECT o.b| FROM orders o`:                                ``,
		`SELECT 'cust| FROM orders`:                                ``,
		`SELECT 1 FROM orders; SELECT cust|; SELECT 1 FROM orders`: ``,
		`SELECT m.| FROM missing m`:                                ``,
	} {
		before, after, _ := strings.Cut(text, "|")
		typed, found := c.complete(t.Context(), before, after)
		var got []string
		for _, f := range found {
			got = append(got, f.Value)
		}
		if strings.Join(got, " ") != want || !strings.HasSuffix(before, typed) {
			t.Errorf("%s: %q becomes %q, want %s", text, typed, got, want)
		}
		for cut := range len(text) { // No place for the cursor may panic.
			c.complete(t.Context(), text[:cut], text[cut:])
		}
	}
}

func TestTableFits(t *testing.T) {
	rows := []string{`{"n":1,"s":"日本語日本語日本語日本語"}`, `{"n":22,"s":"one two three four","x":null}`}
	for _, c := range []struct {
		width, rows int
		want        string
	}{
		{40, 2, "n  | s                        | x\n---+--------------------------+-----\n 1 | 日本語日本語日本語日本語 |\n22 | one two three four       | NULL\n"},
		{27, 2, "n  | s               | x\n---+-----------------+-----\n 1 | 日本語日本語日  |\n   | 本語日本語      |\n22 | one two three   | NULL\n   | four            |\n"},
		{20, 2, "-- row 1\nn | 1\ns | 日本語日本語日本語日本語\n-- row 2\nn | 22\ns | one two three four\nx | NULL\n"},
		{27, 1, "-- row 1\nn | 1\ns | 日本語日本語日本語日本語\n"},
	} {
		var out strings.Builder
		p := &tablePrinter{w: bufio.NewWriter(&out), width: c.width}
		p.start(nil)
		for _, row := range rows[:c.rows] {
			must(t, p.row([]byte(row)))
		}
		must(t, p.finish())
		if must(t, p.w.Flush()); out.String() != c.want {
			t.Errorf("in %d columns:\n%swant\n%s", c.width, &out, c.want)
		}
	}
}

func TestHelpExamples(t *testing.T) {
	texts := description
	for _, command := range newParser().Model.Children {
		texts += "\n" + command.Detail
	}
	examples := regexp.MustCompile(`(?m)^    .*?basalt ((?:"[^"]*"|[^<|)\n])+)`).FindAllStringSubmatch(texts, -1)
	if len(examples) < 10 {
		t.Fatalf("only %q", examples)
	}
	for _, example := range examples {
		args := regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(example[1], -1)
		if _, err := newParser().Parse(args); err != nil {
			t.Errorf("%s: %v", example[0], err)
		}
	}
}
