package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/bucket/cloud"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
)

type backupCommand struct {
	clientFlags
	To   string `arg:"" help:"A folder, or an s3://, gs:// or azblob:// URL."`
	Keep uint   `help:"Afterwards, delete all but this many of the newest backups there. 0 keeps all." placeholder:"N"`
}

type restoreCommand struct {
	From string `arg:"" help:"The folder or URL that was given to backup."`
	Data string `help:"The data folder to make. It must be empty or missing." placeholder:"DIR"`
	Name string `help:"The backup to restore. By default, the newest."`
	storeFlags
}

type checkCommand struct {
	Data   string `help:"A data folder that no server has open." placeholder:"DIR"`
	Backup string `help:"A folder or URL of backups, to check instead." placeholder:"PLACE"`

	ColdBucket string `help:"The server's cold bucket, if it has one." placeholder:"URL"`
}

// checkCache is the disk that a check of cold segments aims to stay within.
const checkCache = 1 << 30

// openPlace opens a folder or a URL.
func openPlace(ctx context.Context, place string, write bool) (bucket.Bucket, error) {
	switch {
	case strings.Contains(place, "://"):
		return cloud.Open(ctx, place)
	case write:
		return bucket.OpenFolder(place)
	}
	return bucket.ReadFolder(place), nil
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func summary(index *backup.Index) string {
	var documents, collections, size int64
	for _, c := range index.Collections {
		if documents += c.Documents; c.Shard == 0 {
			collections++
		}
	}
	for _, file := range index.Files() {
		size += file.Size
	}
	return fmt.Sprintf("backup %s: %s in %s, %s", index.Name(), counted(documents, "document"),
		counted(collections, "collection"), mebibytes(size))
}

func (b *backupCommand) Run() error {
	ctx := context.Background()
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	to, err := openPlace(ctx, b.To, true)
	if err != nil {
		return err
	}
	have, err := backup.Objects(ctx, to)
	if err != nil {
		return err
	}
	stream, err := c.open(ctx, http.MethodPost, rest.BackupPath, rest.BackupRequest{Have: have})
	if err != nil {
		return err
	}
	index, added, err := backup.Receive(ctx, stream, to, have)
	if err = errors.Join(err, stream.Close()); err != nil {
		return err
	}
	fmt.Printf("%s, of which %s is new\n", summary(index), mebibytes(added))
	if b.Keep > 0 {
		return backup.Prune(ctx, to, int(b.Keep))
	}
	return nil
}

func (r *restoreCommand) Run() error {
	ctx := context.Background()
	if toCluster := r.storeFlags != (storeFlags{}); toCluster == (r.Data != "") || toCluster && (r.Meta == "" || r.Bucket == "") {
		return errors.New("give --data for a single server, or --meta and --bucket for a cluster")
	}
	from, err := openPlace(ctx, r.From, false)
	if err != nil {
		return err
	}
	index, err := backup.Open(ctx, from, r.Name)
	if err == nil && r.Data != "" {
		err = db.Restore(ctx, from, index, r.Data)
	} else if err == nil {
		err = node.Restore(ctx, from, index, (&clusterFlags{storeFlags: r.storeFlags}).cluster())
	}
	if err == nil {
		fmt.Println("restored", summary(index))
	}
	return err
}

func (c *checkCommand) Run() (err error) {
	ctx := context.Background()
	var damaged int64
	report := func(what string, err error) {
		if err == nil {
			fmt.Printf("%s: sound\n", printable(what))
			return
		}
		damaged++
		for line := range strings.Lines(err.Error()) {
			warnf("%s: %s", what, strings.TrimSpace(line))
		}
	}
	switch {
	case c.Backup != "":
		err = checkBackups(ctx, c.Backup, report)
	case c.Data != "":
		err = db.Check(ctx, c.Data, db.ColdOptions{Bucket: c.ColdBucket, Cache: checkCache}, func(c db.Checked) {
			report(fmt.Sprintf("%s (%s, %s)", c.Name, counted(int64(c.Segments), "segment"), mebibytes(c.Bytes)), c.Err)
		})
	default:
		return errors.New("give --data or --backup")
	}
	if err == nil && damaged > 0 {
		return fmt.Errorf("%s failed", counted(damaged, "check"))
	}
	return err
}

// checkBackups verifies every backup in a place, reading each object once.
func checkBackups(ctx context.Context, place string, report func(string, error)) error {
	b, err := openPlace(ctx, place, false)
	if err != nil {
		return err
	}
	names, err := backup.Names(ctx, b)
	if err != nil {
		return err
	} else if len(names) == 0 {
		return fmt.Errorf("no backup is in %s", place)
	}
	checked := map[string]error{}
	for _, name := range names {
		index, err := backup.Open(ctx, b, name)
		if err != nil {
			report("backup "+name, err)
			continue
		}
		for _, file := range index.Files() {
			if _, done := checked[file.Object]; !done {
				checked[file.Object] = backup.Read(ctx, b, file, func([]byte) error { return nil })
			}
			err = errors.Join(err, checked[file.Object])
		}
		report(summary(index), err)
	}
	return nil
}
