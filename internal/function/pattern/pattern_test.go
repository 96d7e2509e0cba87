package pattern

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// agree compares with package regexp, and reports whether the machine did the work itself.
func agree(t *testing.T, r *Regexp, s string) bool {
	t.Helper()
	for _, limit := range []int{1, 100} {
		if got, want := r.Find(s, limit), slices.Concat(r.standard.FindAllStringSubmatchIndex(s, limit)...); !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, want %v", r.standard, s, got, want)
		}
	}
	if got := r.Matches(s); got != r.standard.MatchString(s) {
		t.Fatalf("%q in %q: got %v", r.standard, s, got)
	}
	return r.machine.steps > 0
}

func randomPattern(random *rand.Rand, depth int) string {
	atoms := strings.Fields(`a b ab abk é ék . (?s:.) \w \W \d \pL [^a] [^é] [a-k] [bé] (?i:k) (?i:É) \b \B ^ $ (?m:^) (?m:$) \n () [^\x00-\x{10FFFF}] \x{D800}`)
	if depth == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	a, b := randomPattern(random, depth-1), randomPattern(random, random.IntN(depth))
	repeats := strings.Fields(`* + ? *? +? ?? {2} {0,2} {1,}`)
	return []string{a + b, a + b, "(?:" + a + "|" + b + ")", "(" + a + ")" + b, "(?:" + a + ")" + repeats[random.IntN(len(repeats))]}[random.IntN(5)]
}

func TestAgreesWithRegexp(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aaabbkK\u212aéÉ1 \n�😀")
	tried, alone := 0, 0
	for range 4000 {
		r, err := Compile(randomPattern(random, random.IntN(5)))
		if err != nil {
			t.Fatal(err)
		}
		for range 12 {
			s := make([]rune, random.IntN(10))
			for i := range s {
				s[i] = alphabet[random.IntN(len(alphabet))]
			}
			if tried++; agree(t, r, string(s)) {
				alone++
			}
		}
	}
	if alone < tried/2 {
		t.Errorf("regexp answered for all but %d of %d texts", alone, tried)
	}
}

func TestHandsOver(t *testing.T) {
	for _, c := range [][2]string{
		{`(a|aa)+$`, strings.Repeat("a", 200) + "!"}, {`(a*)*b`, "aaab"}, {`(?:(a)|b)*c`, strings.Repeat("ab", maxChoices) + "c"}, {`a{300}`, strings.Repeat("a", 301)},
	} {
		r, err := Compile(c[0])
		if err != nil {
			t.Fatal(err)
		}
		agree(t, r, c[1])
		if r.machine.begin(c[1]); r.machine.search(0) != exhausted {
			t.Errorf("%s was not handed over", c[0])
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`^https?://(?:www\.)?([^/]+)/.*$`, "https://www.example.com/a")
	f.Add(`(?i)(é|\b)*?k{0}(x){0}`, "É k")
	f.Fuzz(func(t *testing.T, expression, s string) {
		r, err := Compile(expression)
		if _, want := regexp.Compile(expression); (err == nil) != (want == nil) {
			t.Fatalf("%q: %v, against %v", expression, err, want)
		}
		if err == nil && utf8.ValidString(s) {
			agree(t, r, s)
		}
	})
}
