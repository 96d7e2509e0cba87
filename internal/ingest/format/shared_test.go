package format

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// The tests here read files that other people wrote, and are skipped where those are absent.

const sharedData = "../../../../shared/data"

func shared(t *testing.T, pattern string) []string {
	paths := must(filepath.Glob(filepath.Join(sharedData, pattern)))
	if _, err := os.Stat(sharedData); err != nil {
		t.Skip("the public test data is absent")
	} else if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func readShared(t *testing.T, name, query string) []value.Value {
	t.Helper()
	path := shared(t, strings.TrimPrefix(name, sharedData))[0]
	res, err := read(t, path, must(os.ReadFile(path)), query)
	// Real columns have stray spaces and odd cells, but no layout may need a note.
	surprise := func(note string) bool { return !strings.HasPrefix(note, "column ") }
	if err != nil || len(res.refused) > 0 || len(res.docs) == 0 || slices.ContainsFunc(res.Notes, surprise) {
		t.Fatalf("%s: %v, %.300v", name, err, res)
	}
	return res.docs
}

func sameDocs(t *testing.T, name string, got, want []value.Value) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d documents, want %d", name, len(got), len(want))
	}
	for i := range got {
		if value.CompareStrict(got[i], want[i]) != 0 {
			t.Fatalf("%s: document %d is %s, want %s", name, i+1, spell(got[i]), spell(want[i]))
		}
	}
}

func TestSharedCounts(t *testing.T) {
	// Each has a count of documents, and perhaps of those in which a field starts with some spelling.
	for _, c := range []struct {
		name         string
		docs         int
		field, start string
		count        int
	}{
		{name: "json/github*", docs: 266}, {name: "json/mdn_compat*", docs: 2474}, {name: "json/mdn_browsers*", docs: 17},
		{name: "json/countries*", docs: 250}, {name: "json/flights*", docs: 20000},
		{"geojson/earthquakes*", 1707, "type", `"Feature"`, 1707}, {name: "geojson/ne_110m*", docs: 177}, {name: "geojson/ne_50m*", docs: 1249},
		{"mongodb/*accounts*", 1746, "account_id", "627788", 2}, {"mongodb/*customers*", 500, "birthdate", "timestamp(196", 51},
		{"mongodb/*theaters*", 1564, "_id", `"59a47`, 1564}, {"mongodb/*.bson.gz", 11095, "depth", "float", 2339},
		{"csv/airports.csv", 3376, "iata", `"0E8"`, 1}, {"csv/birdstrikes*", 10000, "Speed IAS in knots", "null", 2836},
		{"csv/seattle*", 1461, "date", "date(", 1461}, {"csv/zipcodes*", 42049, "zip_code", `"0`, 3256},
		{"csv/country-codes.csv", 249, "ISO3166-1-Alpha-2", `"NA"`, 1},
		{name: "parquet/repeated_no_annotation*", docs: 6}, {name: "parquet/alltypes_tiny_pages*", docs: 7300},
	} {
		docs := readShared(t, c.name, "")
		total := len(docs)
		docs = slices.DeleteFunc(docs, func(doc value.Value) bool {
			return c.field == "" || !strings.HasPrefix(spell(doc.Field(c.field)), c.start)
		})
		if total != c.docs || len(docs) != c.count {
			t.Errorf("%+v: %d documents, %d of them so", c, total, len(docs))
		}
	}
}

