package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/avrodoc"
	"github.com/basalt-db/basalt/internal/ingest/format/bsondoc"
	"github.com/basalt-db/basalt/internal/ingest/format/csvdoc"
	"github.com/basalt-db/basalt/internal/ingest/format/geojsondoc"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/ingest/format/parquetdoc"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/ingest/format/xlsxdoc"
	"github.com/basalt-db/basalt/internal/ingest/format/xmldoc"
)

// maxExplained is how many bad JSON records of a chunk are read again to find what is wrong with them.
const maxExplained = 1000

// formats maps the names and extensions of formats to their own names.
var formats = map[string]string{
	"json": "json", "ndjson": "json", "jsonl": "json", "ejson": "ejson", "geojson": "geojson", "csv": "csv", "tsv": "tsv", "tab": "tsv",
	"parquet": "parquet", "avro": "avro", "bson": "bson", "xml": "xml", "xlsx": "xlsx", "xlsm": "xlsx",
}

// Named returns the format that a file's extension stands for, looking past that of its compression, or "".
func Named(name string) string {
	name = strings.ToLower(name)
	for slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd", ".bz2"}, path.Ext(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return formats[strings.TrimPrefix(path.Ext(name), ".")]
}

// unreadable are the marks of files that people may try to load, with what to do about each.
var unreadable = [][2]string{
	{"\xd0\xcf\x11\xe0", "an xls workbook, or one with a password; save it as xlsx or CSV"},
	{"\xfd7zXZ\x00", "compressed with xz; use gzip, zstd or bzip2"},
	{"PARE\x15", "Parquet that is encrypted"},
}

// marked returns the binary format that a stream's first bytes announce, or "".
func (s *stream) marked() string {
	switch {
	case s.starts("PAR1") && len(s.head) > 4 && s.head[4] < ' ' && !strings.Contains("\t\r\n", string(s.head[4])):
		return "parquet"
	case s.starts(avrodoc.Mark):
		return "avro"
	case s.starts("PK\x03\x04"):
		return "xlsx"
	case len(s.head) > 4:
		// BSON has no mark, but a document starts with its length and ends with a zero.
		size := int(binary.LittleEndian.Uint32(s.head))
		if size > 4 && size <= min(document.MaxSize, len(s.head)) && s.head[size-1] == 0 {
			if _, err := bsondoc.Decode(s.head[:size]); err == nil {
				return "bson"
			}
		}
	}
	return ""
}

// JSON may come after comments or a Markdown fence, or have a bad first line. A header may start with a bracket.
var (
	jsonMark = regexp.MustCompile(`\A\s*(\z|\{|\[\s*([\[\]{"\d-]|\z))|(?m)^\{\s*"|^\[\s*\{|^\{\}`)
	xmlMark  = regexp.MustCompile(`\A\s*<([?!]|[^<>,;\t]*>\s*<|[^<>,;\t]*=)`)
)

// textFormat returns the format of text, whose name may have suggested one.
func textFormat(head []byte, named string) (string, error) {
	mostZeros := 0
	if named != "" {
		mostZeros = min(len(head), 512) / 4
	} else {
		switch start := head[:min(len(head), 4<<10)]; {
		case xmlMark.Match(start):
			named = "xml"
		case jsonMark.Match(start):
			named = "json"
		default:
			named = "csv"
		}
	}
	switch isJSON := named == "json" || named == "geojson"; {
	case named == "tsv" && !bytes.Contains(head, []byte("\t")):
		return "csv", nil
	case !isJSON && bytes.Count(head[:min(len(head), 512)], []byte{0}) > mostZeros:
		return "", fault.New(fault.Invalid, "the input is in no format that can be loaded, or is UTF-16 without a byte order mark; see --format and --encoding")
	case isJSON && bytes.Contains(head, []byte(`"Feature`)) && geojsondoc.Starts(head):
		return "geojson", nil
	case isJSON && bytes.Contains(head, []byte(`"$`)) && bsondoc.ExtendedMark.Match(head):
		return "ejson", nil
	case isJSON:
		return "json", nil
	}
	return named, nil
}

func (r *Reader) open(opts Options) error {
	name, known := formats[strings.ToLower(opts.Format)]
	if !known && opts.Format != "" && !strings.EqualFold(opts.Format, "auto") {
		return fault.New(fault.Invalid, "%.40q is not a format; they are json, csv, tsv, parquet, avro, bson, ejson, geojson, xml and xlsx", opts.Format)
	}
	s, err := r.unwrap()
	if err != nil {
		return err
	}
	for _, u := range unreadable {
		if s.starts(u[0]) {
			return fault.New(fault.Unsupported, "the input is %s", u[1])
		}
	}
	var whole *io.SectionReader
	switch name = cmp.Or(name, s.marked(), Named(r.input.Name)); name {
	case "avro":
		r.chunks, err = avrodoc.Open(s.Reader)
	case "bson":
		r.chunks = &bsondoc.Dump{R: s}
	case "parquet":
		if whole, err = r.seekable(s); err == nil {
			r.chunks, err = parquetdoc.Open(whole)
		}
	case "xlsx":
		if whole, err = r.seekable(s); err == nil {
			err = r.openSheet(whole, opts)
		}
	default:
		err = r.openText(s, name, known, opts)
	}
	return err
}

func (r *Reader) openText(raw *stream, name string, known bool, opts Options) error {
	s, err := raw.text(opts.Encoding)
	if err == nil && !known {
		name, err = textFormat(s.head, name)
	}
	if err != nil {
		return err
	}
	switch name {
	case "json", "ejson":
		r.chunks = jsondoc.Chunks{Splitter: jsondoc.NewSplitter(s, record.ChunkSize), MaxExplained: maxExplained}
		if raw.whole != nil && bytes.HasPrefix(bytes.TrimSpace(s.head), []byte("{")) {
			r.whole = jsondoc.Whole
		}
		if r.Replay.Format = name; name == "ejson" {
			r.chunks = bsondoc.Extended{JSON: r.chunks}
		}
	case "geojson":
		r.chunks = geojsondoc.New(s)
	case "xml":
		r.chunks = xmldoc.New(s, s != raw || opts.Encoding != "", opts)
	default:
		if name == "tsv" {
			opts.Separator = cmp.Or(opts.Separator, "tab")
		}
		whole, err := r.seekable(s)
		if err != nil {
			return err
		}
		if err := r.openCSV(whole, opts); err != nil || raw.whole == nil {
			return err
		}
		r.whole = r.chunks.(*csvdoc.File).Whole
	}
	return nil
}

func (r *Reader) openCSV(text *io.SectionReader, opts Options) error {
	f, err := csvdoc.Open(r.ctx, text, opts)
	if err == nil {
		r.chunks, r.Notes, r.Replay = f, append(r.Notes, f.Notes...), f.Replay()
	}
	return err
}

func (r *Reader) openSheet(book *io.SectionReader, opts Options) error {
	text, err := r.spool(func(w io.Writer) error {
		note, err := xlsxdoc.ToCSV(r.ctx, w, book, opts.Sheet, r.input.TempDir)
		if note != "" {
			r.Notes = append(r.Notes, note)
		}
		return err
	})
	if err != nil {
		return err
	}
	opts.Separator, opts.Quote, opts.Escape, opts.Decimal = ",", `"`, "none", cmp.Or(opts.Decimal, "point")
	return r.openCSV(text, opts)
}
