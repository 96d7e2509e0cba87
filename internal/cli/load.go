package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/ingest/format"
)

type loadCommand struct {
	clientFlags
	Collection string   `arg:"" help:"[WORKSPACE.]COLLECTION. Both are made if they are missing."`
	Files      []string `arg:"" optional:"" name:"file" help:"Files, folders, patterns, and s3://, gs:// or azblob:// URLs. With -, or none, standard input."`

	Parallel int    `help:"How many files to load at once. With more than one, which file wins a shared _id is left to chance." default:"1"`
	Restart  bool   `help:"Do not resume an interrupted run of this command: load everything again."`
	Key      string `help:"Name the load, so that repeating it loads nothing twice. This lets standard input resume." placeholder:"NAME" env:"BASALT_LOAD_KEY"`

	Options format.Options `embed:"" group:"Reading files (by default, worked out from each)"`
}

// loader is one run of the command.
type loader struct {
	*loadCommand
	client *client
	name   db.Name
	run    string // Under which the server keeps how far each file has got, if it does.

	mu      sync.Mutex // For what is printed, and refused.
	bar     *progressbar.ProgressBar
	refused int64
}

func (cmd *loadCommand) Run() error {
	ctx := context.Background()
	if info, err := os.Stat(cmd.Collection); err == nil && !info.IsDir() && len(cmd.Files) == 0 && format.Named(cmd.Collection) != "" {
		return fmt.Errorf("name the collection first: basalt load COLLECTION %s", cmd.Collection)
	}
	inputs, err := findInputs(ctx, cmd.Files, cmd.Options.Format != "")
	if err != nil {
		return err
	}
	l := &loader{loadCommand: cmd, name: db.Name{Workspace: db.DefaultWorkspace, Name: cmd.Collection}}
	if workspace, collection, ok := strings.Cut(cmd.Collection, "."); ok {
		l.name = db.Name{Workspace: workspace, Name: collection}
	}
	if l.client, err = cmd.connect(ctx); err != nil {
		return err
	}
	// A key that may not create a collection may still write to one. If not, the load says so.
	if err := l.client.ensureCollection(ctx, l.name); err != nil && !hasStatus(err, http.StatusForbidden) {
		return err
	}
	if cmd.Key != "" || slices.ContainsFunc(inputs, func(in input) bool { return in.size < 0 }) {
		err = l.loadAll(ctx, inputs)
	} else {
		err = l.resumably(ctx, inputs)
	}
	if err == nil && l.refused > 0 {
		return fmt.Errorf("%s refused; the rest are loaded", counted(l.refused, "record"))
	}
	return err
}

// resumably keeps the name of the run in a file until every input is loaded. The same command, finding that file,
// continues the run; once it is gone, the same command loads everything anew.
func (l *loader) resumably(ctx context.Context, inputs []input) error {
	identity := []string{l.client.url, l.name.Workspace, l.name.Name}
	for _, arg := range l.Files {
		identity = append(identity, absolute(arg))
	}
	journal := filepath.Join(l.KeyDir, "loads", digest(identity))
	saved, err := os.ReadFile(journal)
	if l.run = string(saved); err == nil && l.Restart {
		if err := l.endRun(ctx); err != nil {
			return err
		}
	}
	if err == nil && !l.Restart {
		warnf("resuming an unfinished run of this command; --restart loads everything again")
	} else if l.run = rand.Text(); l.KeyDir == "" || saveRun(journal, l.run) != nil {
		warnf("this load cannot be resumed, since nothing can be saved in --key-dir; --key would allow it")
		l.run = ""
		return l.loadAll(ctx, inputs)
	}
	if err := l.loadAll(ctx, inputs); err != nil {
		return err
	} else if err := os.Remove(journal); err != nil {
		return err
	}
	if err := l.endRun(ctx); err != nil {
		warnf("everything is loaded, but the server could not be told to forget the run: %v", err)
	}
	return nil
}

