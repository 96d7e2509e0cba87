package format

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type result struct {
	*Reader
	docs    []value.Value
	refused []Refusal
}

// read reads a file as values, and checks that going straight to columns gives the same.
func read(t testing.TB, name string, data []byte, query string) (res result, err error) {
	t.Helper()
	var opts Options
	for option, texts := range must(url.ParseQuery(query)) {
		if err := opts.Set(option, texts[0]); err != nil {
			return res, err
		}
	}
	if res.Reader, err = Open(t.Context(), Input{Name: name, At: bytes.NewReader(data), Size: int64(len(data))}, opts); err != nil {
		return res, err
	}
	defer res.Close()
	for {
		chunk, err := res.Next()
		if errors.Is(err, io.EOF) {
			return res, nil
		} else if err != nil {
			return res, err
		}
		had := len(res.docs)
		err = chunk.Values(func(doc value.Value, _ int64) error {
			res.docs = append(res.docs, doc)
			return nil
		}, func(r Refusal) { res.refused = append(res.refused, r) })
		if err != nil {
			return res, err
		}
		if columnar, ok := chunk.(record.Columnar); ok && res.Replay.Format == "csv" || ok && strings.HasSuffix(name, ".parquet") {
			b := segment.NewBuilder()
			if _, err := columnar.Columns(b, time.Now(), func(Refusal) {}); err == nil {
				sameRows(t, b.View(), res.docs[had:])
			} else if !errors.Is(err, record.ErrNeedsValues) {
				t.Fatal(err)
			}
		}
	}
}

func sameRows(t testing.TB, table *segment.Table, docs []value.Value) {
	if table.Rows() != len(docs) {
		t.Fatalf("%d rows, but %d values", table.Rows(), len(docs))
	}
	for row := 0; row < len(docs); row += 1 + row/16 {
		for _, m := range docs[row].Members() {
			if got := table.Field(uint32(row), m.Key); m.Key != document.ID && value.CompareStrict(got, m.Value) != 0 {
				t.Fatalf("row %d: %s is %v in a column, but %v as a value", row, m.Key, got, m.Value)
			}
		}
	}
}

