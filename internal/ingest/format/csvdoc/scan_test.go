package csvdoc

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

func scanAll(d dialect, text string) (rows [][]string, ends []int) {
	for s := (scanner{dialect: d, data: []byte(text)}); s.next(); {
		var row []string
		for _, c := range s.cells {
			row = append(row, c.text)
		}
		if ends = append(ends, s.end); s.text() != "" {
			rows = append(rows, row)
		}
	}
	return rows, ends
}

// FuzzScan checks that rows are cut only where the scanner ends them, and that it reads what encoding/csv accepts.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{"a,\"b\"\"\n\",c\n,\n", "\"a\nb,\"c\"\n \"d\" e,5\"\n", "\"a\\\"\n\\\\\",b\r\n"} {
		f.Add(seed, uint8(9))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		for _, escape := range []byte{0, '\\'} {
			d := dialect{separator: ',', newline: '\n', quote: '"', escape: escape}
			rows, ends := scanAll(d, text)
			if whole := d.wholeRows([]byte(text[:min(int(cut), len(text))]), false); whole > 0 {
				if _, before := scanAll(d, text[:whole]); len(before) > len(ends) || !slices.Equal(before, ends[:len(before)]) {
					t.Fatalf("cut at %d the rows end at %v, and else at %v", whole, before, ends)
				}
			}
			r := csv.NewReader(strings.NewReader(text))
			r.FieldsPerRecord = -1
			if want, err := r.ReadAll(); err == nil && escape == 0 && !strings.Contains(text, "\r") && !slices.EqualFunc(rows, want, slices.Equal) {
				t.Fatalf("got %q, want %q", rows, want)
			}
		}
	})
}
