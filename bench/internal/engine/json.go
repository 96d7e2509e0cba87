package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// decodeRows reads a JSON array of flat objects, keeping integers exact.
func decodeRows(data []byte) ([]Row, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var rows []Row
	if err := decoder.Decode(&rows); err != nil {
		return nil, fmt.Errorf("decoding rows %.200q: %w", data, err)
	}
	for _, row := range rows {
		for name, v := range row {
			number, ok := v.(json.Number)
			if !ok {
				continue
			}
			var err error
			if row[name], err = number.Int64(); err == nil {
				continue
			}
			if row[name], err = number.Float64(); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}
