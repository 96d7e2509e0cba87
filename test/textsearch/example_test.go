package textsearch

import (
	"os"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// The manual's script gives the rows that follow it there, from fresh rows and from indexes.
func TestHybridExample(t *testing.T) {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../docs/search.md"))), "## Hybrid search")
	blocks := strings.Split(section, "```")
	script, want := syntax.Statements(strings.TrimPrefix(blocks[1], "sql")), strings.TrimSpace(blocks[3])
	db, last := harness.Open(t), len(script)-1
	for _, sql := range script[:last] {
		rows(t, db, sql)
	}
	for range 2 {
		if got := strings.Join(rows(t, db, script[last]), "\n"); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		db.SealAll()
	}
}
