package random

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// TestLayoutAgainstOracle gives documents of a random shape a random order and random aggregating indexes.
func TestLayoutAgainstOracle(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed, queries int) {
		if seed%4 != 1 {
			return
		}
		d, rows := newDice(uint64(seed)), min(sizes[seed/4%len(sizes)], 2500)
		h := &history{dice: d, t: t, db: harness.Open(t), schema: newSchema(d, rows), where: map[string]int{}, id: strconv.Itoa}
		fields := []string{"_id"}
		for _, l := range h.schema.leaves {
			if len(l.path) > 0 && !slices.ContainsFunc(l.path, func(s value.Step) bool { return s.Index == value.AnyElement }) {
				fields = append(fields, "docs."+l.path.String())
			}
		}
		run := func(sql string) {
			h.steps = append(h.steps, sql)
			if _, err := h.db.Query(strings.ReplaceAll(sql, "docs.", "documents."), nil); err != nil && !strings.Contains(err.Error(), "such an index") {
				t.Fatalf("%s\n%s", sql, harness.Explain(err))
			}
		}
		for round := range 4 {
			h.write(max(rows/4, 1), 10*round)
			a, b, c := pick(d, fields...), pick(d, fields...), pick(d, fields...)
			run(fmt.Sprintf("ALTER COLLECTION docs PRIMARY INDEX %s, %s DESC", a, b))
			run(fmt.Sprintf("CREATE AGGREGATING INDEX i%d ON docs (%s, %s, COUNT(%s), MIN(%[4]s), MAX(%[4]s))", round, a, b, c))
			h.db.Seal(collection)
			h.delete()
			if h.oneIn(2) {
				h.db.Merge(collection)
			}
			if h.oneIn(3) {
				h.db.Reopen()
			}
			h.ask(queries)
		}
		h.describe()
		h.readBack()
	})
}
