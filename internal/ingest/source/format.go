package source

import (
	"cmp"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
)

// formatParams is Rockset's way to say how files are read, with Basalt's own options beside it.
type formatParams struct {
	format.Options

	JSON bool      `json:"json"`
	BSON bool      `json:"bson"`
	Avro *struct{} `json:"avro"`
	CSV  *struct {
		Header    *bool    `json:"firstLineAsColumnNames"`
		Separator string   `json:"separator"`
		Quote     string   `json:"quoteChar"`
		Escape    string   `json:"escapeChar"`
		Encoding  string   `json:"encoding"`
		Columns   []string `json:"columnNames"`
		Types     []string `json:"columnTypes"`
	} `json:"csv"`
	XML *struct {
		RootTag  string `json:"root_tag"`
		DocTag   string `json:"doc_tag"`
		Encoding string `json:"encoding"`
		ValueTag string `json:"value_tag"`
		Prefix   string `json:"attribute_prefix"`
	} `json:"xml"`

	MySQL    bool `json:"mysql_dms"`
	Postgres bool `json:"postgres_dms"`
	MSSQL    bool `json:"mssql_dms"`
	Oracle   bool `json:"oracle_dms"`
}

// ParseFormat reads a source's format_params, which may be nil.
func ParseFormat(params []byte) (format.Options, error) {
	if params == nil {
		return format.Options{}, nil
	}
	given, err := decode[formatParams](params)
	if err != nil {
		return format.Options{}, fault.New(fault.Invalid, "format_params: %v", err)
	}
	p := given.(formatParams)
	o := p.Options
	switch c, x := p.CSV, p.XML; {
	case p.MySQL || p.Postgres || p.MSSQL || p.Oracle:
		return o, fault.New(fault.Unsupported, "the formats of AWS DMS are not supported; follow the database itself, or unwrap them in a transformation")
	case c != nil:
		o.Format, o.Header, o.Separator, o.Quote, o.Escape, o.Columns, o.Types = "csv", c.Header, c.Separator, c.Quote, c.Escape, c.Columns, c.Types
		o.Encoding = cmp.Or(strings.ReplaceAll(c.Encoding, "_", "-"), o.Encoding)
	case x != nil:
		o.Format, o.RootTag, o.DocTag, o.ValueTag, o.AttributePrefix = "xml", x.RootTag, x.DocTag, x.ValueTag, x.Prefix
		o.Encoding = cmp.Or(strings.ReplaceAll(x.Encoding, "_", "-"), o.Encoding)
	case p.Avro != nil:
		o.Format = "avro"
	case p.BSON:
		o.Format = "bson"
	case p.JSON:
		o.Format = "json"
	}
	return o, nil
}
