package sqltest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

// Texts that differ in a literal share a cached plan, but not one whose join order suits only the other.
func TestJoinOrderFollowsTheLiteral(t *testing.T) {
	db := harness.Open(t)
	var events []string
	for i := range 10000 {
		events = append(events, fmt.Sprintf(`{"user": %d, "kind": %d}`, i%500, min(i, 1)))
	}
	db.Write("events", events)
	db.Write("users", events[:500])
	db.Seal("events")
	for _, kind := range []int{1, 0, 1} {
		explained, err := db.Query(fmt.Sprint("EXPLAIN SELECT 1 FROM users u JOIN events e USING (user) WHERE e.kind = ", kind), nil)
		text := fmt.Sprint(explained.Rows)
		if probesEvents := strings.Index(text, "commons.events") < strings.Index(text, "commons.users"); err != nil || probesEvents != (kind == 1) {
			t.Errorf("for kind %d: %s %v", kind, text, err)
		}
	}
}