func TestSharedValues(t *testing.T) {
	sameDocs(t, "shipwrecks", readShared(t, "mongodb/*.bson.gz", ""), readShared(t, "mongodb/*shipwrecks.ndjson.gz", ""))
	for _, path := range shared(t, "csv-spectrum/csvs/*") {
		want := "csv-spectrum/json/" + strings.TrimSuffix(filepath.Base(path), "csv") + "json"
		sameDocs(t, path, readShared(t, path, "types=*%3Dstring&keep_empty=true"), readShared(t, want, ""))
	}
	for _, path := range shared(t, "avro/weather*.avro") {
		sameDocs(t, path, readShared(t, path, ""), readShared(t, "avro/weather.json", ""))
	}
	for _, path := range shared(t, "avro/alltypes_plain.[xzb]*.avro") {
		sameDocs(t, path, readShared(t, path, ""), readShared(t, "avro/alltypes_plain.avro", ""))
	}
	for _, name := range []string{"list_columns", "nested_lists.snappy", "single_nan", "binary", "int64_decimal", "fixed_length_decimal"} {
		sameDocs(t, name, readShared(t, "avro/"+name+".avro", ""), readShared(t, "parquet/"+name+".parquet", ""))
	}
	for _, path := range shared(t, "parquet/*decimal*") {
		if docs := readShared(t, path, ""); len(docs) != 24 || spell(docs[23]) != "{value:decimal(24.00)}" {
			t.Errorf("%s: %v", path, docs)
		}
	}
	var micros []int64
	for _, doc := range readShared(t, "parquet/int96_from_spark.parquet", "") {
		micros = append(micros, doc.Field("a").Word())
	}
	if !slices.Equal(micros, []int64{1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, 0, 9089380393200000000}) {
		t.Errorf("INT96: %v", micros)
	}
	for name, want := range firstDocuments {
		if got := spell(readShared(t, name, "")[0]); got != want {
			t.Errorf("%s starts with %s, want %s", name, got, want)
		}
	}
}

// firstDocuments are model-labelled.
var firstDocuments = map[string]string{
	"parquet/old_list_structure.parquet": `{a:[[1 2] [3 4]]}`,
	"parquet/nested_maps.snappy.parquet": `{a:{a:{1:true 2:false}} b:1 c:float(1)}`,
}

func TestSharedDeltaEncodings(t *testing.T) {
	for _, path := range shared(t, "parquet/*_expect.csv") {
		readShared(t, path, "")
		rows := must(csv.NewReader(bytes.NewReader(must(os.ReadFile(path)))).ReadAll())
		docs := readShared(t, strings.TrimSuffix(path, "_expect.csv")+".parquet", "")
		if len(docs) != len(rows)-1 {
			t.Fatalf("%s has %d rows", path, len(docs))
		}
		for i, doc := range docs {
			for j, want := range rows[i+1] {
				name := strings.TrimSpace(rows[0][j])
				v := doc.Field(name)
				if v.Kind() == value.Undefined { // One file's names end in a colon.
					v = doc.Field(name + ":")
				}
				if v.Kind() == value.Null && want != "" || v.Kind() != value.Null && string(value.AppendText(nil, v)) != want {
					t.Fatalf("%s: row %d has %s = %v, want %q", path, i+1, name, v, want)
				}
			}
		}
	}
}

func TestSharedJSONSuite(t *testing.T) {
	cases, count := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(shared(t, "jsontestsuite/*.gz")[0])))))), 0
	for h, err := cases.Next(); err == nil; h, err = cases.Next() {
		if h.Typeflag == tar.TypeReg {
			text := bytes.NewBufferString(`{"v":`)
			must(text.ReadFrom(cases))
			text.WriteByte('}')
			sameDocs(t, h.Name, must(read(t, "", text.Bytes(), "")).docs, []value.Value{must(value.ParseJSON(text.Bytes()))})
			count++
		}
	}
	if count != 95 {
		t.Errorf("%d cases", count)
	}
}

// Every binary file loads without its name, and when damaged gives documents or an error that blames it.
func TestSharedBinaryFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range append(shared(t, "parquet/*.parquet"), shared(t, "avro/*.avro")...) {
		data := must(os.ReadFile(path))
		sameDocs(t, path, must(read(t, "", data, "")).docs, readShared(t, path, ""))
		if _, err := read(t, path, data[:len(data)-1], ""); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%s, cut short: %v", path, err)
		}
		for i := 0; i < 15 && len(data) < 10_000; i++ {
			damaged := slices.Clone(data)
			for range 1 + i%3 {
				damaged[random.IntN(len(data))] = byte(random.Uint32())
			}
			if _, err := read(t, path, damaged, ""); err != nil && fault.KindOf(err) == fault.Internal {
				t.Errorf("%s, damage %d: %v", path, i, err)
			}
		}
	}
}
