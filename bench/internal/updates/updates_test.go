package updates

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

func TestBatchGivesAnIDAnotherDocumentsFields(t *testing.T) {
	file := filepath.Join(t.TempDir(), "t.json")
	if err := os.WriteFile(file, []byte(`{"_id":"a","x":{"y":1}}`+"\n"+`{"_id":"bb"}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := readPool(suite.Table{File: file})
	if err != nil {
		t.Fatal(err)
	}
	got := string(p.batch([]int{0, 1}, func(i int) int { return 1 - i }, 7))
	if want := `[{"_id":"a","rev":7},{"_id":"bb","x":{"y":1},"rev":7}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPercentilesRoundUp(t *testing.T) {
	l := Latencies{1, 2, 3, 4}
	for percent, want := range map[int]time.Duration{50: 2, 51: 3, 99: 4, 100: 4} {
		if got := l.At(percent); got != want {
			t.Errorf("p%d is %d, want %d", percent, got, want)
		}
	}
}
