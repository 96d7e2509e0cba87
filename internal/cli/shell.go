package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/syntax"
)

const (
	firstPrompt = "basalt> "
	morePrompt  = "   ...> "
	ctrlC       = 3
)

// shell reads statements from the terminal until the user leaves.
func (c *client) shell(ctx context.Context, format string) error {
	if err := c.call(ctx, http.MethodGet, rest.Prefix+"/ws", nil, nil); err != nil {
		return err
	}
	warnf(`Connected to %s. End a statement with ";". Ctrl-C cancels; Ctrl-D or \q leaves.`, c.url)
	keys := &keyboard{Writer: os.Stderr}
	editor := term.NewTerminal(keys, firstPrompt)
	for pending := ""; ; {
		line, err := readLine(editor, pending == "")
		switch word := strings.TrimRight(strings.TrimSpace(line), ";"); {
		case errors.Is(err, io.EOF):
			fmt.Fprintln(os.Stderr)
			return nil
		case err != nil:
			return err
		case keys.interrupted:
			pending, keys.interrupted = "", false
			continue
		case pending == "" && (word == `\q` || word == "quit" || word == "exit"):
			return nil
		}
		var statements []string
		statements, pending = syntax.Split(pending + line + "\n")
		for _, statement := range statements {
			if err := c.runInterruptibly(ctx, statement, format); err != nil {
				report(err)
				break
			}
		}
	}
}

func (c *client) runInterruptibly(ctx context.Context, statement, format string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	err := c.runScript(ctx, statement, format)
	if err != nil && ctx.Err() != nil {
		return errors.New("the query was cancelled")
	}
	return err
}

// readLine keeps the terminal raw only while it edits, so that Ctrl-C is a signal while a query runs.
func readLine(editor *term.Terminal, first bool) (string, error) {
	fd := int(os.Stdin.Fd())
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		if err := editor.SetSize(width, height); err != nil {
			return "", err
		}
	}
	editor.SetPrompt(morePrompt)
	if first {
		editor.SetPrompt(firstPrompt)
	}
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	line, err := editor.ReadLine()
	return line, errors.Join(err, term.Restore(fd, saved))
}

// keyboard turns Ctrl-C into the end of a line that is to be dropped. The editor would take it as the end of input.
type keyboard struct {
	io.Writer
	interrupted bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	n, err := os.Stdin.Read(p)
	if i := bytes.IndexByte(p[:n], ctrlC); i >= 0 {
		p[i], n, k.interrupted = '\r', i+1, true
	}
	return n, err
}
