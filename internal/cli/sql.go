package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/syntax"
)

type sqlCommand struct {
	clientFlags
	Format string  `help:"table, json (one object a line) or csv." enum:"table,json,csv" default:"table"`
	Query  *string `arg:"" optional:"" help:"SQL to run. Without it, standard input is read."`
}

func (s *sqlCommand) Run() error {
	ctx := context.Background()
	c, err := s.connect(ctx)
	switch {
	case err != nil:
		return err
	case s.Query != nil && strings.TrimSpace(*s.Query) == "":
		return errors.New("the query is empty")
	case s.Query != nil:
		return c.runScript(ctx, *s.Query, s.Format)
	case term.IsTerminal(int(os.Stdin.Fd())):
		return c.shell(ctx, s.Format)
	}
	script, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	return c.runScript(ctx, strings.TrimPrefix(string(script), "\ufeff"), s.Format)
}

// runScript runs statements in order, up to the first that fails.
func (c *client) runScript(ctx context.Context, script, format string) error {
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
		if err := c.runStatement(ctx, statement, format); err != nil {
			return place(err, script, start)
		}
	}
	return nil
}

func (c *client) runStatement(ctx context.Context, statement, format string) error {
	w := bufio.NewWriter(os.Stdout)
	o, err := c.query(ctx, statement, newPrinter(format, w))
	if err == nil && format == "table" {
		_, err = fmt.Fprintf(w, "(%s, %.2f ms)\n", counted(o.rows, "row"), o.elapsed.Seconds()*1000)
	}
	return errors.Join(err, w.Flush())
}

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
