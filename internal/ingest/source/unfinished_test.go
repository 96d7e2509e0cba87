package source

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/wal"
)

type oneSecret struct {
	Ledger
	stored string
	puts   chan string
}

func (l oneSecret) GetSecret(context.Context, string) ([]byte, error) { return []byte(l.stored), nil }

func (l oneSecret) PutSecret(_ context.Context, _ string, text []byte) error {
	l.puts <- string(text)
	return nil
}

func TestUndosExpireThoughTheSourceIsNotRunning(t *testing.T) {
	log, err := wal.Open(t.TempDir())
	files, err2 := bucket.OpenFolder(t.TempDir())
	if err != nil || err2 != nil {
		t.Fatal(err, err2)
	}
	defer log.Close() //nolint:errcheck // Nothing is written.
	s, err := shard.Open(t.Context(), shard.Options{Log: log, Bucket: files, Prefix: "s", Manual: true, Rules: shard.Rules{EraseWithin: time.Hour}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close() //nolint:errcheck // Likewise.
	aged := func(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339) }
	ledger := oneSecret{stored: `[{"Seed":"old","At":"` + aged(40*time.Minute) + `"},{"Seed":"new","At":"` + aged(time.Minute) + `"}]`, puts: make(chan string)}
	r := &Runner{Shard: shard.CollectionOf(s), Ledger: ledger, Logger: slog.Default()}
	go r.Expire(t.Context())
	if text := <-ledger.puts; strings.Contains(text, "old") || !strings.Contains(text, "new") {
		t.Errorf("the ledger was given %s", text)
	}
}
