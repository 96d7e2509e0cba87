package syntax

import "testing"

func TestRedact(t *testing.T) {
	for sql, want := range map[string]string{
		"select 'kept' -- too":                         "select 'kept' -- too",
		"/* x */ CREATE x WITH a='s''s', b = $$s$$ --": "CREATE x WITH a='***', b = '***'",
		"CRATE x E'\\'s' /* s */ 'cut sho":             "CRATE x '***' '***'",
		`CREATE x WITH (a = b, password = 123, aws_secret_access_key = "s", api_key = {'token': s}, secret "s")`: "CREATE x WITH (a = b, password = '***', aws_secret_access_key = '***', api_key = {'***': '***'}, secret '***')",
		"": "",
	} {
		if got := Redact(sql); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", sql, got, want)
		}
	}
}
