package value

import (
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

const refused = "(error)"

func TestCast(t *testing.T) {
	for _, c := range []struct{ json, types, want string }{
		{`null`, "int", `null`},
		{`2.7`, "INTEGER", `2`},
		{`-2.5`, "numeric,bigint", `-3`},
		{`1e19`, "int", refused},
		{`"NaN"`, "float,int", refused},
		{`"NaN"`, "float,u256", refused},
		{`"-infinity"`, "double precision,text", `"-Infinity"`},
		{`"0x10p0"`, "float", refused},
		{`" 12 "`, "int", `12`},
		{`"1.5"`, "int", refused},
		{`0.1`, "decimal", `0.1`},
		{`1e38`, "decimal", refused},
		{`1.0`, "text", `"1"`},
		{`1e15`, "text", `"1e+15"`},
		{`-1`, "u256", refused},
		{`7`, "u256,float", `7.0`},
		{`"Off"`, "bool,int", `0`},
		{`0.5`, "bool", `true`},
		{`"é"`, "bytea,text", `"é"`},
		{`{"__rockset_type":"bytes","value":"/w==","encoding":"base64"}`, "text", refused},
		{`{"a":[1]}`, "text,object", `{"a":[1]}`},
		{`"{}"`, "array", `[]`},
		{`"2018-1-1"`, "date,timestamp", `2018-01-01T00:00:00.000000Z`},
		{`"2023-02-29"`, "date", refused},
		{`"9:30:45.456"`, "time", `09:30:45.456000`},
		{`"2018-01-01"`, "time", refused},
		{`"2018-01-01 9:30"`, "time", `09:30:00`},
		{`"2018-01-01T23:30:00.1234567-05:00"`, "datetime", `2018-01-01T23:30:00.123456`},
		{`"2018-01-01 23:30:00-0530"`, "timestamptz,date", `2018-01-02`},
		{`"1969-12-31 23:59:59.5+00"`, "timestamp,time", `23:59:59.500000`},
		{`"2018-03-11 02:30 America/New_York"`, "timestamp", `2018-03-11T07:30:00.000000Z`},
		{`"2018-11-04 01:30 America/New_York"`, "timestamp", `2018-11-04T06:30:00.000000Z`},
		{`"2018-11-04 00:30 America/New_York"`, "timestamp", `2018-11-04T04:30:00.000000Z`},
		{`"2018-01-01 10:00 Local"`, "timestamp", refused},
		{`"2018-01-01T"`, "timestamp", refused},
		{`"1 day 2.5 hours"`, "interval", `1 day 02:30:00`},
		{`"-1:30:00.25"`, "interval", `-01:30:00.25`},
		{`"14 months"`, "month_interval", `1 year 2 mons`},
		{`"1 month 1 day"`, "interval", refused},
		{`5`, "interval,int", `5`},
		{`{"type":"point","coordinates":[1,-0.0]}`, "geography", `{"type":"Point","coordinates":[1.0,0.0]}`},
		{`{"type":"Point","coordinates":[1,91]}`, "geography", refused},
		{`{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,1]]]}`, "geography", refused},
	} {
		v, got := mustParse(t, c.json), ""
		for name := range strings.SplitSeq(c.types, ",") {
			kind, ok := KindNamed(name)
			if !ok {
				t.Fatalf("no kind is named %s", name)
			}
			var err error
			if v, err = Cast(v, kind); fault.KindOf(err) == fault.Query {
				got = refused
				break
			}
			got = v.String()
		}
		if got != c.want {
			t.Errorf("%s as %s = %s, want %s", c.json, c.types, got, c.want)
		}
	}
}

func TestStaticCast(t *testing.T) {
	for text, want := range map[string]bool{`""`: false, `"false"`: true, `[]`: false, `{"a":0}`: true, `0.0`: false} {
		if got, err := StaticCast(mustParse(t, text), Bool); err != nil || got.Bool() != want {
			t.Errorf("%s as bool = %s, %v", text, got, err)
		}
	}
	_, err := StaticCast(NewString(strings.Repeat("1", 1000)), Float)
	if err == nil || len(err.Error()) > 200 {
		t.Errorf("a long string as float: %v", err)
	}
}

func FuzzCastString(f *testing.F) {
	for _, s := range []string{"-1.50e3", "2018-1-1 9:30:45.4 +01", "1 day -2:03:04", `{"type":"Point","coordinates":[1,2]}`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for kind := Bool; kind < Geography; kind++ {
			v, ok := TryCast(NewString(s), kind)
			if !ok || kind == Bytes || kind.IsTemporal() && (v.word < MinMicros || v.word > MaxMicros) {
				continue
			}
			text, _ := TryCast(v, String)
			if back, ok := TryCast(text, kind); !ok || Compare(back, v) != 0 {
				t.Fatalf("%q as %s prints as %s, which reads as %s", s, kind, text, back)
			}
		}
	})
}
