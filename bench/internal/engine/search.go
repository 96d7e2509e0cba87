package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Version names the release.
func (o *OpenSearch) Version(ctx context.Context) (string, error) {
	body, err := o.Do(ctx, http.MethodGet, "/", nil)
	if err != nil {
		return "", err
	}
	var reply struct{ Version struct{ Number string } }
	err = json.Unmarshal(body, &reply)
	return reply.Version.Number, err
}

// Query takes a line of words, and then the body of a request. The words are the request's path, the path in the reply
// of the row or rows, and the path in a row of each column. A column that starts with @ is a time in milliseconds.
func (o *OpenSearch) Query(ctx context.Context, search string, params suite.Params) ([]answer.Row, time.Duration, error) {
	words, request := parseSearch(search, params)
	body, elapsed, err := o.call(ctx, http.MethodPost, words[0], request)
	if err != nil {
		return nil, 0, err
	}
	var reply any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&reply); err != nil {
		return nil, 0, err
	}
	found := follow(jsonValue(reply), words[1])
	list, ok := found.([]any)
	if !ok {
		list = []any{found}
	}
	rows := make([]answer.Row, len(list))
	for i, item := range list {
		for _, column := range words[2:] {
			path, isTime := strings.CutPrefix(column, "@")
			v := follow(item, path)
			if millis, ok := v.(int64); ok && isTime {
				v = time.UnixMilli(millis)
			}
			rows[i] = append(rows[i], v)
		}
	}
	return rows, elapsed, nil
}

func parseSearch(search string, params suite.Params) (words []string, request []byte) {
	head, body, _ := strings.Cut(search, "\n")
	return strings.Fields(head), []byte(suite.Substitute(body, func(name string) string {
		text, _ := json.Marshal(params[name]) // A string, an int or a time.
		return string(text)
	}))
}

// follow returns what is at a path of keys and positions, or nil.
func follow(v any, path string) any {
	for step := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '.' }) {
		object, _ := v.(map[string]any)
		list, _ := v.([]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			v = list[i]
		} else {
			v = object[step]
		}
	}
	return v
}