// spell shows a value with its type.
func spell(v value.Value) string {
	var parts []string
	switch v.Kind() {
	case value.Object:
		for _, m := range v.Members() {
			parts = append(parts, m.Key+":"+spell(m.Value))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case value.Array:
		for _, e := range v.Elems() {
			parts = append(parts, spell(e))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case value.Bytes:
		return fmt.Sprintf("bytes(%q)", v.Text())
	case value.Null, value.Bool, value.Int, value.String:
		return v.String()
	}
	return fmt.Sprintf("%s(%s)", v.Kind(), value.AppendText(nil, v))
}

func (res result) String() string {
	var parts []string
	for _, doc := range res.docs {
		parts = append(parts, spell(doc))
	}
	for _, r := range res.refused {
		parts = append(parts, fmt.Sprintf("refused %d %q", r.Line, r.Text))
	}
	return strings.Join(parts, " ")
}

// expect checks the documents and refusals of a file or, if want starts with !, part of its error.
func expect(t *testing.T, name, text, query, want string) {
	t.Helper()
	res, err := read(t, name, []byte(text), query)
	if part, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || res.String() != want) {
		t.Errorf("%.200q %s:\n got %.600v, %v\nwant %s", text, query, res, err, want)
	}
}

func TestCSVTypes(t *testing.T) {
	for cells, want := range map[string]string{
		"00501|10001":                       `"00501" "10001"`,
		"0E8|123":                           `"0E8" "123"`,
		"NA|US||NULL":                       `"NA" "US" null "NULL"`,
		"NA|NA":                             `"NA" "NA"`,
		"NA|-1||NULL| 7 ":                   `null -1 null null 7`,
		"1|2.5|1e3|1E-2|NaN":                `float(1) float(2.5) float(1000) float(0.01) float(NaN)`,
		"+15551234|+4412":                   `"+15551234" "+4412"`,
		"(1.5)|2-":                          `float(-1.5) float(-2)`,
		"(1)|2":                             `"(1)" "2"`,
		"+5|\u22123":                        `5 -3`,
		"555 123 456|555 123 457":           `"555 123 456" "555 123 457"`,
		"192.168.100.200|192.168.100.201":   `"192.168.100.200" "192.168.100.201"`,
		"9007199254740993|0.5":              `decimal(9007199254740993) decimal(0.5)`,
		"18446744073709551615|1":            `decimal(18446744073709551615) decimal(1)`,
		"99999999999999.99|1":               `decimal(99999999999999.99) decimal(1)`,
		"0.30000000000000004|1":             `float(0.30000000000000004) float(1)`,
		"1.5e999|1":                         `"1.5e999" "1"`,
		"1,234.5|1,000":                     `float(1234.5) float(1000)`,
		"1.234,5|1.000":                     `float(1234.5) float(1000)`,
		"1.234|2.345":                       `float(1.234) float(2.345)`,
		"TRUE|false|":                       `true false null`,
		"2024-02-29|5 Jan 2024|May 6, 2024": `date(2024-02-29) date(2024-01-05) date(2024-05-06)`,
		"2023-02-29|2024-01-01":             `"2023-02-29" "2024-01-01"`,
		"01/02/2024|13/02/2024":             `date(2024-02-01) date(2024-02-13)`,
		"1/2/2024 12:05 AM|1/13/2024":       `datetime(2024-01-02T00:05:00) datetime(2024-01-13T00:00:00)`,
		"01.02.2024|02.03.2024":             `date(2024-02-01) date(2024-03-02)`,
		"2024-05-01T12:00:00.5Z|":           `timestamp(2024-05-01T12:00:00.500000Z) null`,
		"2024-05-01T12:00:00+02:00|":        `"2024-05-01T12:00:00+02:00" null`,
		"2024-05-01 12:00:00.123456789|":    `"2024-05-01 12:00:00.123456789" null`,
	} {
		res, err := read(t, "", []byte("k\tv\nk1\t"+strings.ReplaceAll(cells, "|", "\nk1\t")), "")
		var got []string
		for _, doc := range res.docs {
			got = append(got, spell(doc.Field("v")))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", cells, got, err, want)
		}
	}
}

func TestCSVNotesWhatMayBeMeantOtherwise(t *testing.T) {
	for cell, want := range map[string]string{
		"45306": "spreadsheet's dates", "3.0": "all whole", "$1.5": "units", "5 kg": "units", `" a "`: "spaces around", "a\u00a0b": "no-break",
		"Zu\u0308rich": "accent", "O\u2019Neil": "apostrophe", "Zürich": "", "1.5": "", "12": "", "5 Main Street": "",
		"1\nx,2\nx,3\nx,#DIV/0!": "among its numbers",
	} {
		res, err := read(t, "", []byte("k,day\nx,"+cell+"\n"), "header=true")
		if notes := strings.Join(res.Notes, "; "); err != nil || !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%s: got %q, %v; want %q", cell, notes, err, want)
		}
	}
	expect(t, "", "a,b,c\n45306,45306.5,3.0\n", "types=date,datetime,int", `{a:date(2024-01-15) b:datetime(2024-01-15T12:00:00) c:3}`)
	expect(t, "", "k,n\nx,－１２．５\n", "", `{k:"x" n:float(-12.5)}`)
}

