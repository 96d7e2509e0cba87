package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/answer"
)

// decodeRows reads a JSON array of objects, keeping integers exact. The columns are those given,
// then any others in the order they first appear. An absent member is null.
func decodeRows(data []byte, columns []string) ([]answer.Row, error) {
	var objects []json.RawMessage
	if err := json.Unmarshal(data, &objects); err != nil {
		return nil, fmt.Errorf("decoding rows %.200q: %w", data, err)
	}
	rows := make([]answer.Row, len(objects))
	pad := func(row answer.Row) answer.Row { return append(row, make(answer.Row, len(columns)-len(row))...) }
	for i, object := range objects {
		decoder := json.NewDecoder(bytes.NewReader(object))
		decoder.UseNumber()
		if token, _ := decoder.Token(); token != json.Delim('{') {
			return nil, fmt.Errorf("row %.200q is not an object", object)
		}
		for decoder.More() {
			key, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			var v any
			if err := decoder.Decode(&v); err != nil {
				return nil, err
			}
			at := slices.Index(columns, key.(string))
			if at < 0 {
				at, columns = len(columns), append(columns, key.(string))
			}
			rows[i] = pad(rows[i])
			rows[i][at] = jsonValue(v)
		}
	}
	for i := range rows {
		rows[i] = pad(rows[i])
	}
	return rows, nil
}

// jsonValue converts numbers, and unwraps Basalt's dates and times to their text.
func jsonValue(v any) any {
	switch v := v.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		f, _ := v.Float64() // Infinite when out of range.
		return f
	case []any:
		for i := range v {
			v[i] = jsonValue(v[i])
		}
	case map[string]any:
		if _, wrapped := v["__rockset_type"]; wrapped {
			return jsonValue(v["value"])
		}
		for key := range v {
			v[key] = jsonValue(v[key])
		}
	}
	return v
}
