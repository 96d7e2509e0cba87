package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/syntax"
)

// shellRows is how many rows of a table the shell shows at first, so that a missing LIMIT does not flood the screen.
const shellRows = 1000

// makeRoom moves the cursor two lines down, scrolling if need be, and back. The editor clears the line below the
// statement, which at the foot of the screen would be the statement's own.
const makeRoom = "\x1bD\x1bD\x1b[2A"

const shellHelp = `A statement runs when it ends with ";".

  \d [COLLECTION]  List the collections, or the fields of one
  \x               Switch between tables and a line for each field
  \format FORMAT   Show results as table, expanded, json or csv
  \rows N          Show at most N rows of a table; 0 is all
  \timing          Switch the time after each table off or on
  \q               Leave; so does Ctrl-D

  Tab              Complete a keyword, function, collection or field
  Up, Down         Move through the statement, then the history
  Ctrl-R           Search the history
  Ctrl-C           Drop the statement being typed, or cancel the running one
`

// shell is an interactive session.
type shell struct {
	client    *client
	display   display
	completer *completer
}

// runShell reads statements from the terminal until the user leaves.
func runShell(ctx context.Context, c *client, format, historyFile string) error {
	if err := c.call(ctx, http.MethodGet, rest.Prefix+"/ws", nil, nil); err != nil {
		return err
	}
	warnf(`Connected to %s. End statements with ";". \? helps.`, c.url)
	s := &shell{c, display{format: format, maxRows: shellRows}, newCompleter(c)}
	editor := s.newEditor(ctx, openHistory(historyFile))
	for {
		text, err := read(editor)
		switch words := shellCommand(text); {
		case errors.Is(err, readline.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF), slices.Equal(words, []string{`\q`}):
			return nil
		case err != nil:
			return err
		case words != nil:
			err = s.command(ctx, words[0], strings.Join(words[1:], " "))
		default:
			err = s.run(ctx, text)
		}
		if err != nil {
			report(err)
		}
	}
}

func (s *shell) newEditor(ctx context.Context, past *history) *readline.Shell {
	editor := readline.NewShell(inputrc.WithApp("basalt"))
	for name, value := range map[string]any{
		"enable-bracketed-paste":       true,  // So that a pasted tab is not a request to complete.
		"convert-meta":                 false, // This and the next let through text that is not ASCII.
		"output-meta":                  true,
		"completion-ignore-case":       true,
		"menu-complete-display-prefix": true,
		"comment-begin":                "--",
		"echo-control-characters":      false,
		"multiline-column":             false, // So that a statement can be copied off the screen.
	} {
		editor.Config.Vars[name] = value
	}
	for keys, action := range map[string]string{
		`\M-[A`: "up-line-or-history", `\M-OA`: "up-line-or-history", `\M-[B`: "down-line-or-history", `\M-OB`: "down-line-or-history",
		`\C-i`: "menu-complete",
	} {
		editor.Config.Binds["emacs"][inputrc.Unescape(keys)] = inputrc.Bind{Action: action}
	}
	answers := cmp.Or(os.Getenv("TERM"), "dumb") != "dumb" && term.IsTerminal(int(os.Stderr.Fd()))
	editor.Prompt.Primary(func() string { // Called before each redraw.
		// Asking the terminal where the cursor is loses any keys that arrive with its answer. So the editor may ask
		// only while it shows a list, which it must fit to the screen.
		editor.Config.Vars["cursor-position-probe"] = answers && editor.Keymap.Local() != ""
		return "basalt> "
	})
	editor.History.Add("history", past)
	editor.AcceptMultiline = func(line []rune) bool {
		_, unfinished := syntax.Split(string(line))
		return unfinished == "" || shellCommand(string(line)) != nil
	}
	editor.SyntaxHighlighter = func(line []rune) string {
		if os.Getenv("NO_COLOR") != "" {
			return string(line) + makeRoom
		}
		return highlight(string(line)) + makeRoom
	}
	editor.Completer = func(line []rune, cursor int) readline.Completions {
		typed, found := s.completer.complete(ctx, string(line[:cursor]), string(line[cursor:]))
		completions := readline.CompleteRaw(found).NoSort()
		completions.PREFIX = typed
		return completions
	}
	return editor
}

// read has the editor, which knows only standard output, draw on standard error, so that results can be redirected.
func read(editor *readline.Shell) (string, error) {
	defer func(out *os.File) { os.Stdout = out }(os.Stdout)
	os.Stdout = os.Stderr
	return editor.Readline()
}

// highlight makes keywords bold and literals green.
func highlight(sql string) string {
	var b strings.Builder
	end := 0
	for t := range syntax.Tokens(sql) {
		b.WriteString(sql[end:t.Start])
		on, off := "", ""
		if t.Class == syntax.ClassLiteral || t.Class == syntax.ClassUnclosed {
			on, off = "\x1b[32m", "\x1b[39m"
		} else if isKeyword(t) && !strings.HasSuffix(sql[:t.Start], ".") {
			on, off = "\x1b[1m", "\x1b[22m"
		}
		b.WriteString(on + t.Text + off)
		end = t.End()
	}
	return b.String() + sql[end:]
}

// shellCommand returns the words of text that is for the shell itself, or nil if it is SQL.
func shellCommand(text string) []string {
	switch text = strings.TrimRight(strings.TrimSpace(text), ";"); strings.ToLower(text) {
	case "quit", "exit":
		text = `\q`
	case "help":
		text = `\?`
	}
	if !strings.HasPrefix(text, `\`) {
		return nil
	}
	return strings.Fields(text)
}

func (s *shell) command(ctx context.Context, name, argument string) error {
	d := &s.display
	switch name {
	case `\?`:
		fmt.Fprint(os.Stderr, shellHelp)
	case `\d`, `\dt`:
		if argument == "" {
			return s.run(ctx, listCollections)
		}
		return s.run(ctx, "DESCRIBE "+argument)
	case `\x`:
		if d.format == "expanded" {
			return s.command(ctx, `\format`, "table")
		}
		return s.command(ctx, `\format`, "expanded")
	case `\format`:
		if !slices.Contains(formats, argument) {
			return fmt.Errorf(`\format takes one of %s`, strings.Join(formats, ", "))
		}
		d.format = argument
		warnf("The format is %s.", d.format)
	case `\rows`:
		n, err := strconv.Atoi(argument)
		if err != nil || n < 0 {
			return errors.New(`\rows takes a number, or 0 for all`)
		}
		d.maxRows = n
	case `\timing`:
		d.untimed = argument == "off" || argument != "on" && !d.untimed
		warnf("Timing is %s.", map[bool]string{false: "on", true: "off"}[d.untimed])
	default:
		return fmt.Errorf(`there is no command %s; \? lists them`, name)
	}
	return nil
}

// run runs a script. The terminal is not raw meanwhile, so Ctrl-C is a signal. That drops the connection, which
// stops the query on the server.
func (s *shell) run(ctx context.Context, script string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	s.completer.forget()
	err := s.client.runScript(ctx, script, s.display)
	if err != nil && ctx.Err() != nil {
		fmt.Fprintln(os.Stderr) // After the terminal's ^C.
		return errors.New("the query was cancelled")
	}
	return err
}
