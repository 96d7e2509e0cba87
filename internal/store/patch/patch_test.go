package patch

import (
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(strings.ReplaceAll(text, "'", `"`)))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// expect checks a result: want is a document, or else part of an error.
func expect(t *testing.T, what string, got value.Value, err error, want string) {
	t.Helper()
	if want[0] != '{' {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got the error %v, want one with %q", what, err, want)
		}
	} else if err != nil || got.String() != parse(t, want).String() {
		t.Errorf("%s: got %v (%v), want %s", what, got, err, want)
	}
}

func TestApply(t *testing.T) {
	const start = `{'a':[1,2],'o':{'n':1}}`
	for steps, want := range map[string]string{
		`{'op':'add','path':'/a/1','value':null}`:                      `{'a':[1,null,2],'o':{'n':1}}`,
		`{'op':'ADD','path':'/a/-','value':[3],'from':null}`:           `{'a':[1,2,[3]],'o':{'n':1}}`,
		`{'op':'add','path':'/o/~01~1','value':2}`:                     `{'a':[1,2],'o':{'n':1,'~1/':2}}`,
		`{'op':'add','path':'/','value':2}`:                            `{'':2,'a':[1,2],'o':{'n':1}}`,
		`{'op':'replace','path':'/a/0','value':'x'}`:                   `{'a':['x',2],'o':{'n':1}}`,
		`{'op':'remove','path':'/a/0'}`:                                `{'a':[2],'o':{'n':1}}`,
		`{'op':'move','from':'/a/0','path':'/a/1'}`:                    `{'a':[2,1],'o':{'n':1}}`,
		`{'op':'move','from':'/o/n','path':'/o'}`:                      `{'a':[1,2],'o':1}`,
		`{'op':'copy','from':'/o','path':'/o/o'}`:                      `{'a':[1,2],'o':{'n':1,'o':{'n':1}}}`,
		`{'op':'test','path':'/a','value':[1.0,2]}`:                    start,
		`{'op':'increment','path':'/a/1','value':0.5}`:                 `{'a':[1,2.5],'o':{'n':1}}`,
		`{'op':'increment','path':'/o/new','value':-3}`:                `{'a':[1,2],'o':{'n':1,'new':-3}}`,
		`{'op':'increment','path':'/o/n','value':0}`:                   start,
		`{'op':'increment','path':'/o/n','value':9223372036854775807}`: "overflows",
		`{'op':'increment','path':'/a','value':1}`:                     "cannot be added",
		`{'op':'test','path':'/o/n','value':'1'}`:                      "test failed",
		`{'op':'test','path':'/none','value':null}`:                    "test failed",
		`{'op':'add','path':'/a/3','value':1}`:                         "no position",
		`{'op':'add','path':'/a/01','value':1}`:                        "no position",
		`{'op':'add','path':'/x/y','value':1}`:                         "no object or array",
		`{'op':'remove','path':'/a/-'}`:                                "nothing is at",
		`{'op':'replace','path':'/x','value':1}`:                       "nothing is at",
		`{'op':'move','from':'/o','path':'/o/x'}`:                      "into itself",
		`{'op':'move','from':'/_id','path':'/x'}`:                      "cannot be patched",
		`{'op':'add','path':'','value':{}}`:                            "whole document",
		`{'op':'add','path':'a','value':1}`:                            "JSON Pointer",
		`{'op':'add','path':'/~2','value':1}`:                          "JSON Pointer",
		`{'op':'add','path':'/a'}`:                                     "needs a",
		`7`:                                                            "must be ADD",
		strings.Repeat(`{'op':'copy','from':'/a','path':'/a/-'},`, 80) + `{'op':'remove','path':'/o'}`: "size limit",
	} {
		doc := parse(t, start)
		p, err := Parse(parse(t, "["+steps+"]"), func(field string) bool { return field == "_id" })
		got := doc
		if err == nil {
			got, err = p.Apply(doc, 1<<16)
		}
		expect(t, steps, got, err, want)
		expect(t, "the input of "+steps, doc, nil, start)
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct {
		rule              Rule
		old, update, want string
	}{
		{Overwrite, `{'a':1,'f':1,'z':1}`, `{'b':2,'f':null}`, `{'a':1,'b':2,'f':null,'z':1}`},
		{Keep, `{'f':1}`, `{'f':2}`, `{'f':1}`},
		{Keep, `{'f':null}`, `{'f':2}`, `{'f':2}`},
		{Add, `{'f':1}`, `{'f':null}`, `{'f':1}`},
		{Add, `{'f':100000000000000000000}`, `{'f':2}`, `{'f':100000000000000000002}`},
		{Add, `{}`, `{'f':'x'}`, "cannot be added"},
		{Min, `{'f':2}`, `{'f':1.5}`, `{'f':1.5}`},
		{Max, `{'f':'2026-01-01T12:00:00Z'}`, `{'f':'2026-01-01T13:00:00+02:00'}`, `{'f':'2026-01-01T12:00:00Z'}`},
		{Max, `{'f':2}`, `{'f':'x'}`, "cannot be compared"},
		{Append, `{'f':1}`, `{'f':[1,2]}`, `{'f':[1,1,2]}`},
		{Union, `{'f':[2,1]}`, `{'f':[1.0,3,3]}`, `{'f':[2,1,3]}`},
	} {
		got, err := Merge(parse(t, c.old), parse(t, c.update), map[string]Rule{"f": c.rule})
		expect(t, string(c.rule)+c.update, got, err, c.want)
	}
}