func TestCSVLayouts(t *testing.T) {
	const clean = `{n:float(1.5) s:"a"} {n:null s:"b c"}`
	for _, text := range []string{
		"s,n\na,1.5\nb c,\n", "\ufeffs,n\r\na,1.5\r\nb c,", "s,n\ra,1.5\rb c,\r", "s;n\na;1,5\nb c;NA\n", "s|n\na|1.5\nb c|\n",
		"sep=;\ns;n\na;1.5\nb c;\n", "Report, \n\ns,n\n\na,1.5\n,\nb c,\n\n", "# made by x\ns,n,\na,1.5,\nb c,,\n",
		"\"s\",\"n\"\n\"a\",\"1.5\"\n\"b c\",\"\"\n", " s , n\na, 1.5\ns,n\n \"b c\" ,\n",
		"\xff\xfe" + strings.Join(strings.Split("s\tn\na\t1.5\nb c\t\n", ""), "\x00") + "\x00",
	} {
		expect(t, "", text, "", clean)
	}
	for _, c := range [][3]string{
		{"d,s\n01/02/2024,x\n", "", `!line 2: "01/02/2024" in column "d" may have the day or the month first; give --date-order`},
		{"d,s\n01/02/24,x\n", "date_order=dmy", `{d:date(2024-02-01) s:"x"}`},
		{"d,e\n01/02/2024,01/30/2024\n", "", `{d:date(2024-01-02) e:date(2024-01-30)}`},
		{"n;s\n1.234;x\n", "", "!--decimal"},
		{"n;s\n1.234;x\n", "decimal=comma", `{n:1234 s:"x"}`},
		{"n;m\n1.234;0,5\n", "", `{m:float(0.5) n:1234}`},
		{"n\n1,5\n2,25\n", "", `{n:float(1.5)} {n:float(2.25)}`},
		{"x,1\ny,2\n", "", `{c1:"x" c2:1} {c1:"y" c2:2}`},
		{"land,2019,2020\nx,1,2\n", "", `{2019:1 2020:2 land:"x"}`},
		{"a,a,,a_2\nw,x,y,z\n", "", `{a:"w" a_2:"z" a_3:"x" c3:"y"}`},
		{"a,b\n1,\"\"\n2,\n", "", `{a:1 b:""} {a:2 b:null}`},
		{"a,b\n\"x \\\"y\\\", z\",5\" disk\n", "", `{a:"x \"y\", z" b:"5\" disk"}`},
		{"a,b\n1,\"open\n2,x\n3,\"y\"\n4\n5,6,7\n8,\xe9\n", "", `{a:2 b:"x"} {a:3 b:"y"} refused 2 "1,\"open" refused 5 "4" refused 6 "5,6,7" refused 7 "8,\xe9"`},
		{"a,b\n8,\xe9\n4\n", "encoding=windows-1252&short_rows=true", `{a:8 b:"é"} {a:4 b:null}`},
		{"a,b\n007,1\nx,2\n", "types=a%3Dint,*%3Dstring", `{a:7 b:"1"} refused 3 "x,2"`},
		{"a,b\n1,2\n", "types=c%3Dint", "!the columns are a, b"},
		{"a, b\n1, x\n", "", `{a:1 b:"x"}`},
		{"a,b\n1,x\x00y\n", "", `{a:1 b:"x\u0000y"}`},
		{"Who,,Size\na,b,c\nx,y,1\nx,y,2\n", "", `{a:"x" b:"y" c:1} {a:"x" b:"y" c:2}`},
		{"_id,n\n1.50,2\n", "", `{_id:"1.50" n:2}`},
	} {
		expect(t, "x.csv", c[0], c[1], c[2])
	}
}

func TestCSVNotes(t *testing.T) {
	for text, want := range map[string]string{
		"Sales\na,b\nx,1\n": "header is on line 2", "x,1\ny,2\n": "looks like data", "a,b\n,kg\nx,1\ny,2\n": "units", "a,b\nx,1\nTotal,1\n": "total",
	} {
		if notes := must(read(t, "", []byte(text), "")).Notes; len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q has the notes %q", text, notes)
		}
	}
}

