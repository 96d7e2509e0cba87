package function

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/basalt-db/basalt/internal/value"
)

// maxEditCells bounds the table of an edit distance, whose cost is the product of two lengths.
const maxEditCells = 1 << 20

func init() {
	const f = stringFamily
	unlimited := value.NewInt(math.MaxInt64)
	f.scalar("split", "(s, separator[, limit])", "The parts between separators, at most limit of them. An empty separator parts the characters.",
		"SPLIT('a,b,c', ',', 2)", `["a","b,c"]`, fn3(split).or(unlimited))
	f.scalar("split_part", "(s, separator, n)", "The nth part, from the end if n is negative; empty if there is none.",
		"SPLIT_PART('a,b,c', ',', -1)", `"c"`, fn3(splitPart))
	f.scalar("prefixes", "(s[, n])", "The prefixes of up to n characters, shortest first.", "PREFIXES('abc', 2)", `["a","ab"]`, affixes(false).or(unlimited))
	f.scalar("suffixes", "(s[, n])", "The suffixes of up to n characters, shortest first.", "SUFFIXES('abc')", `["c","bc","abc"]`, affixes(true).or(unlimited))
	f.scalar("ngrams", "(s, min[, max])", "Every run of min to max characters, by position and then length.", "NGRAMS('abc', 2, 3)", `["ab","abc","bc"]`,
		fn3(ngrams), fn2(func(c *Call, s string, n int64) (array, error) { return ngrams(c, s, n, n) }))
	f.scalar("translate", "(s, from, to)", "Replaces each character of from by the one at its position in to, or removes it.",
		"TRANSLATE('basalt', 'at', 'o')", `"bosol"`, fn3(translate))
	f.scalar("chr", "(n)", "The character with a Unicode code point.", "CHR(241)", `"ñ"`, fn1(func(c *Call, n int64) (string, error) {
		if n != int64(rune(n)) || !utf8.ValidRune(rune(n)) {
			return "", problemf("%d is not a code point", n)
		}
		return c.text(utf8.AppendRune(c.buffer(), rune(n)))
	}))
	f.scalar("codepoint ascii unicode", "(s)", "The code point of the first character, or 0.", "CODEPOINT('ñ')", "241", pure1(func(s string) int64 {
		r, size := utf8.DecodeRuneInString(s)
		return int64(r) * bit(size > 0)
	}))
	f.scalar("normalize", "(s[, form])", "A Unicode normal form: NFC, the default, NFD, NFKC or NFKD.", "NORMALIZE('ﬁ', 'NFKC')", `"fi"`,
		fn2(func(c *Call, s, name string) (string, error) {
			form, err := remember(c, name, normalForm)
			if err != nil || asciiPrefix(s) == len(s) {
				return s, err
			}
			return c.text(form.AppendString(c.buffer(), s))
		}).or(value.NewString("NFC")))
	f.scalar("levenshtein_distance levenshtein", "(a, b)",
		"The fewest characters to insert, delete or change to make b of a. The lengths of the parts that differ may multiply to about a million.",
		"LEVENSHTEIN_DISTANCE('kitten', 'sitting')", "3", fn2(editDistance))
	f.scalar("hamming_distance", "(a, b)", "Counts the positions at which strings of one length differ.", "HAMMING_DISTANCE('año', 'ana')", "2",
		fn2(func(_ *Call, a, b string) (n int64, _ error) {
			if characters(a) != characters(b) {
				return 0, problem("the strings must have the same length")
			}
			for _, x := range a {
				y, size := utf8.DecodeRuneInString(b)
				n, b = n+bit(x != y), b[size:]
			}
			return n, nil
		}))
}

func split(c *Call, s, separator string, limit int64) (array, error) {
	if limit < 1 {
		return array{}, problem("the limit must be at least 1")
	}
	list := c.elements()
	for int64(len(list)) < limit-1 && fits(int64(len(list)), valueSize) == nil {
		at := index(s, separator)
		if separator == "" {
			at = offsetOf(s, 1)
		}
		if at < 0 || at == len(s) {
			break
		}
		list, s = append(list, value.NewString(s[:at])), s[at+len(separator):]
	}
	return c.array(append(list, value.NewString(s)))
}

