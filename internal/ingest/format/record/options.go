package record

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// Options say how to read a file. Whatever is left unset is worked out from the file. Each has one name, in its tag, at
// every door: a flag of the command has hyphens for the underscores.
type Options struct {
	Format   string `json:"format,omitzero" help:"json, csv, tsv, parquet, avro, bson, ejson, geojson, xml or xlsx." placeholder:"NAME" env:"BASALT_LOAD_FORMAT"`
	Encoding string `json:"encoding,omitzero" help:"Of text that is not UTF-8 and has no byte order mark, such as windows-1252." placeholder:"NAME"`

	Separator string   `json:"separator,omitzero" help:"CSV: the character between cells, or tab." placeholder:"CHAR"`
	Quote     string   `json:"quote,omitzero" help:"CSV: the character around cells, or none." placeholder:"CHAR"`
	Escape    string   `json:"escape,omitzero" help:"CSV: the character before a quote inside quotes, if it is not doubled." placeholder:"CHAR"`
	Header    *bool    `json:"header,omitzero" help:"CSV: whether the first row names the columns." negatable:""`
	Skip      *int     `json:"skip,omitzero" help:"CSV: the lines above the header or first row." placeholder:"N"`
	Columns   []string `json:"columns,omitzero" help:"CSV: the names of the columns." placeholder:"NAME"`
	Types     []string `json:"types,omitzero" help:"CSV: types of columns, in order or as NAME=TYPE; *=TYPE is for all the rest." placeholder:"TYPE"`
	Null      *string  `json:"null,omitzero" help:"CSV: the text that means null in every column." placeholder:"TEXT"`
	KeepEmpty bool     `json:"keep_empty,omitzero" help:"CSV: an empty cell among text is an empty string, not null."`
	ShortRows bool     `json:"short_rows,omitzero" help:"CSV: cells missing at the end of a row are null."`
	Decimal   string   `json:"decimal,omitzero" help:"CSV: the decimal mark, point or comma." placeholder:"MARK"`
	DateOrder string   `json:"date_order,omitzero" help:"CSV: dmy or mdy, for dates such as 01/02/2024." placeholder:"ORDER"`

	DateFormat      string `json:"date_format,omitzero" help:"CSV: how dates are written, such as YYYYMMDD." placeholder:"FORMAT"`
	TimestampFormat string `json:"timestamp_format,omitzero" help:"CSV: how dates with times are written, such as 'DD/Mon/YYYY:HH24:MI:SS OF'." placeholder:"FORMAT"`

	Sheet string `json:"sheet,omitzero" help:"xlsx: the sheet, if not the first." placeholder:"NAME"`

	RootTag         string `json:"root_tag,omitzero" help:"XML: read only inside elements of this name." placeholder:"TAG"`
	DocTag          string `json:"doc_tag,omitzero" help:"XML: the elements that are documents, if not the root's children." placeholder:"TAG"`
	ValueTag        string `json:"value_tag,omitzero" help:"XML: the field for text beside attributes or children, if not value." placeholder:"NAME"`
	AttributePrefix string `json:"attribute_prefix,omitzero" help:"XML: put before the names of attributes." placeholder:"TEXT"`
}

// OptionNames lists the options, in the order of their fields.
var OptionNames = func() (names []string) {
	for field := range reflect.TypeFor[Options]().Fields() {
		names = append(names, strings.TrimSuffix(field.Tag.Get("json"), ",omitzero"))
	}
	return names
}()

// Set sets an option from text. Commas part the items of a list.
func (o *Options) Set(name, text string) error {
	i := slices.Index(OptionNames, strings.ToLower(name))
	if i < 0 {
		return fault.New(fault.Invalid, "%.40q is not an option for reading files; they are %s", name, strings.Join(OptionNames, ", "))
	}
	field := reflect.ValueOf(o).Elem().Field(i)
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var v any = text
	var err error
	switch field.Kind() {
	case reflect.Bool:
		v, err = strconv.ParseBool(text)
	case reflect.Int:
		v, err = strconv.Atoi(text)
	case reflect.Slice:
		v = strings.Split(text, ",")
	}
	if err != nil {
		return fault.New(fault.Invalid, "the option %s takes a value of type %s, not %.40q", name, field.Kind(), text)
	}
	field.Set(reflect.ValueOf(v))
	return nil
}

// Query returns the options that are set, as [Options.Set] reads them.
func (o Options) Query() url.Values {
	query := url.Values{}
	for i, name := range OptionNames {
		field := reflect.ValueOf(o).Field(i)
		if field.IsZero() {
			continue
		}
		switch v := reflect.Indirect(field).Interface().(type) {
		case string:
			query.Set(name, v)
		case bool:
			query.Set(name, strconv.FormatBool(v))
		case int:
			query.Set(name, strconv.Itoa(v))
		case []string:
			query.Set(name, strings.Join(v, ","))
		}
	}
	return query
}