// The last row decides a type, chunks end within quotes, and a load can resume.
func TestLargeCSV(t *testing.T) {
	const rows = 30_000
	text := []byte("code,note\n" + strings.Repeat("501,\""+strings.Repeat("a,\"\"\n", 15)+"\"\n", rows) + "00501,x\n1,2,3\n")
	res := must(read(t, "", text, ""))
	if len(res.docs) != rows+1 || spell(res.docs[0].Field("code")) != `"501"` || len(res.refused) != 1 || res.refused[0].Line != 16*rows+3 {
		t.Fatalf("%d documents, starting %v; refused %v", len(res.docs), res.docs[0], res.refused)
	}
	expect(t, "", "2,x", res.Replay.Query().Encode(), `{code:"2" note:"x"}`)

	open := func(text []byte) *Reader {
		r := must(Open(t.Context(), Input{Reader: bytes.NewReader(text), TempDir: t.TempDir()}, Options{}))
		t.Cleanup(r.Close)
		return r
	}
	first, again := open(text), open(text)
	at := Position{}.After(must(first.Next()).Hash())
	if !must(again.Skip(at, false)) || must(again.Next()).Hash() != must(first.Next()).Hash() {
		t.Error("the same file does not resume")
	} else if must(open(bytes.Replace(text, []byte("501"), []byte("502"), 1)).Skip(at, false)) {
		t.Error("another file resumes")
	}
}

func TestTextFormats(t *testing.T) {
	for _, c := range [][3]string{
		{`{"features":[{"type":"Feature","id":1},{"a":"\ud800"}],"bbox":[1]}`, "", `{id:1 type:"Feature"} refused 2 "{\"a\":\"\\ud800\"}"`},
		{`{"type":"FeatureCollection","features":[]}`, "format=json", `{features:[] type:"FeatureCollection"}`},
		{`{"type":"FeatureCollection","features":[{}`, "", "!JSON"},
		{`{"_id":{"$oid":"5ca4bbc7a2dd94ee5816238c"},"a":[{"$numberDecimal":"1.50"},{"$date":{"$numberLong":"-1000"}},{"$ref":"x"}]}`, "",
			`{_id:"5ca4bbc7a2dd94ee5816238c" a:[decimal(1.50) timestamp(1969-12-31T23:59:59.000000Z) {$ref:"x"}]}`},
		{`<r><d id="007"><t>a</t><t>b</t><p u="m">2</p></d><d>x</d></r>`, "attribute_prefix=_", `{_id:"007" p:{_u:"m" value:"2"} t:["a" "b"]} {value:"x"}`},
		{"<?xml version='1.0' encoding='ISO-8859-1'?><r><d>0</d><in><x><d>\xe9</d></x></in></r>", "root_tag=in&doc_tag=d", `{value:"é"}`},
		{`<!DOCTYPE r [<!ENTITY e "x">]><r><d>&e;</d></r>`, "", "!invalid XML on line 1"},
		{"<r>" + strings.Repeat("<d>", 1000), "", "!nested"},
		{"\x89PNG\x00\x00", "", "!no format"},
	} {
		expect(t, "", c[0], c[1], c[2])
	}
}

func TestCompression(t *testing.T) {
	const text, want = "a,b\n1,x\n", `{a:1 b:"x"}`
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(io.WriteString(w, text))
	must(0, w.Close())
	encoder := must(zstd.NewWriter(nil))
	for _, packed := range []string{zipped.String(), string(encoder.EncodeAll([]byte(text), nil)), "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xd4\x7b\xf1\x6e\x00\x00\x02\xd9\x80\x00\x10\x00\x04\x20\x00\x30\x00\x00\x40\x20\x00\x21\xa6\x99\xa0\xc0\x28\x15\x0b\x0b\xb9\x22\x9c\x28\x48\x6a\x3d\xf8\xb7\x00"} {
		expect(t, "", packed, "", want)
		expect(t, "", packed[:len(packed)-3], "", "!cut short")
	}
	bomb := bytes.Repeat(encoder.EncodeAll(make([]byte, 8<<20), nil), 64)
	s := must((&Reader{input: Input{Reader: bytes.NewReader(bomb)}}).unwrap())
	if n, err := io.Copy(io.Discard, s); !errors.Is(err, record.ErrExpansion) {
		t.Errorf("%d bytes came of %d: %v", n, len(bomb), err)
	}
}

