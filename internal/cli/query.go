package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/syntax"
)

// parameter is a flag of the form NAME=VALUE, and what the API takes for it.
type parameter struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
}

func (p *parameter) UnmarshalText(text []byte) error {
	name, value, ok := strings.Cut(string(text), "=")
	if !ok || name == "" || !utf8.Valid(text) {
		return fmt.Errorf("%q is not NAME=VALUE", text)
	}
	if *p = (parameter{name, value}); json.Valid([]byte(value)) {
		p.Value = json.RawMessage(value)
	}
	return nil
}

// outcome is the part of a query's reply that is not rows.
type outcome struct {
	rows     int64
	columns  int           // Those that the server named.
	elapsed  time.Duration // From sending the query to having read the last row.
	warnings []string
	failures []*rest.Error
}

// query runs one statement and prints its rows and warnings.
func (c *client) query(ctx context.Context, sql string, out printer) (outcome, error) {
	o, err := c.fetch(ctx, sql, out)
	if err != nil {
		return o, err
	}
	if syntax.IsCommand(sql) {
		script, _ := syntax.Parse(sql) // The server has accepted it.
		if use, ok := script.Statement.(*syntax.UseEngine); ok {
			c.engine = use.Name.Text
		}
	}
	err = out.finish()
	for _, warning := range o.warnings {
		warnf("warning: %s", warning)
	}
	return o, err
}

// rowsOf runs a query whose rows are for the command itself.
func rowsOf[T any](ctx context.Context, c *client, sql string) ([]T, error) {
	var out collector[T]
	_, err := c.fetch(ctx, sql, &out)
	return out, err
}

type collector[T any] []T

func (*collector[T]) start([]string) {}
func (*collector[T]) finish() error  { return nil }

func (c *collector[T]) row(object []byte) error {
	var row T
	err := json.Unmarshal(object, &row)
	*c = append(*c, row)
	return err
}

// fetch runs one statement and gives out its rows. It fails unless those were all.
func (c *client) fetch(ctx context.Context, sql string, out printer) (outcome, error) {
	var o outcome
	started := time.Now()
	request := map[string]any{"sql": map[string]any{"query": sql, "parameters": c.parameters}}
	if c.engine != "" {
		request["engine"] = c.engine
	}
	body, err := c.open(ctx, http.MethodPost, rest.Prefix+"/queries", request)
	if err != nil {
		return o, err
	}
	if err := errors.Join(o.read(body, out), body.Close()); err != nil {
		return o, fmt.Errorf("the result is incomplete: %w", err)
	}
	o.elapsed = time.Since(started)
	if len(o.failures) > 0 {
		return o, fmt.Errorf("the result is incomplete: %w", o.failures[0])
	}
	return o, nil
}

// read passes on the rows of a reply as they arrive. They stay JSON text, so that numbers keep every digit.
func (o *outcome) read(body io.Reader, out printer) error {
	in := jsontext.NewDecoder(body)
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	var columns []struct{ Name string }
	wanted := map[string]any{"column_fields": &columns, "warnings": &o.warnings, "query_errors": &o.failures}
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return err
		}
		if key := token.String(); key == "results" {
			var names []string
			for _, column := range columns {
				names = append(names, column.Name)
			}
			o.columns = len(names)
			out.start(names)
			err = o.readRows(in, out)
		} else {
			err = readInto(in, wanted[key])
		}
		if err != nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, body) // So that the connection can be used again.
	return err
}

func (o *outcome) readRows(in *jsontext.Decoder, out printer) error {
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	for ; in.PeekKind() != ']'; o.rows++ {
		row, err := in.ReadValue()
		if err != nil {
			return err
		}
		if err := out.row(row); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

// readInto decodes the next value into target, or skips it if target is nil.
func readInto(in *jsontext.Decoder, target any) error {
	raw, err := in.ReadValue()
	if err != nil || target == nil {
		return err
	}
	return json.Unmarshal(raw, target)
}
