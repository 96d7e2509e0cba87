package syntax

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// speller writes a tree as Type(Field:value ...), leaving out places and zero fields.
type speller struct{ literals []*Literal }

func (s *speller) spell(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case *Literal:
		s.literals = append(s.literals, node)
		return node.Value.String()
	case *Constant:
		return node.Value.String()
	case *Ident:
		return node.Text
	case Name:
		return node.Text
	case *Operator:
		return "(" + node.Op + " " + strings.Trim(s.spell(reflect.ValueOf(node.Args)), "[]") + ")"
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return s.spell(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, s.spell(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, f := range v.Fields() {
			if field.Name != "Pos" && !f.IsZero() {
				parts = append(parts, field.Name+":"+s.spell(f))
			}
		}
		return v.Type().Name() + "(" + strings.Join(parts, " ") + ")"
	}
	return fmt.Sprint(v.Interface())
}

// TestGrammar parses each line of a case. After a deliberate change, run it with -rewrite and review the difference.
func TestGrammar(t *testing.T) {
	datadriven.RunTest(t, "testdata/grammar", func(_ *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		for sql := range strings.SplitSeq(d.Input, "\n") {
			if d.Cmd == "expressions" {
				sql = "SELECT " + sql
			}
			script, err := Parse(sql)
			var tree any = script.Statement
			if e, ok := errors.AsType[*fault.Error](err); ok {
				tree = fmt.Sprintf("error at %d: %s", e.Column, e.Message)
			} else if d.Cmd == "expressions" {
				var exprs []Expr
				for _, item := range tree.(*Query).Body.(*Select).Items {
					exprs = append(exprs, item.Expr)
				}
				tree = exprs
			}
			out.WriteString(new(speller).spell(reflect.ValueOf(tree)) + "\n")
		}
		return out.String()
	})
}

func TestCommonWordsAreFields(t *testing.T) {
	for word := range strings.FieldsSeq(`user date order group value values key type time timestamp interval end limit offset
		desc left right row rows array cast filter over window all any table hint exists first index at escape year partition`) {
		sql := strings.ReplaceAll("SELECT @, f(@), @.a, t.@, @ - 1, @.day, @ * day, @ AS @ FROM t WHERE @ = 1 AND @ IN (@) GROUP BY a, @ ORDER BY @ DESC, @", "@", word)
		script, err := Parse(sql)
		if err != nil {
			t.Errorf("%s: %v", word, err)
		} else if item := script.Statement.(*Query).Body.(*Select).Items[0]; !reflect.DeepEqual(item.Expr, &Ident{7, word}) {
			t.Errorf("%s: got %#v", word, item.Expr)
		}
	}
}

func TestErrorPlace(t *testing.T) {
	for sql, want := range map[string][2]int{
		"SELECT 'é',\r\n  'ü' +\n\tFROM t": {3, 2},
		"SELECT 'éé' +":                    {1, 14},
		"SELECT\n'a\xff'":                  {2, 3},
	} {
		_, err := Parse(sql)
		if e, ok := errors.AsType[*fault.Error](err); !ok || e.Kind != fault.Query || [2]int{e.Line, e.Column} != want {
			t.Errorf("%q: got %#v, want %v", sql, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, inner, closer string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(closer, n)
	}
	for _, c := range []struct{ sql, refusal string }{
		{"SELECT " + nest("(", "1", ")", MaxDepth-5), ""},
		{"SELECT a" + strings.Repeat(" + a", MaxHeight-5), ""},
		{"SELECT a" + strings.Repeat(" OR a AND b", 50000), ""},
		{"SELECT 1" + strings.Repeat(" UNION SELECT 1", 20000), ""},
		{"SELECT a IN (1" + strings.Repeat(",1", 100000) + ")", ""},
		{"SELECT " + nest("(", "1", ")", 100000), "levels deep"},
		{"SELECT " + nest("[", "1", "]", 100000), "levels deep"},
		{"SELECT " + nest("NOT - ", "1", "", 100000), "levels deep"},
		{"SELECT " + nest("CASE WHEN ", "a", " THEN 1 END", 1000), "levels deep"},
		{"SELECT " + nest("INTERVAL - ", "a", " DAY", 1000), "expected"},
		{nest("SELECT * FROM (", "SELECT 1", ")", 1000), "levels deep"},
		{"SELECT a" + strings.Repeat(" || a", 100000), "chained"},
		{"SELECT a" + strings.Repeat(".a", 100000), "chained"},
		{"SELECT " + nest("(", "a", strings.Repeat("+a", 100)+")", 100), "chained"},
		{"SELECT 1 FROM t" + strings.Repeat(", t", 100000), "chained"},
		{"SELECT 1" + strings.Repeat(" ", MaxLength), "bytes long"},
	} {
		if _, err := Parse(c.sql); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%.40s: got %v, want %q", c.sql, err, c.refusal)
		}
	}
}

func TestSplit(t *testing.T) {
	for script, want := range map[string][]string{
		"":                             {""},
		" ; ;-- done; really\n":        {""},
		"SELECT 1; SELECT\n2 ;\nSEL":   {"SELECT 1", "SELECT\n2", "SEL"},
		`a ';' ";" /* ; */ $x$;$x$; `:  {`a ';' ";" /* ; */ $x$;$x$`, ""},
		`a E'\';'; b 'open; c;`:        {`a E'\';'`, "b 'open; c;"},
		"a \\ b; /* open; still open;": {"a \\ b", "/* open; still open;"},
	} {
		statements, rest := Split(script)
		if got := append(statements, rest); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	seeds, err := os.ReadFile("testdata/grammar")
	if err != nil {
		f.Fatal(err)
	}
	for block := range strings.SplitSeq(string(seeds), "\n\n") {
		input, _, _ := strings.Cut(block, "\n----")
		command, lines, _ := strings.Cut(input, "\n")
		for sql := range strings.SplitSeq(lines, "\n") {
			if strings.HasPrefix(command, "expressions") {
				sql = "SELECT " + sql
			}
			f.Add(sql)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		script, err := Parse(sql)
		_, literals, shapeErr := Shape(nil, nil, sql)
		statements, rest := Split(sql)
		if err != nil {
			if e, ok := errors.AsType[*fault.Error](err); !ok || e.Line < 1 || e.Column < 1 {
				t.Fatalf("an error without a place: %#v", err)
			}
			return
		}
		if shapeErr != nil || len(statements)+min(len(rest), 1) != 1 {
			t.Fatalf("it parses, but Shape gives %v and Split gives %q, %q", shapeErr, statements, rest)
		}
		var s speller
		s.spell(reflect.ValueOf(script.Statement))
		if len(s.literals) != len(literals) {
			t.Fatalf("the tree has %d of %d literals", len(s.literals), len(literals))
		}
		for _, lit := range s.literals {
			if lifted := literals[lit.Index]; lifted.Pos != lit.Pos || value.CompareStrict(lifted.Value, lit.Value) != 0 {
				t.Fatalf("literal %d is %v in the tree and %v in the shape", lit.Index, lit.Value, lifted.Value)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := Parse("SELECT a, COUNT(*) AS n FROM t WHERE user.id = 7 AND s LIKE 'x%' GROUP BY a ORDER BY n DESC LIMIT 20"); err != nil {
			b.Fatal(err)
		}
	}
}
