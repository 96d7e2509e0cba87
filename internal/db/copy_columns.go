package db

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source/files"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// fileFacts names what [factsOf] returns.
var fileFacts = []string{syntax.FileFact + "name", syntax.FileFact + "size", syntax.FileFact + "timestamp", syntax.FileFact + "etag"}

func factsOf(o files.Object) []value.Value {
	etag := value.NewNull()
	if len(o.Digest) > 0 {
		etag = value.NewString(hex.EncodeToString(o.Digest))
	}
	return []value.Value{value.NewString(o.Key), value.NewInt(o.Size), value.NewWord(value.Timestamp, o.Modified.UnixMicro()), etag}
}

// spellFact returns a fact about a file in SQL.
func spellFact(v value.Value) string {
	switch v.Kind() {
	case value.String:
		return syntax.QuoteString(v.Text())
	case value.Timestamp:
		return "CAST('" + time.UnixMicro(v.Word()).UTC().Format(time.RFC3339Nano) + "' AS timestamptz)"
	}
	return string(value.AppendJSON(nil, v))
}

// choose returns the files that pass WHERE.
func (t *transfer) choose(objects []files.Object) (chosen []files.Object, err error) {
	const number = "$number"
	alias := syntax.Alias{
		Name:    syntax.Name{Text: "files"},
		Columns: mapped(append([]string{number}, fileFacts...), func(name string) syntax.Name { return syntax.Name{Text: name} }),
	}
	for page := range slices.Chunk(objects, 1000) {
		rows := make([][]syntax.Expr, len(page))
		for i, o := range page {
			rows[i] = mapped(append([]value.Value{value.NewInt(int64(i))}, factsOf(o)...), func(v value.Value) syntax.Expr { return &syntax.Constant{Value: v} })
		}
		p, err := t.prepare(&syntax.Query{OrderBy: []syntax.Order{{Expr: &syntax.Ident{Text: number}}}, Body: &syntax.Select{
			Items: []syntax.Item{{Expr: &syntax.Ident{Text: number}}}, Where: t.Where,
			From: &syntax.Derived{Suffix: syntax.Suffix{Alias: alias}, Query: &syntax.Query{Body: &syntax.Values{Rows: rows}}},
		}})
		if err == nil && len(p.Warnings) > 0 { // An unknown name would quietly choose nothing.
			err = fault.New(fault.Query, "%s", p.Warnings[0])
		}
		if err != nil {
			return nil, fmt.Errorf("%w; the WHERE of COPY chooses files by %s", err, strings.Join(fileFacts, ", "))
		}
		err = t.each(p, func(row []value.Value) error {
			chosen = append(chosen, page[row[0].Word()])
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// matching says how a file's columns are found.
type matching struct {
	sensitive bool // To case.
	strict    bool // A column that the file lacks is an error.
}

// find returns the place of a name among a file's columns, or -1.
func (m matching) find(names []string, name string) int {
	if at := slices.Index(names, name); at >= 0 || m.sensitive {
		return at
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func lacks(name string, names []string) error {
	return fault.New(fault.Invalid, "the file has no column %.60s, and ALLOW_COLUMN_MISMATCH is false; it has %.300s", name, strings.Join(names, ", "))
}

// respell gives a file's columns the spelling that a table has for them.
func (m matching) respell(names []string, declared []catalog.Column) error {
	for _, c := range declared {
		at := m.find(names, c.Name)
		if at < 0 && m.strict && names != nil {
			return lacks(c.Name, names)
		} else if at >= 0 && !slices.ContainsFunc(declared, func(c catalog.Column) bool { return c.Name == names[at] }) {
			names[at] = c.Name
		}
	}
	return nil
}

// readOptions takes all the options that are left. Without a header, the columns of CSV are the statement's or the table's.
func (t *transfer) readOptions(declared []catalog.Column) (opts format.Options, err error) {
	flag := func(name string, otherwise bool) bool {
		set, failure := t.flag(name, otherwise)
		err = cmp.Or(err, failure)
		return set
	}
	opts.KeepEmpty, t.matching.sensitive = !flag("empty_field_as_null", true), flag("case_sensitive_column_mapping", false)
	if t.options["allow_column_mismatch"] != "" {
		opts.ShortRows = flag("allow_column_mismatch", true)
		t.matching.strict = !opts.ShortRows
	}
	flag("skip_blank_lines", true) // They always are.
	if ending := strings.NewReplacer(`\r`, "", `\n`, "", "\r", "", "\n", "").Replace(t.take("newline")); ending != "" {
		return opts, fault.New(fault.Unsupported, `NEWLINE is '\n', '\r\n' or '\r', and is found without being given`)
	}
	for name, text := range t.options {
		if name == "quote" {
			text = cmp.Or(map[string]string{"DOUBLE_QUOTE": `"`, "SINGLE_QUOTE": "'"}[strings.ToUpper(text)], text)
		}
		err = cmp.Or(err, opts.Set(name, text))
	}
	if opts.Columns != nil || len(declared)+len(t.Columns) == 0 || opts.Header == nil && opts.Format != "csv" || opts.Header != nil && *opts.Header {
		return opts, err
	}
	opts.Header = new(false)
	if t.headless = slices.ContainsFunc(t.Columns, func(c syntax.CopyColumn) bool { return c.Position > 0 }); t.headless {
		return opts, err
	}
	for _, c := range t.Columns {
		if !slices.Contains(fileFacts, strings.ToLower(c.From.Text)) {
			opts.Columns = append(opts.Columns, cmp.Or(c.From.Text, c.Name.Text))
		}
	}
	if t.Columns == nil {
		opts.Columns = mapped(declared, func(c catalog.Column) string { return c.Name })
	}
	return opts, err
}

// mapInto returns the way from a file into a collection. The mapping of its columns is made when the file is opened.
func (t *transfer) mapInto(c *collection, o files.Object, in *format.Input) ingest.Target {
	if t.Columns == nil {
		in.Opened = func(names []string) error { return t.matching.respell(names, c.definition().Columns) }
		return c.target()
	}
	mapping := new(struct{ ingest.Transform })
	in.Opened = func(names []string) (err error) {
		items := make([]string, len(t.Columns))
		for i, column := range t.Columns {
			if items[i], err = t.sourceOf(i, names, o); err != nil {
				return err
			} else if column.Default.Text != "" {
				items[i] = "COALESCE(" + items[i] + ", " + column.Default.Text + ")"
			}
			items[i] += " AS " + syntax.QuoteName(column.Name.Text)
		}
		mapping.Transform, err = compileTransformation("SELECT " + strings.Join(items, ", ") + " FROM _input")
		return err
	}
	return c.target().After(mapping)
}

// sourceOf returns the expression that fills a listed field. The file's columns are nil if its format has none.
func (t *transfer) sourceOf(i int, names []string, o files.Object) (string, error) {
	column := t.Columns[i]
	name, at := cmp.Or(column.From.Text, column.Name.Text), column.Position-1
	if fact := slices.Index(fileFacts, strings.ToLower(name)); fact >= 0 {
		return spellFact(factsOf(o)[fact]), nil
	}
	switch {
	case strings.HasPrefix(strings.ToLower(name), syntax.FileFact):
		return "", fault.New(fault.Invalid, "%.60s is not known; there are %s", name, strings.Join(fileFacts, ", "))
	case names == nil && at >= 0:
		return "", fault.New(fault.Invalid, "$%d needs a format with columns: CSV, Parquet or a workbook", column.Position)
	case names == nil:
		return syntax.QuoteName(name), nil
	case at >= 0:
		name = fmt.Sprint("$", column.Position)
	case t.headless:
		at = i
	default:
		at = t.matching.find(names, name)
	}
	if at >= 0 && at < len(names) {
		return syntax.QuoteName(names[at]), nil
	} else if t.matching.strict {
		return "", lacks(name, names)
	} else if column.Default.Text == "" && len(t.stats.Notices) < ingest.MaxErrors {
		t.notice(fmt.Sprintf("%s: there is no column %.60s, so %.60s is left out", o.Key, name, column.Name.Text))
	}
	return "UNDEFINED", nil
}
