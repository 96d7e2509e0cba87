package format

import (
	"strings"
	"testing"
)

// Wherever a writer stops, the boundary is the end of the last record that it finished.
func TestBoundaryOfEveryCut(t *testing.T) {
	for name, records := range map[string][]string{
		"a.csv":  {"n,v\n", "1,x\r\n", "2,\"a\n\"\"b\"\",\n\"\n", "3,5\" nail\n"},
		"a.json": {"{\"n\": 1}\n", "{\n  \"a\": [\n    {\"b\": \"}\"}\n  ]\n}\n", "{\"n\": 2}", "{\"n\": 3}\r\n"},
	} {
		text := strings.Join(records, "")
		whole := Boundary(t.Context(), name, []byte(text), Options{})
		for cut := range len(text) + 1 {
			want := ""
			for _, r := range records {
				if name == "a.json" && len(want+strings.TrimSpace(r)) > cut || name == "a.csv" && len(want+r) > cut {
					break
				}
				want += r
			}
			if got := text[:whole([]byte(text[:cut]))]; strings.TrimSpace(got) != strings.TrimSpace(want) {
				t.Errorf("of %q, %q is complete", text[:cut], got)
			}
		}
	}
	for name, head := range map[string]string{"a.json": "[\n{}\n", "a.xml": "<a>\n<b/>\n", "a.csv": "\xff\xfen\x00\n\x00", "a.csv.gz": "\x1f\x8b\n"} {
		if Boundary(t.Context(), name, []byte(head), Options{}) != nil {
			t.Errorf("%s would be followed", name)
		}
	}
}
