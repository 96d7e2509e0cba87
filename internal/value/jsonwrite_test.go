package value

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestShortFloatsAreSpeltAsOthersAre(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		limit := int64(math.Pow10(1 + r.IntN(17)))
		f := float64(r.Int64N(2*limit)-limit) / math.Pow10(r.IntN(4))
		if r.IntN(4) == 0 && f != 0 {
			f = math.Nextafter(f, 0)
		}
		want := strconv.FormatFloat(f, 'f', -1, 64)
		if !strings.Contains(want, ".") {
			want += ".0"
		}
		if got := string(AppendJSON(nil, NewFloat(f))); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestASpecialByteIsFoundAnywhere(t *testing.T) {
	for n := range 26 {
		for at := range n {
			for c := range 256 {
				text := []byte(strings.Repeat("a", n))
				text[at] = byte(c)
				if want := c >= ' ' && c < 128 && c != '"' && c != '\\'; isPlain(string(text)) != want {
					t.Fatalf("%q: want %v", text, want)
				}
			}
		}
	}
}