func saveRun(journal, run string) error {
	folder := filepath.Dir(journal)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	temp, err := disk.WriteTemp(folder, func(w io.Writer) error {
		_, err := io.WriteString(w, run)
		return err
	})
	if err != nil {
		return err
	}
	return cmp.Or(os.Rename(temp, journal), disk.SyncDir(folder))
}

func (l *loader) endRun(ctx context.Context) error {
	return l.client.call(ctx, http.MethodDelete, collectionPath(l.name)+"/load?run="+url.QueryEscape(l.run), nil, nil)
}

func absolute(name string) string {
	if path, err := filepath.Abs(name); err == nil && !strings.Contains(name, "://") {
		return path
	}
	return name
}

func digest(v any) string { return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%#v", v))) }

func (l *loader) loadAll(ctx context.Context, inputs []input) error {
	var total int64
	for _, in := range inputs {
		if total += in.size; in.size < 0 {
			total = -1
			break
		}
	}
	l.bar = progressbar.NewOptions64(cmp.Or(total, -1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(l.Parallel, 1))
	repeats := map[string]int{}
	for _, in := range inputs {
		path := in.name
		if in.size >= 0 {
			path = absolute(path)
		}
		part := digest([]any{path, repeats[path]})
		repeats[path]++
		group.Go(func() error {
			if err := l.loadPatiently(ctx, in, part); err != nil {
				return fmt.Errorf("%s: %w", in.name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	_ = l.bar.Clear() // The bar is only for show.
	return err
}

// progress moves the bar by what is written to it.
type progress struct{ *loader }

func (p progress) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.bar.Add(len(b)) // It fails if a file has grown.
	return len(b), nil
}

// loadPatiently sends a file again, each second for half a minute, while the server asks it to wait. That is safe only
// when the server knows how far the file has got.
func (l *loader) loadPatiently(ctx context.Context, in input, part string) error {
	repeatable := in.size >= 0 && (l.run != "" || l.Key != "")
	for range 30 {
		if err := l.loadFile(ctx, in, part); !repeatable || !hasStatus(err, http.StatusTooManyRequests) {
			return err
		}
		time.Sleep(time.Second)
	}
	return l.loadFile(ctx, in, part)
}

// loadFile loads one file and says how it went.
func (l *loader) loadFile(ctx context.Context, in input, part string) error {
	file, err := in.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // Only read.
	query := l.Options.Query()
	query.Set("name", filepath.Base(in.name))
	if l.Key != "" {
		query.Set("run", "key-"+digest(l.Key))
	} else if l.run != "" {
		query.Set("run", l.run)
	}
	query.Set("part", part)
	started := time.Now()
	var reply rest.LoadReply
	pieces := bufio.NewReaderSize(io.TeeReader(file, progress{l}), 256<<10) // Its buffer is the size of each write.
	body, err := l.client.send(ctx, http.MethodPost, collectionPath(l.name)+"/load?"+query.Encode(), pieces)
	if err == nil {
		err = decodeReply(body, &reply)
	}
	if err != nil && strings.Contains(err.Error(), "was used for a different request") {
		return errors.New("an earlier run loaded some of this file, and it or its options have changed since; " +
			"--restart, or another --key, loads all of it again")
	} else if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.bar.Clear() // The bar is only for show.
	for _, note := range reply.Data.Notes {
		warnf("%s: %s", in.name, note)
	}
	for _, e := range reply.Data.Errors {
		warnf("%s:%d: %s", in.name, e.Line, e.Message)
	}
	if more := reply.Data.Refused - int64(len(reply.Data.Errors)); more > 0 {
		warnf("%s: %s refused", in.name, counted(more, "more record"))
	}
	fmt.Printf("%s: loaded %s into %s.%s in %.2f s\n", printable(in.name), counted(reply.Data.Loaded, "document"),
		l.name.Workspace, l.name.Name, time.Since(started).Seconds())
	l.refused += reply.Data.Refused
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
