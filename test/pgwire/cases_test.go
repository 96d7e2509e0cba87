package pgwire

import (
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// spell returns a row's values that are not null, in an order and a form that does not depend on the door.
func spell(row []value.Value) string {
	var values []string
	for _, v := range row {
		if v.Kind() == value.Float && v.Float() == 0 {
			v = value.NewInt(0)
		}
		if !v.IsNull() {
			values = append(values, canonical(v))
		}
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

func canonical(v value.Value) string {
	if parsed, err := value.ParseJSON(value.AppendJSON(nil, v)); err == nil {
		v = parsed
	}
	if i, ok := v.ExactInt(); ok && v.Kind().IsNumber() {
		v = value.NewInt(i)
	} else if f, ok := v.AsFloat(); ok && v.Kind().IsNumber() {
		v = value.NewFloat(f)
	} else if v.Kind() == value.Array {
		var elems []string
		for _, elem := range v.Elems() {
			elems = append(elems, canonical(elem))
		}
		return "[" + strings.Join(elems, ",") + "]"
	}
	return v.String()
}

// read returns the value that PostgreSQL's text stands for.
func read(t *db.PGType, text string) value.Value {
	switch t {
	case db.PGJSONB:
		return must(value.ParseJSON([]byte(text)))
	case db.PGNumeric:
		if n, err := value.ParseNumber(text); err == nil {
			return n
		}
		t = db.PGFloat8
	case db.PGInterval:
		v, _ := value.ParseInterval(text)
		return v
	case db.PGBytea:
		var b []byte
		for i := 2; i < len(text); i += 2 {
			b = append(b, byte(strings.IndexByte("0123456789abcdef", text[i])<<4|strings.IndexByte("0123456789abcdef", text[i+1])))
		}
		return value.NewText(value.Bytes, string(b))
	}
	if t.Elem == nil {
		v, _ := value.TryCast(value.NewString(text), t.Holds.Only())
		return v
	}
	list, _ := value.ParseBraces(text)
	for i, elem := range list.Elems() {
		if !elem.IsNull() {
			list.Elems()[i] = read(t.Elem, elem.Text())
		}
	}
	return list
}

// agree checks that a query gives through the wire what it gives through the facade.
func agree(t *testing.T, admin *db.Session, c *client, sql string) *pgconn.Result {
	var direct harness.Result
	_, failure := admin.Query(t.Context(), db.Query{SQL: sql}, &direct)
	result := c.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
	if (failure == nil) != (result.Err == nil) {
		t.Errorf("%s: %v through the wire, and %v without", sql, result.Err, failure)
	}
	var got, want []string
	for _, row := range direct.Rows {
		var values []value.Value
		for _, m := range row {
			values = append(values, m.Value)
		}
		want = append(want, spell(values))
	}
	for _, row := range result.Rows {
		var values []value.Value
		for i, cell := range row {
			if cell != nil {
				values = append(values, read(db.PGTypeOf(result.FieldDescriptions[i].DataTypeOID), string(cell)))
			}
		}
		got = append(got, spell(values))
	}
	slices.Sort(got)
	if slices.Sort(want); result.Err == nil && !slices.Equal(got, want) {
		t.Errorf("%s gives %.200q through the wire, want %.200q", sql, got, want)
	}
	return result
}

// TestSQLCases runs the SQL suite, which holds the pitfalls of data, on fresh and on sealed rows.
func TestSQLCases(t *testing.T) {
	datadriven.Walk(t, "../sqltest/testdata", func(t *testing.T, path string) {
		n, ctx := start(t), t.Context()
		admin, c, seal := n.DB.Admin(), must(connect(t, n.PG, key)), false
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			name, lines := db.Name{Workspace: db.DefaultWorkspace, Name: "docs"}, strings.Split(d.Input, "\n")
			switch d.MaybeScanArgs(t, "to", &name.Name); d.Cmd {
			case "write":
				c.script(`CREATE COLLECTION IF NOT EXISTS "` + name.Name + `"`)
				must(admin.AddDocuments(ctx, name, []byte("["+strings.Join(lines, ",")+"]")))
				if seal = !seal; seal {
					must(0, admin.Seal(ctx, name))
				}
			case "delete":
				must(admin.DeleteDocuments(ctx, name, lines))
			case "query":
				// This server builds indexes in the background, so their state may change between two queries.
				if !strings.HasPrefix(d.Input, "EXPLAIN") && !strings.Contains(d.Input, "_system.") {
					agree(t, admin, c, d.Input)
				}
			case "where", "eval":
				for _, line := range lines {
					agree(t, admin, c, map[string]string{"where": "SELECT t._id FROM docs t WHERE ", "eval": "SELECT "}[d.Cmd]+line)
				}
			}
			return d.Expected
		})
	})
}

// TestFunctionsHaveTypes checks that a function's plain result is not jsonb, unless it came out of an array or object.
func TestFunctionsHaveTypes(t *testing.T) {
	n := start(t)
	c := must(connect(t, n.PG, key))
	for _, e := range function.Examples() {
		result := agree(t, n.DB.Admin(), c, e.SQL)
		if result.Err == nil && result.FieldDescriptions[0].DataTypeOID == db.PGJSONB.OID && !strings.ContainsAny(e.SQL+e.Result, "[{") && !strings.Contains(e.Name, "json") {
			t.Errorf("%s is jsonb", e.SQL)
		}
	}
}