func TestWorkbook(t *testing.T) {
	f := excelize.NewFile()
	for cell, v := range map[string]any{
		"A1": "Sales", "A3": "day", "B3": "price", "C3": "zip", "D3": "ok",
		"A4": 45293, "B4": 1234.567, "C4": 501, "D4": true, "A5": 45294, "B5": 2,
	} {
		must(0, f.SetCellValue("Sheet1", cell, v))
	}
	for cell, style := range map[string]excelize.Style{"A": {NumFmt: 14}, "B": {CustomNumFmt: new(`"USD "#,##0`)}, "C": {CustomNumFmt: new("00000")}} {
		must(0, f.SetCellStyle("Sheet1", cell+"4", cell+"5", must(f.NewStyle(&style))))
	}
	book := must(f.WriteToBuffer()).String()
	expect(t, "", book, "", `{day:date(2024-01-02) ok:true price:float(1234.567) zip:"00501"} {day:date(2024-01-03) ok:null price:float(2) zip:null}`)
	expect(t, "", book, "sheet=Other", `!the sheets are ["Sheet1"]`)
	expect(t, "", book[:len(book)/2], "", "!not an xlsx")
}

func written(opts WriteOptions, rows ...value.Value) string {
	var out strings.Builder
	w := must(NewWriter(&out, opts))
	for _, row := range rows {
		must(0, w.Write(row))
	}
	must(0, w.Close())
	return out.String()
}

func TestWrite(t *testing.T) {
	rows := must(read(t, "", []byte("_id,b,d,dt,f,i,n,t,ts\n"+
		"a,true,2024-01-02,2024-01-02 03:04:05,1.5,-7,-12345678901234567890.25,01:02:03,2024-01-02T03:04:05Z\nb,,,,,,,,\n"), ""))
	for _, name := range []string{"csv", "tsv", "parquet"} {
		expect(t, "x."+name, written(WriteOptions{Format: name}, rows.docs...), "", rows.String())
	}
	mixed := must(read(t, "", []byte(`{"x":1,"=s":"=1+1"} {"x":"1","=s":"a;@b"} {"x":[{}],"=s":""} {"x":-2,"=s":null}`), ""))
	expect(t, "x.parquet", written(WriteOptions{Format: "parquet"}, mixed.docs...), "", mixed.String())
	expect(t, "", written(WriteOptions{Format: "ndjson"}, mixed.docs...), "", mixed.String())
	expect(t, "", written(WriteOptions{Format: "parquet"}), "", "")
	got := written(WriteOptions{Format: "csv", Columns: []string{"x", "=s"}, Spreadsheet: true}, mixed.docs...)
	if want := "x,'=s\n1,'=1+1\n1,\"a;@b\"\n[{}],\"\"\n-2,\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzOpen checks that no input is a crash or an internal error, and that CSV's two passes agree.
func FuzzOpen(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"y\"\n", "t\n\na;b\r\n1.234,5;1/2/2024 3:04 PM\r\n", "<r><d a='1'>x</d></r>", `{"type":"FeatureCollection","features":[{}]}`,
		`{"a":{"$date":1}}`, "\x0c\x00\x00\x00\x10a\x00\x01\x00\x00\x00\x00", "n\n-1.5e+3\n12345678901234567890\n",
		"Obj\x01\x02\x16avro.schema\x3e" + `{"type":"array","items":"null"}` + "\x000123456789abcdef\x02\x04\x04\x000123456789abcdef",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		res, err := read(t, "", data, "")
		if err != nil && (fault.KindOf(err) == fault.Internal || strings.Contains(err.Error(), "internal error")) {
			t.Fatal(err)
		}
		if i := slices.IndexFunc(res.refused, func(r Refusal) bool { return strings.Contains(r.Err.Error(), "is not of type") }); i >= 0 {
			t.Fatal(res.refused[i].Err)
		}
	})
}
