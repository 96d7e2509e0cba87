package db

import (
	"bufio"
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/value"
)

// errorFiles is where ERROR_FILE sends the records that COPY refuses. A nil one sends them nowhere.
type errorFiles struct {
	*transfer
	reasons format.Writer
	files   map[string]*bufio.Writer
	ends    []func() error // In the order of opening.
}

// errorFiles takes the options of ERROR_FILE and connects. Without any of its own, it uses the credentials of the input.
func (t *transfer) errorFiles() (*errorFiles, error) {
	out := &transfer{run: t.run, url: t.take("error_file"), options: map[string]string{}}
	for name := range t.options {
		if own, ok := strings.CutPrefix(name, "error_file_"); ok {
			out.options[cmp.Or(optionNames[own], own)] = t.take(name)
		}
	}
	if err := out.enterLocation(); err != nil {
		return nil, err
	} else if out.url == "" && len(out.options) == 0 {
		return nil, nil
	} else if out.url == "" {
		return nil, fault.New(fault.Invalid, "ERROR_FILE must be the URL of a folder")
	} else if err := t.session.allow(auth.ExportData, ""); err != nil {
		return nil, err
	}
	scheme, _, remote := strings.Cut(out.url, "://")
	inherits := len(out.options) == 0 && out.via == nil && remote && strings.HasPrefix(t.url, scheme+"://")
	for name, text := range t.options {
		if inherits && (isCredential(name) || name == "integration" || name == "region") {
			out.options[name] = text
		}
	}
	if err := out.connect("", true); err != nil {
		return nil, err
	}
	e := &errorFiles{transfer: out, files: map[string]*bufio.Writer{}, ends: []func() error{out.store.Close}}
	for name := range out.options {
		return nil, errors.Join(fault.New(fault.Invalid, "%.40q is not a setting of ERROR_FILE", name), e.close())
	}
	return e, nil
}

func (e *errorFiles) file(name string) (*bufio.Writer, error) {
	if e.files[name] == nil {
		key := path.Join(e.place.Prefix, e.query.ID.String(), name)
		out, finish, err := e.store.Create(&e.ctx, key, false)
		if err != nil {
			return nil, e.explain(err)
		}
		w := bufio.NewWriter(out)
		e.files[name], e.ends = w, append(e.ends, func() error {
			err := w.Flush()
			err = cmp.Or(err, finish(err == nil))
			e.session.audit(&err, "export", "refused records to "+e.url)
			return err
		})
		e.notice("refused records are described in " + key)
	}
	return e.files[name], nil
}

func (e *errorFiles) write(file string, bad []format.Refusal, replay format.Options) error {
	if e == nil {
		return nil
	}
	if e.reasons == nil {
		w, err := e.file("error_reasons.csv")
		if err != nil {
			return err
		}
		opts := format.WriteOptions{Format: "csv", Columns: []string{"file_name", "source_line_num", "error_message"}, Spreadsheet: true}
		if e.reasons, err = format.NewWriter(w, opts); err != nil {
			return err
		}
		e.ends = append(e.ends, e.reasons.Close)
	}
	rows, err := e.file("rejected_rows." + replay.Format)
	for i := 0; i < len(bad) && err == nil; i++ {
		_, err = rows.WriteString(strings.TrimRight(bad[i].Text, "\r\n") + "\n")
		err = cmp.Or(err, e.reasons.Write(value.NewObject([]value.Member{
			{Key: "file_name", Value: value.NewString(file)}, {Key: "source_line_num", Value: value.NewInt(bad[i].Line)},
			{Key: "error_message", Value: value.NewString(bad[i].Err.Error())},
		})))
	}
	return e.explain(err)
}

// close finishes the files. Calling it again does nothing.
func (e *errorFiles) close() (err error) {
	if e == nil {
		return nil
	}
	for ; len(e.ends) > 0; e.ends = e.ends[:len(e.ends)-1] {
		err = cmp.Or(err, e.ends[len(e.ends)-1]())
	}
	return e.explain(err)
}
