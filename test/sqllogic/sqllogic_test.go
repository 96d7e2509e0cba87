// Package sqllogic runs SQLite's sqllogictest files, taking the records that are meant for PostgreSQL.
//
// By default it runs a sample. For every record:
//
//	go test ./test/sqllogic -v -all
package sqllogic

import (
	"cmp"
	"compress/gzip"
	"crypto/md5"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

var (
	all  = flag.Bool("all", false, "run every record")
	data = flag.String("data", "../../../shared/data/sqllogictest", "the folder of .test.gz files")
)

const (
	// The sample is one query in sampleEvery, up to the file's statement after sampleStatements.
	sampleEvery      = 50
	sampleStatements = 130

	// sealEvery is how many queries run before fresh rows are sealed, so that both kinds of part are read.
	sealEvery = 300

	maxRefused = 0.006
)

// reasons gives why each kind of refusal is right. Any other refusal fails the test.
var reasons = map[*regexp.Regexp]string{
	regexp.MustCompile(`division by zero`): "division by zero is an error, as in PostgreSQL; SQLite gives null",
}

// record is a statement or a query, with what it must give.
type record struct {
	line      int
	head      []string // statement ok|error, or query TYPES SORT [LABEL]
	sql, want string
}

func readRecords(t *testing.T, path string) (records []record) {
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	line := 1
	for block := range strings.SplitSeq(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n\n") {
		r, wanted := record{line: line}, true
		line += strings.Count(block, "\n") + 2
		for block != "" && r.head == nil {
			var first string
			first, block, _ = strings.Cut(block, "\n")
			switch words := append(strings.Fields(first), "", ""); words[0] {
			case "skipif":
				wanted = wanted && words[1] != "postgresql"
			case "onlyif":
				wanted = wanted && words[1] == "postgresql"
			case "statement", "query":
				r.head = words
			}
		}
		if r.sql, r.want, _ = strings.Cut(block, "\n----"); wanted && r.head != nil {
			r.want = strings.TrimSpace(r.want)
			records = append(records, r)
		}
	}
	return records
}

// spell prints a value as the files do for a column of integers, reals or text.
func spell(v value.Value, column byte) string {
	f, isNumber := v.AsFloat()
	switch {
	case v.IsNull():
		return "NULL"
	case isNumber && column == 'R':
		return strconv.FormatFloat(f, 'f', 3, 64)
	case isNumber && column == 'I' && v.Kind() != value.Int:
		return strconv.FormatInt(int64(f), 10)
	case column == 'I' && v.Kind() == value.String: // SQLite reads text that is no number as zero.
		n, _ := strconv.Atoi(v.Text())
		return strconv.Itoa(n)
	}
	return cmp.Or(string(value.AppendText(nil, v)), "(empty)")
}

// answer prints a result as the record's expected one is printed.
func (r *record) answer(result harness.Result) string {
	types, order := r.head[1], r.head[2]
	rows := make([][]string, len(result.Rows))
	for i, fields := range result.Rows {
		if len(result.Columns) != len(types) {
			return fmt.Sprintf("%d columns", len(result.Columns))
		}
		for j, name := range result.Columns {
			var v value.Value
			if len(fields) > 0 && fields[0].Key == name {
				v, fields = fields[0].Value, fields[1:]
			}
			rows[i] = append(rows[i], spell(v, types[j]))
		}
	}
	if order == "rowsort" {
		slices.SortFunc(rows, slices.Compare)
	}
	values := slices.Concat(rows...)
	if order == "valuesort" {
		slices.Sort(values)
	}
	text := strings.Join(values, "\n")
	if strings.Contains(r.want, " values hashing to ") {
		return fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum([]byte(text+"\n")))
	}
	return text
}

type tally struct {
	statements, queries, wrong int
	refused                    map[string]int // By reason.
}

func (c *tally) runFile(t *testing.T, path string) {
	d := harness.Open(t)
	statements, queries, failures := 0, 0, 0
	for _, r := range readRecords(t, path) {
		if r.head[0] == "statement" {
			if statements++; !*all && statements > sampleStatements {
				return
			}
			c.statements++
			if _, err := d.Query(r.sql, nil); (err == nil) != (r.head[1] == "ok") {
				t.Fatalf("line %d: %s\ngives %v", r.line, r.sql, err)
			}
			continue
		}
		if queries++; queries%sealEvery == 0 {
			d.SealAll()
		}
		if !*all && queries%sampleEvery != 0 {
			continue
		}
		c.queries++
		if failure := c.runQuery(d, &r); failure != "" {
			if failures++; failures <= 10 {
				t.Errorf("line %d: %s\n%s", r.line, r.sql, failure)
			}
		}
	}
}

func (c *tally) runQuery(d *harness.DB, r *record) (failure string) {
	result, err := d.Query(r.sql, nil)
	if err == nil {
		if got := r.answer(result); got != r.want {
			c.wrong++
			return fmt.Sprintf("gives %.200q\nwant  %.200q", got, r.want)
		}
		return ""
	}
	for pattern, reason := range reasons {
		if pattern.MatchString(err.Error()) && fault.KindOf(err) != fault.Internal {
			c.refused[reason]++
			return ""
		}
	}
	c.refused["unexplained: "+err.Error()]++
	return "is refused: " + harness.Explain(err)
}

func TestFiles(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(*data, "*.test.gz"))
	if len(paths) == 0 {
		t.Skip("there are no files in", *data)
	}
	c := tally{refused: map[string]int{}}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".test.gz"), func(t *testing.T) { c.runFile(t, path) })
	}
	refused := 0
	for _, reason := range slices.Sorted(maps.Keys(c.refused)) {
		t.Logf("%5d refused: %s", c.refused[reason], reason)
		refused += c.refused[reason]
	}
	t.Logf("%d statements and %d queries: %d wrong, %d refused", c.statements, c.queries, c.wrong, refused)
	if share := float64(refused) / float64(c.queries); share > maxRefused {
		t.Errorf("%.2f%% of the queries were refused", 100*share)
	}
}