func splitPart(_ *Call, s, separator string, n int64) (string, error) {
	switch {
	case n == 0:
		return "", problem("the part's position cannot be 0")
	case separator == "" && (n == 1 || n == -1):
		return s, nil
	case separator == "":
		return "", nil
	case n < 0:
		n += int64(strings.Count(s, separator)) + 2
	}
	for ; n >= 1; n-- {
		at := index(s, separator)
		switch {
		case at < 0 && n == 1:
			return s, nil
		case at < 0:
			return "", nil
		case n == 1:
			return s[:at], nil
		}
		s = s[at+len(separator):]
	}
	return "", nil
}

// index is strings.Index, less the calls that it takes to find one byte that is near.
func index(s, part string) int {
	if len(part) != 1 {
		return strings.Index(s, part)
	}
	const ones = topBits >> 7
	b, at := bytesOf(s), 0
	for ; at < 32 && at+8 <= len(b); at += 8 {
		word := binary.LittleEndian.Uint64(b[at:]) ^ ones*uint64(part[0])
		if zeros := (word - ones) &^ word & topBits; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	if n := strings.IndexByte(s[at:], part[0]); n >= 0 {
		return at + n
	}
	return -1
}

// pieces gathers parts of a string. They share its memory, but each counts in full toward the limit.
type pieces struct {
	list []value.Value
	size int
}

func (p *pieces) add(s string) error {
	p.list, p.size = append(p.list, value.NewString(s)), p.size+valueSize+len(s)
	return fits(int64(p.size), 1)
}

func affixes(fromEnd bool) overload {
	return fn2(func(c *Call, s string, most int64) (array, error) {
		p := pieces{list: c.elements()}
		for length := 0; length < len(s) && int64(len(p.list)) < most; {
			_, size := utf8.DecodeRuneInString(s[length:])
			piece := s[:length+size]
			if fromEnd {
				_, size = utf8.DecodeLastRuneInString(s[:len(s)-length])
				piece = s[len(s)-length-size:]
			}
			if err := p.add(piece); err != nil {
				return array{}, err
			}
			length += size
		}
		return c.array(p.list)
	})
}

func ngrams(c *Call, s string, least, most int64) (array, error) {
	if least < 1 || most < least {
		return array{}, problem("the least length must be positive and no more than the greatest")
	}
	p := pieces{list: c.elements()}
	for left := characters(s); left >= least; left, s = left-1, s[offsetOf(s, 1):] {
		for n := least; n <= min(most, left); n++ {
			if err := p.add(s[:offsetOf(s, n)]); err != nil {
				return array{}, err
			}
		}
	}
	return c.array(p.list)
}

// translation has the position of each character in a list, counted from 1.
type translation struct {
	ascii [utf8.RuneSelf]int
	other map[rune]int
}

func newTranslation(from string) (*translation, error) {
	t := &translation{other: map[rune]int{}}
	for i, r := range slices.Backward([]rune(from)) {
		if r < utf8.RuneSelf {
			t.ascii[r] = i + 1
		} else {
			t.other[r] = i + 1
		}
	}
	return t, nil
}

func translate(c *Call, s, from, to string) (string, error) {
	t, _ := remember(c, from, newTranslation)
	buf, targets := c.buffer(), []rune(to)
	for _, r := range s {
		position := t.ascii[r%utf8.RuneSelf]
		if r >= utf8.RuneSelf {
			position = t.other[r]
		}
		if position == 0 {
			buf = utf8.AppendRune(buf, r)
		} else if position <= len(targets) {
			buf = utf8.AppendRune(buf, targets[position-1])
		}
	}
	return c.text(buf)
}

func normalForm(name string) (norm.Form, error) {
	form, ok := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[strings.ToUpper(name)]
	if !ok {
		return 0, problemf("%s is not a normal form: expected NFC, NFD, NFKC or NFKD", brief(name))
	}
	return form, nil
}

func editDistance(c *Call, s, t string) (int64, error) {
	a, b := []rune(s), []rune(t)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(a)*len(b) > maxEditCells {
		return 0, problem("the strings are too long for an edit distance")
	}
	row := c.bits[:0] // The distances from a prefix of a to each prefix of b.
	for j := range len(b) + 1 {
		row = append(row, uint64(j))
	}
	for i, x := range a {
		diagonal := row[0]
		row[0] = uint64(i + 1)
		for j, y := range b {
			diagonal, row[j+1] = row[j+1], min(row[j]+1, row[j+1]+1, diagonal+uint64(bit(x != y)))
		}
	}
	c.bits = row
	return int64(row[len(b)]), nil
}
