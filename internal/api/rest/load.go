package rest

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

func init() {
	const collection = "ws/{ws}/collections/{collection}"
	query := append([]string{"name", "run", "part"}, record.OptionNames...)
	register(
		route{pattern: "POST " + collection + "/load", handle: load, summary: "Load a file of any format", query: query, body: []map[string]any{}, reply: LoadReply{}},
		route{pattern: "POST " + collection + "/uploads", handle: load, summary: "Load a file, which may be in a multipart form", query: query, body: []map[string]any{}, reply: LoadReply{}},
		route{pattern: "DELETE " + collection + "/load", handle: endRun, summary: "Forget how far a run of loads has got", query: []string{"run"}, reply: data[struct{}]{}},
	)
}

// LoadReply is the body of the reply to a load.
type LoadReply struct {
	Data struct {
		Loaded  int64         `json:"loaded"`
		Ignored int64         `json:"ignored,omitzero"`
		Refused int64         `json:"refused"`
		Errors  []RecordError `json:"errors"` // The first refusals.
		Notes   []string      `json:"notes,omitempty"`

		// Of a file in a form.
		FileName   string `json:"file_name,omitzero"`
		FileSize   int64  `json:"file_size,omitzero"`
		UploadTime string `json:"file_upload_time,omitzero"`
	} `json:"data"`
	LastOffset uint64 `json:"last_offset,string"`
}

// RecordError says why a load refused a record.
type RecordError struct {
	Line    int64  `json:"line"`
	Message string `json:"message"`
}

// upload returns the file in a request, with the options in its query.
func (c call) upload() (u db.Upload, err error) {
	u.Key = header(c.r, idempotencyKey)
	for name, values := range c.r.URL.Query() {
		switch text := values[0]; name {
		case "name":
			u.Name = text
		case "run":
			u.Run = text
		case "part":
			u.Part = text
		default:
			if err := u.Options.Set(name, text); err != nil {
				return u, err
			}
		}
	}
	u.Body, err = c.decoded(c.r.Body)
	return u, err
}

func load(c call) error {
	u, err := c.upload()
	if err != nil {
		return err
	}
	var reply LoadReply
	if kind, params, _ := mime.ParseMediaType(header(c.r, "Content-Type")); kind == "multipart/form-data" {
		f := &form{parts: multipart.NewReader(u.Body, params["boundary"]), options: u.Options}
		if err := f.nextFile(); err != nil {
			return err
		} else if f.file == nil {
			return fault.New(fault.Invalid, `the form has no part named "file"`)
		}
		u.Name, u.Body, u.Late = f.file.FileName(), blameClient{f.file}, f.finish
		u.Body = io.TeeReader(u.Body, byteCount{&reply.Data.FileSize})
		reply.Data.FileName, reply.Data.UploadTime = u.Name, time.Now().UTC().Format(time.RFC3339)
	}
	report, err := c.session.Upload(c.r.Context(), c.collection(), u)
	if err != nil {
		return err
	}
	reply.LastOffset, reply.Data.Notes = report.Offset, report.Notes
	reply.Data.Loaded, reply.Data.Ignored, reply.Data.Refused = report.Loaded, report.Ignored, report.Refused
	reply.Data.Errors = make([]RecordError, len(report.Errors))
	for i, e := range report.Errors {
		reply.Data.Errors[i] = RecordError{Line: e.Line, Message: e.Message}
	}
	return c.reply(reply)
}

type byteCount struct{ n *int64 }

func (b byteCount) Write(p []byte) (int, error) {
	*b.n += int64(len(p))
	return len(p), nil
}

// form is Rockset's upload: a part named file and, before or after it, one named params.
type form struct {
	parts   *multipart.Reader
	file    *multipart.Part
	options format.Options
}

// nextFile reads up to the next file, which is nil at the end of the form.
func (f *form) nextFile() error {
	for f.file = nil; ; {
		part, err := f.parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a form that is cut short.
			return nil
		} else if err != nil {
			return readError(err)
		}
		switch part.FormName() {
		case "file":
			f.file = part
			return nil
		case "params":
			text, err := io.ReadAll(io.LimitReader(blameClient{part}, maxBody))
			options, parseErr := source.ParseFormat(text)
			if err := errors.Join(err, parseErr); err != nil {
				return err
			} else if len(options.Query()) > 0 {
				f.options = options
			}
		}
	}
}

func (f *form) finish() (format.Options, error) {
	err := f.nextFile()
	if f.file != nil {
		err = fault.New(fault.Invalid, "a form may hold one file")
	}
	return f.options, err
}

func endRun(c call) error {
	return c.replyData(struct{}{}, c.session.EndRun(c.r.Context(), c.collection(), c.r.URL.Query().Get("run")))
}
