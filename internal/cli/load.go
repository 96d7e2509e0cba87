package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/db"
)

const stdinName = "-"

type loadCommand struct {
	clientFlags
	Collection string   `arg:"" help:"[WORKSPACE.]COLLECTION. Both are made if they are missing."`
	Files      []string `arg:"" optional:"" name:"file" help:"NDJSON or a JSON array, plain or gzip. With -, or no file, standard input."`
}

func (l *loadCommand) Run() error {
	if err := l.checkFiles(); err != nil {
		return err
	}
	ctx := context.Background()
	c, err := l.connect(ctx)
	if err != nil {
		return err
	}
	name := db.Name{Workspace: db.DefaultWorkspace, Name: l.Collection}
	if workspace, collection, ok := strings.Cut(l.Collection, "."); ok {
		name = db.Name{Workspace: workspace, Name: collection}
	}
	if err := c.ensureCollection(ctx, name); err != nil {
		return err
	}
	var refused int64
	for _, file := range l.Files {
		n, err := c.loadFile(ctx, name, file)
		if err != nil {
			return err
		}
		refused += n
	}
	if refused > 0 {
		return fmt.Errorf("%s refused; the rest are loaded", counted(refused, "record"))
	}
	return nil
}

// checkFiles finds a mistyped name before anything is changed.
func (l *loadCommand) checkFiles() error {
	if len(l.Files) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("name a file to load, or - for standard input")
		}
		l.Files = []string{stdinName}
	}
	for _, file := range l.Files {
		if file == stdinName {
			continue
		}
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		if info.IsDir() {
			return fmt.Errorf("%s is a folder: name the files in it", file)
		}
	}
	return nil
}

func collectionsPath(workspace string) string {
	return rest.Prefix + "/ws/" + url.PathEscape(workspace) + "/collections"
}

func collectionPath(name db.Name) string {
	return collectionsPath(name.Workspace) + "/" + url.PathEscape(name.Name)
}

// ensureCollection makes a collection and its workspace, unless they exist.
func (c *client) ensureCollection(ctx context.Context, name db.Name) error {
	create := func(path, name string) error {
		err := c.call(ctx, http.MethodPost, path, map[string]string{"name": name}, nil)
		if hasStatus(err, http.StatusConflict) {
			return nil
		}
		return err
	}
	err := create(collectionsPath(name.Workspace), name.Name)
	if hasStatus(err, http.StatusNotFound) {
		if err = create(rest.Prefix+"/ws", name.Workspace); err == nil {
			err = create(collectionsPath(name.Workspace), name.Name)
		}
	}
	return err
}

// loadFile loads one file, says how it went, and returns the number of records refused.
func (c *client) loadFile(ctx context.Context, name db.Name, file string) (refused int64, err error) {
	in := os.Stdin
	if file == stdinName {
		file = "standard input"
	} else {
		if in, err = os.Open(file); err != nil {
			return 0, err
		}
		defer func() { _ = in.Close() }() // Only read.
	}
	started := time.Now()
	var reply rest.LoadReply
	body, err := c.send(ctx, http.MethodPost, collectionPath(name)+"/load", io.NopCloser(in))
	if err == nil {
		err = decodeReply(body, &reply)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, err)
	}
	for _, e := range reply.Data.Errors {
		warnf("%s:%d: %s", file, e.Line, e.Message)
	}
	if more := reply.Data.Refused - int64(len(reply.Data.Errors)); more > 0 {
		warnf("%s: %s refused", file, counted(more, "more record"))
	}
	fmt.Printf("%s: loaded %s into %s.%s in %.2f s\n", printable(file), counted(reply.Data.Loaded, "document"),
		name.Workspace, name.Name, time.Since(started).Seconds())
	return reply.Data.Refused, nil
}
