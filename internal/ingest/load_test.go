package ingest

import (
	"strings"
	"testing"
)

func TestProgressQuotesNothingThatIsTransformed(t *testing.T) {
	p := &progress{Report: Report{Errors: []RecordError{{Line: 7, Message: `"secret" is no number`}}}}
	for _, transformed := range []bool{false, true} {
		note := LoadOptions{Key: "k", transformed: transformed}.mark(p).Receipt.Note
		if strings.Contains(note, "secret") == transformed || !strings.Contains(note, `"Line":7`) {
			t.Errorf("with a transformation %t, the log gets %s", transformed, note)
		}
	}
}
