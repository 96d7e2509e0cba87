package rest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func (c *client) post(path, body string, reply any) error {
	return c.call(http.MethodPost, path, strings.NewReader(body), reply)
}

// Q7: each row comes once and intact, all from one snapshot, whatever is written meanwhile.
func TestPagesComeFromOneSnapshot(t *testing.T) {
	s, n := newServer(t), size(30_000, 2_000_000)
	s.generate(n, func(i int) string { return fmt.Sprintf(`{"_id":"%d","n":%d,"s":"row\n%d"}`, i, i, i) })
	var writers errgroup.Group
	var done atomic.Bool
	writers.Go(func() (err error) { // Each write keeps the sum of the two balances at zero.
		for i := 1; err == nil && !done.Load(); i++ {
			err = s.change(http.MethodPost, fmt.Sprintf(`{"_id":"0","n":0,"s":"row\n0","balance":%d}`, i),
				fmt.Sprintf(`{"_id":"%d","n":%[1]d,"s":"row\n%[1]d","balance":%d}`, n-1, -i))
		}
		return err
	})
	defer func() { done.Store(true); s.must(writers.Wait()) }()

	seen, count, balance := make([]bool, n), 0, 0
	for path := ""; ; {
		var page struct {
			Results []struct {
				N, Balance int
				S          string
			}
			Pagination struct {
				Next string `json:"next_page_link"`
			}
		}
		if path == "" {
			s.must(s.post("queries", fmt.Sprintf(`{"sql":{"query":"SELECT * FROM docs"},"max_initial_results":%d}`, n/23), &page))
		} else {
			s.must(s.call(http.MethodGet, path, nil, &page))
		}
		for _, row := range page.Results {
			if seen[row.N] || row.S != fmt.Sprint("row\n", row.N) {
				t.Fatalf("the row %+v is repeated or damaged", row)
			}
			seen[row.N], count, balance = true, count+1, balance+row.Balance
		}
		if _, path, _ = strings.Cut(page.Pagination.Next, "/self/"); path == "" {
			break
		}
		s.must(s.change(http.MethodDelete, fmt.Sprintf(`{"_id":"%d"}`, count)))
		s.write(fmt.Sprintf(`{"n":%d}`, count))
	}
	if count != n || balance != 0 {
		t.Errorf("got %d rows of %d, and a balance of %d", count, n, balance)
	}
}

// Q8: while an alias is repointed and a tag moved, no request fails, and each answer is wholly old or wholly new.
func TestMigrationUnderLoad(t *testing.T) {
	s := newServer(t)
	migrate := func(v int) {
		s.query(fmt.Sprint("CREATE COLLECTION v", v))
		s.query(fmt.Sprintf("INSERT INTO v%d SELECT %[1]d AS v FROM UNNEST(SEQUENCE(1, 10) AS i)", v))
		s.query(fmt.Sprint("CREATE OR REPLACE ALIAS current FOR v", v))
		var made struct{ Data struct{ Version string } }
		s.must(s.post("ws/commons/lambdas/report/versions?create=true", fmt.Sprintf(`{"sql":{
			"query":"SELECT COUNT(*) n, MAX(v) - MIN(v) + :v - %d AS mixed FROM current",
			"default_parameters":[{"name":"v","value":%[1]d}]}}`, v), &made))
		s.must(s.post("ws/commons/lambdas/report/tags", fmt.Sprintf(`{"tag_name":"live","version":%q}`, made.Data.Version), new(any)))
		s.query(fmt.Sprint("DROP COLLECTION IF EXISTS v", v-1))
	}
	migrate(1)
	var readers errgroup.Group
	var done atomic.Bool
	for _, request := range [][2]string{
		{"ws/commons/lambdas/report/tags/live", "{}"},
		{"queries", `{"sql":{"query":"SELECT COUNT(*) n, MAX(v) - MIN(v) mixed FROM current"}}`},
	} {
		readers.Go(func() error {
			for last := false; !last; {
				var a answer
				last = done.Load()
				if err := s.post(request[0], request[1], &a); err != nil || string(a.Results[0]) != `{"n":10,"mixed":0}` {
					return errors.Join(err, fmt.Errorf("%s gave %s", request[0], a.Results))
				}
			}
			return nil
		})
	}
	defer func() { done.Store(true); s.must(readers.Wait()) }()
	for v := 2; v < size(15, 300); v++ {
		migrate(v)
	}
}
