package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/syntax"
)

var formats = []string{"table", "expanded", "json", "csv"}

type sqlCommand struct {
	clientFlags
	Format  string      `help:"table, expanded (a line for each field), json (one object a line) or csv." enum:"${formats}" default:"table"`
	Param   []parameter `help:"The value of :NAME, as JSON or else as a string. May be repeated." placeholder:"NAME=VALUE" sep:"none"`
	History string      `help:"File of the shell's history. Empty keeps none." default:"${history}" placeholder:"FILE"`
	Query   *string     `arg:"" optional:"" help:"SQL to run. Without it, standard input is read."`
}

func (s *sqlCommand) Run() error {
	ctx := context.Background()
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	c.parameters = s.Param
	switch {
	case s.Query != nil && strings.TrimSpace(*s.Query) == "":
		return errors.New("the query is empty")
	case s.Query != nil:
		return c.runScript(ctx, *s.Query, display{format: s.Format})
	case term.IsTerminal(int(os.Stdin.Fd())):
		return runShell(ctx, c, s.Format, s.History)
	}
	script, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	return c.runScript(ctx, strings.TrimPrefix(string(script), "\ufeff"), display{format: s.Format})
}

// runScript runs statements in order, up to the first that fails.
func (c *client) runScript(ctx context.Context, script string, d display) error {
	if !utf8.ValidString(script) {
		return errors.New("the SQL is not UTF-8 text")
	}
	statements, last := syntax.Split(script)
	if last != "" {
		statements = append(statements, last)
	}
	end := 0
	for _, statement := range statements {
		start := end + strings.Index(script[end:], statement)
		end = start + len(statement)
		if err := c.runStatement(ctx, statement, d); err != nil {
			return place(err, script, start)
		}
	}
	return nil
}

func (c *client) runStatement(ctx context.Context, statement string, d display) error {
	w := bufio.NewWriter(os.Stdout)
	o, err := c.query(ctx, statement, d.printer(w))
	if err == nil && d.forPeople() {
		facts := counted(o.rows, "row")
		if o.rows == 0 && o.columns == 0 && syntax.IsCommand(statement) {
			facts = "done"
		} else if d.maxRows > 0 && o.rows > int64(d.maxRows) {
			facts += fmt.Sprintf(", of which the first %d are shown", d.maxRows)
		}
		if !d.untimed {
			facts += ", " + milliseconds(o.elapsed)
		}
		_, err = fmt.Fprintf(w, "(%s)\n", facts)
	}
	return errors.Join(err, w.Flush())
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

// placedError is an error at a known place in a script.
type placedError struct {
	error
	script       string
	line, column int // From 1; columns count characters.
}

// place gives err its place in script, if it has one in the statement that starts at a byte offset.
func place(err error, script string, offset int) error {
	failure, ok := errors.AsType[*rest.Error](err)
	if !ok || failure.Line == nil || failure.Column == nil {
		return err
	}
	before := script[:offset]
	e := &placedError{err, script, strings.Count(before, "\n") + *failure.Line, *failure.Column}
	if *failure.Line == 1 {
		e.column += utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	}
	return e
}

func (e *placedError) Error() string {
	return fmt.Sprintf("line %d, column %d: %v", e.line, e.column, e.error)
}

// excerpt returns the text around the place, and under it a line that points there.
func (e *placedError) excerpt() string {
	const reach = 60 // Characters shown on each side.
	lines := strings.Split(e.script, "\n")
	if e.line < 1 || e.line > len(lines) {
		return ""
	}
	line := []rune(strings.ReplaceAll(strings.TrimRight(lines[e.line-1], "\r"), "\t", " "))
	at := max(0, min(e.column-1, len(line)))
	before := printable(string(line[max(0, at-reach):at]))
	after := printable(string(line[at:min(len(line), at+reach)]))
	return fmt.Sprintf("  %s%s\n  %s^\n", before, after, strings.Repeat(" ", uniseg.StringWidth(before)))
}
