package syntax

import "testing"

func TestPositionsInCopyAreNoParameters(t *testing.T) {
	for sql, want := range map[string]int64{
		`COPY t (a $3, b $source_file_name) FROM 'x'`:        0,
		`COPY t (a $3) FROM $1 WHERE $source_file_size > $2`: 2,
		`COPY (SELECT $2 FROM t) TO 'x'`:                     2,
	} {
		if got := Parameters(sql); got != want {
			t.Errorf("%s has %d parameters, want %d", sql, got, want)
		}
	}
}
