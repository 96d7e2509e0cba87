package rest

import (
	"strings"
	"testing"
)

func TestUploadForm(t *testing.T) {
	f := start(t)
	part := func(name, text string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n" + text + "\r\n"
	}
	file := part(`"file"; filename="a.txt"`, "x:1\ny:2\n")
	params := part("params", `{"csv":{"firstLineAsColumnNames":false,"separator":":","columnNames":["s","n"],"columnTypes":["STRING","INTEGER"]}}`)
	for _, c := range []struct {
		form   string
		status int
		want   string
	}{
		{file + params + "--b--", 200, `"loaded":2,"refused":0,"errors":[],"file_name":"a.txt","file_size":8`},
		{params + file + "--b--", 200, `"loaded":2`},
		{params + "--b--", 400, "no part named"},
		{file + file + "--b--", 400, "one file"},
		{file, 400, "could not be read"},
	} {
		f.want(f.do("POST", docs+"/uploads", strings.NewReader(c.form), "Content-Type", "multipart/form-data; boundary=b"), c.status, c.want)
	}
	f.want(f.do("POST", docs+"/load?colour=red", strings.NewReader("{}")), 400, "not an option")
}
