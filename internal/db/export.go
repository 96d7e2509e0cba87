package db

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// rowsPerFile is how many rows an export to a folder puts in each file, unless told.
const rowsPerFile = 1_000_000

var extensions = map[string]string{".json": "json", ".ndjson": "json", ".jsonl": "json", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"}

// exported is the result of an export.
type exported struct {
	Rows  int64 `json:"num_docs_inserted"`
	Files int64 `json:"num_files_written"`
}

// An exporter is the [Receiver] that writes a result as files, one at a time.
type exporter struct {
	*transfer
	exported
	opts      format.WriteOptions
	key       string // Of the one file, or of the folder.
	folder    bool
	overwrite bool
	zipped    bool
	perFile   int64
	partition string // The field whose values get a folder each.

	writer  format.Writer
	finish  func(keep bool) error
	part    string
	inFile  int64
	members []value.Member
}

func (t *transfer) export() error {
	if err := t.session.allow(auth.ExportData, ""); err != nil {
		return err
	}
	if err := t.connect("", true); err != nil {
		return err
	}
	defer t.store.Close() //nolint:errcheck // Each file reports its own failure.
	e, err := t.newExporter()
	if err != nil {
		return err
	}
	query := t.Query
	if e.partition != "" {
		query = &syntax.Query{
			Body:    &syntax.Select{Items: []syntax.Item{{Expr: &syntax.Star{}}}, From: &syntax.Derived{Query: query}},
			OrderBy: []syntax.Order{{Expr: &syntax.Ident{Pos: query.Pos, Text: e.partition}}},
		}
	}
	p, err := t.prepare(query)
	if err != nil {
		return err
	}
	e.opts.Columns = t.rows.start(p.Outputs, e)
	if !e.folder { // Even no rows make a file.
		err = e.open("")
	}
	if err == nil {
		t.stats.Stats, err = t.execute(p, t.rows.emit)
	}
	err = cmp.Or(err, e.close(err == nil))
	if t.session.audit(&err, "export", fmt.Sprint(e.Rows, " rows to ", t.url)); err != nil {
		return err
	}
	defer func() { t.stats.Affected = e.Rows }()
	return replyWith(t.run, e.exported)
}

func (t *transfer) newExporter() (e *exporter, err error) {
	e = &exporter{transfer: t, key: strings.TrimSuffix(t.place.Prefix, "/"), partition: t.take("partition")}
	e.folder = t.Verb() == "INSERT" || strings.HasSuffix(t.url, "/") || e.key == "" || e.partition != ""
	flag := func(name string, otherwise bool) bool {
		set, failure := t.flag(name, otherwise)
		err = cmp.Or(err, failure)
		return set
	}
	plain, zipped := strings.CutSuffix(e.key, ".gz")
	compression := strings.ToLower(t.take("compression"))
	e.opts = format.WriteOptions{
		Format: cmp.Or(t.take("format"), extensions[strings.ToLower(path.Ext(plain))], "json"), Separator: t.take("separator"), Null: t.take("null"),
		NoHeader: !flag("header", true), Spreadsheet: flag("spreadsheet", false), TempDir: t.db.spillDir,
	}
	e.zipped, e.overwrite = zipped && !e.folder || compression == "gzip", flag("overwrite", false)
	if flag("include_query_id", t.Verb() == "INSERT") && e.folder {
		e.key = path.Join(e.key, t.query.ID.String())
	}
	perFile := cmp.Or(t.take("rows_per_file"), strconv.Itoa(rowsPerFile))
	for _, hint := range t.Query.Hints {
		if n, ok := hint.Value.(*syntax.Literal); ok && strings.EqualFold(hint.Name.Text, "s3_sync_op_output_chunk_size") {
			perFile = n.Text
		}
	}
	switch e.perFile, _ = strconv.ParseInt(perFile, 10, 64); {
	case e.perFile < 1:
		err = fault.New(fault.Invalid, "ROWS_PER_FILE must be a whole number from 1")
	case compression != "" && compression != "gzip" && compression != "none":
		err = fault.New(fault.Invalid, "COMPRESSION is GZIP or NONE")
	case len(t.options) > 0:
		err = fault.New(fault.Invalid, "%.40q is not an option for writing files", slices.Min(slices.Collect(maps.Keys(t.options))))
	}
	return e, err
}

func (e *exporter) open(part string) (err error) {
	key := e.key
	if e.folder {
		if key = path.Join(key, part, fmt.Sprintf("%s-%05d.%s", e.query.ID, e.Files, e.opts.Format)); e.zipped {
			key += ".gz"
		}
	}
	out, finish, err := e.store.Create(&e.ctx, key, e.overwrite)
	if err != nil {
		return e.explain(err)
	}
	if e.finish, e.part, e.inFile = finish, part, 0; e.zipped {
		zipper := gzip.NewWriter(out)
		out, e.finish = io.Writer(zipper), func(keep bool) error {
			err := zipper.Close()
			return errors.Join(err, finish(keep && err == nil))
		}
	}
	e.writer, err = format.NewWriter(out, e.opts)
	return err
}

// close ends the open file, if there is one, and keeps it only if it is whole.
func (e *exporter) close(keep bool) (err error) {
	if e.writer != nil {
		err = e.writer.Close()
	}
	if e.finish != nil {
		err, e.Files = cmp.Or(err, e.finish(keep && err == nil)), e.Files+1
	}
	e.writer, e.finish = nil, nil
	return e.explain(err)
}

// Start implements [Receiver].
func (e *exporter) Start(Header) error { return nil }

// Row implements [Receiver].
func (e *exporter) Row(fields []value.Member) error {
	e.members = append(e.members[:0], fields...)
	row, part := value.NewObject(e.members), ""
	if v := row.Field(e.partition); e.partition != "" {
		text := "__HIVE_DEFAULT_PARTITION__"
		if !v.IsNull() {
			text = url.PathEscape(string(value.AppendText(nil, v)))
		}
		part = url.PathEscape(e.partition) + "=" + text
	}
	if e.folder && (e.writer == nil || part != e.part || e.inFile == e.perFile) {
		if err := e.close(true); err != nil {
			return err
		} else if err := e.open(part); err != nil {
			return err
		}
	}
	e.Rows, e.inFile = e.Rows+1, e.inFile+1
	if err := e.writer.Write(row); err != nil {
		return e.explain(err)
	}
	return nil
}
