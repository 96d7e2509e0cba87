package value

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

func TestJSON(t *testing.T) {
	wrap := func(name, rest string) string { return `{"__rockset_type":"` + name + `","value":` + rest + `}` }
	nest := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	const same = ""
	for in, want := range map[string]string{
		`[1,1.0,-0.0,1e+21,1e-07,9007199254740993,-18446744073709551615]`: same,
		`"\u0000\"\\\n é😀 and a longer tail"`:                             same,
		` {"b":1,"a":{},"b":[null]} `:                                     `{"a":{},"b":[null]}`,
		`1E2`:                                                             `100.0`,

		nest(MaxDepth):                same,
		nest(MaxDepth + 1):            refused,
		strings.Repeat("9", 39):       wrap("u256", `"`+strings.Repeat("9", 39)+`"`),
		strings.Repeat("9", 78):       refused,
		"-" + strings.Repeat("9", 39): refused,

		``: refused, `1e999`: refused, `1 2`: refused, `[1,]`: refused, `{"a"}`: refused, `01`: refused,
		`"\ud800"`: refused, "\"\xff\"": refused, `[1}`: refused, `{"a":1`: refused,

		wrap("date", `"2018-05-26"`):          same,
		wrap("time", `"01:02:03.000004"`):     same,
		wrap("month_interval", `-3`):          same,
		wrap("float", `"NaN"`):                same,
		wrap("DATETIME", `"2018-05-26T1:02"`): wrap("datetime", `"2018-05-26T01:02:00"`),
		wrap("int", `"12"`):                   `12`,
		wrap("timestamp", `1`):                `"1970-01-01T00:00:00.000001Z"`,
		wrap("timestamp", `"-1"`):             `"1969-12-31T23:59:59.999999Z"`,
		wrap("timestamp", `9e18`):             refused,
		wrap("bytes", `"AQI="`):               refused,
		wrap("shape", `1`):                    refused,
		`{"__rockset_type":"int"}`:            refused,

		wrap("bytes", `"AQI=","encoding":"base64"`):                                 `"AQI="`,
		wrap("timestamp", `"2020-01-01 00:00","timezone":"Asia/Tokyo"`):             `"2019-12-31T15:00:00.000000Z"`,
		wrap("date", `"01/02/2020","format":"%d/%m/%Y"`):                            refused,
		wrap("GEOGRAPHY", `{"type":"Point","coordinates":[-1.5,2.0]}`):              same,
		`{"a":` + wrap("undefined", `0`) + `,"b":[` + wrap("undefined", `0`) + `]}`: `{"b":[null]}`,
	} {
		if want == same {
			want = in
		}
		v, err := ParseJSON([]byte(in))
		got := string(AppendJSON(nil, v))
		if fault.KindOf(err) == fault.Invalid {
			got = refused
		}
		if got != want {
			t.Errorf("%s gives %s (%v), want %s", in, got, err, want)
		}
	}
}

func TestJSONStringsMatchStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 20_000 {
		var s, got string
		for range r.IntN(12) {
			s += pick(r, "plain", "é", "😀", string([]byte{byte(r.Uint32())}))
		}
		if err := json.Unmarshal(AppendJSONString(nil, s), &got); err != nil || got != string([]rune(s)) {
			t.Fatalf("%q reads back as %q, %v", s, got, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,2.5,"\u00e9",{"__rockset_type":"date","value":"2020-01-01"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := ParseJSON(data); err == nil && (!json.Valid(data) || !json.Valid(AppendJSON(nil, v))) {
			t.Fatalf("%q gives %s", data, v)
		}
	})
}

func TestBinaryRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 20_000 {
		v := randomValue(r, 3)
		encoded := string(AppendBinary(nil, v))
		if back, err := DecodeBinary(encoded); err != nil || CompareStrict(back, v) != 0 {
			t.Fatalf("%s decodes as %s, %v", v, back, err)
		}
		if _, err := DecodeBinary(encoded[:r.IntN(len(encoded))]); fault.KindOf(err) != fault.Corrupt {
			t.Fatalf("part of %s decodes with %v", v, err)
		}
		checkBinary(t, encoded)
		checkBinary(t, damage(r, encoded))
	}
}

func checkBinary(t *testing.T, encoded string) {
	v, err := DecodeBinary(encoded)
	for _, key := range []string{"", "b", "z"} {
		var got Value
		if field, ok := BinaryField(encoded, key); ok {
			got, _ = DecodeBinary(field)
		}
		if err == nil && CompareStrict(got, v.Field(key)) != 0 {
			t.Fatalf("field %q of %s is %s", key, v, got)
		}
	}
	AppendJSON(nil, v) // Whatever decodes must be safe to use.
}

func FuzzBinary(f *testing.F) {
	f.Add(string(AppendBinary(nil, mustParse(f, `{"a":[1,2.5,"x"],"b":18446744073709551616}`))))
	f.Fuzz(checkBinary)
}
