package rest

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// TestKilledRollupCountsOnce kills the real binary in the midst of a stream of batches, the last of which is then sent again.
func TestKilledRollupCountsOnce(t *testing.T) {
	binary, data, keys := build(t), t.TempDir(), t.TempDir()
	const batches, events = 100, 10
	batch := slices.Repeat([]string{`{"shop": "a", "amount": 1}`}, events)
	for sent, round := 0, 0; ; round++ {
		c, kill := serve(t, binary, data, keys)
		if round == 0 {
			c.query(`CREATE COLLECTION docs WITH field_mapping_query = 'SELECT shop, SUM(amount) AS total FROM _input GROUP BY shop'`)
		}
		for first := sent; sent < batches; sent++ {
			if sent == first+20 {
				time.AfterFunc(time.Duration(round)*150*time.Microsecond, kill)
			}
			if _, err := c.send(http.MethodPost, fmt.Sprint("batch-", sent), batch...); err != nil && sent < first+20 {
				t.Fatal(err)
			} else if err != nil {
				break
			}
		}
		if kill(); sent == batches {
			break
		}
	}
	c, _ := serve(t, binary, data, keys)
	c.expect("SELECT * FROM docs", fmt.Sprintf(`[{"shop": "a", "total": %d}]`, batches*events))
}
