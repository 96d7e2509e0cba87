package jsondoc

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
)

// outcome spells the field n of each document read, and "!" with the line of each record refused.
func outcome(r io.Reader, size int) string {
	docs, refusals, err := shredAll(r, size)
	if err != nil {
		if fault.KindOf(err) == fault.Invalid {
			return "error"
		}
		return err.Error()
	}
	var parts []string
	for _, doc := range docs {
		parts = append(parts, doc.Field("n").String())
	}
	for _, r := range refusals {
		parts = append(parts, fmt.Sprint("!", r.Line))
	}
	return strings.Join(parts, " ")
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"empty", " \n", ""},
		{"blank lines and CRLF", "\r\n{'n':1}\r\n\r\n  {'n':2} \r\nx\r\n{'n':3}", "1 2 3 !5"},
		{"joined", "{'n':1}{'n':2,'s':'}{\\''} {'n':x}{'n':3}", "1 2 3 !1"},
		{"pretty", "{}\n{\n  'n': 1,\n  'a': [\n    {'n':9},\n    {'n':9}\n  ]\n}\n{\n  'n' : 2\n}", "undefined 1 2"},
		{"pretty without indents", "{\n'n': 1,\n'a': [\n{'n':9}\n]\n}\n{\n'n': 2\n}", "1 2"},
		{"pretty and bad", "{\n  n: 1,\n  'a': [\n    {'n':9}\n  ]\n}\n{\n  'n': 2\n}\n", "2 !1"},
		{"pretty, last one bad", "{'n':1}\n{\n  'n': 'x\n}\n", "1 !2"},
		{"pretty and cut", "{\n  'n': 1\n}\n{\n  'n': 2,\n  'a", "error"},
		{"array", "[{'n':1},{'n':2,'s':'],\\\\'} , {'n':3}]", "1 2 3"},
		{"pretty array", "\n[\n{'n':1},\n  7,\n  {\n  'n':NaN},\n{'n':2}\n]\n", "1 2 !4 !5"},
		{"arrays", "[]\n[{'n':1}]\n[[],{'n':2}]", "1 2 !3"},
		{"cut array", "[{'n':1},{'n':2}", "error"},
		{"cut element", "[{'n':1},{'n':", "error"},
		{"missing comma", "[{'n':1} {'n':2}]", "error"},
		{"extra comma", "[{'n':1},]", "error"},
		{"cut last line", "{'n':1}\n{'n':2,", "1 !2"},
	} {
		text := strings.ReplaceAll(c.text, "'", `"`)
		for size := 1; size <= len(text)+1; size++ {
			if got := outcome(iotest.OneByteReader(strings.NewReader(text)), size); got != c.want {
				t.Errorf("%s, in chunks of %d: got %q, want %q", c.name, size, got, c.want)
				break
			}
		}
	}
}

func TestBadLineIsRefusedAlone(t *testing.T) {
	const whole = `{"n":9,"s":"a\"}","a":[{"b":{}},[1]]}`
	bad := []string{whole + "}", whole + ",", whole + " x", "}", "]", "7", `"x`, "[1,2", "[INFO] up", "[" + whole + "]", "\x00\xff"}
	for end := 1; end < len(whole); end++ {
		bad = append(bad, whole[:end])
	}
	for _, line := range bad {
		for _, margin := range []string{"", "  "} {
			text := margin + strings.Join([]string{line, `{"n":1}`, line, `{"n":2}`, `{"n":3}`, line}, "\n"+margin)
			for _, size := range []int{48, 61, 80, 1000} {
				if got := outcome(strings.NewReader(text), size); got != "1 2 3 !1 !3 !6" {
					t.Errorf("%q in chunks of %d: got %q", text, size, got)
				}
			}
		}
	}
}

func TestSizeLimit(t *testing.T) {
	const size = 1 << 20
	filler := strings.Repeat("x", document.MaxSize+3*size)
	for _, c := range []struct {
		before string
		fill   int
		after  string
		want   string
	}{
		{`{"n":1,"s":"`, document.MaxSize - 14, "\"}\n{\"n\":2}", "1 2"},
		{`{"n":1,"s":"`, document.MaxSize - 13, "\"}\n{\"n\":2}", "2 !1"},
		{`{"s":"`, len(filler), "\n{\"n\":2}", "2 !1"},
		{"{\n \"s\":\"", len(filler), "\"\n}\n{\"n\":2}", "2 !1"},
		{`[{"s":"`, len(filler), `"},{"n":2}]`, "2 !1"},
		{`[{"s":"`, len(filler), ``, "error"},
		{`a,b`, len(filler), ",c\n{\"n\":2}", "2 !1"},
	} {
		r := io.MultiReader(strings.NewReader(c.before), strings.NewReader(filler[:c.fill]), strings.NewReader(c.after))
		if got := outcome(r, size); got != c.want {
			t.Errorf("%q, %d bytes, %q: got %q, want %q", c.before, c.fill, c.after, got, c.want)
		}
	}
}
