package db

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/files"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// longestCopy is how long a COPY or an export may run, unless its caller set a timeout.
const longestCopy = 24 * time.Hour

func init() { handle((*run).copyFiles) }

// A transfer is a COPY or an export.
type transfer struct {
	*run
	*syntax.Copy
	options map[string]string // Those not yet taken.
	url     string
	via     *catalog.Integration // The location, if one is named.
	place   *files.Place
	store   files.Store
	scrub   func(string) string

	// Of a load:
	headless bool // Cells fill the listed fields in order.
	matching matching
	errors   *errorFiles
}

// optionNames gives Basalt's names for the options of PostgreSQL, Firebolt and Rockset.
var optionNames = map[string]string{
	"type": "format", "delimiter": "separator", "null_string": "null", "integration_name": "integration", "aws_role": "aws_role_arn",
	"aws_role_external_id": "aws_external_id", "overwrite_existing_files": "overwrite", "partition_by": "partition", "max_errors_per_file": "max_errors",
}

// allowForCopy must come before anything waits on r.ctx.
func (r *run) allowForCopy() {
	if r.query.Timeout == MaxTimeout {
		r.query.Timeout, r.ctx.deadline = longestCopy, r.started.Add(longestCopy)
	}
}

func (r *run) copyFiles(s *syntax.Copy) error {
	r.allowForCopy()
	t := &transfer{run: r, Copy: s, options: map[string]string{}}
	where := syntax.Setting{Name: syntax.Name{Text: "\x00"}, Value: s.URL}
	if name, ok := s.URL.(*syntax.Ident); ok && !strings.ContainsAny(name.Text, "./") {
		where.Name.Text = "location"
	}
	with, err := r.settings(append(slices.Clip(s.Options), where))
	if err != nil {
		return err
	}
	for _, given := range with {
		if given.Key == "csv" {
			given = Setting{Key: "format", Value: value.NewString("csv")}
		}
		t.options[cmp.Or(optionNames[given.Key], given.Key)] = string(value.AppendText(nil, given.Value))
	}
	if name := strings.ToLower(t.take("format")); name != "" && name != "auto" {
		t.options["format"] = strings.NewReplacer("ndjson", "json", "jsonl", "json").Replace(name)
	}
	t.url = t.take("\x00")
	t.take(syntax.NoCredentials)
	if err := t.enterLocation(); err != nil {
		return err
	} else if s.Query != nil {
		return t.export()
	}
	return t.load()
}

func (t *transfer) take(name string) string {
	defer delete(t.options, name)
	return t.options[name]
}

func (t *transfer) flag(name string, otherwise bool) (bool, error) {
	switch text := strings.ToLower(t.take(name)); text {
	case "":
		return otherwise, nil
	case "true", "on", "1", "false", "off", "0":
		return text == "true" || text == "on" || text == "1", nil
	}
	return false, fault.New(fault.Invalid, "%s must be TRUE or FALSE", strings.ToUpper(name))
}

var schemes = map[string]string{"s3": "s3", "gs": "gcs", "gcs": "gcs", "azblob": "azure_blob_storage", "az": "azure_blob_storage", "file": "folder"}

func isCredential(option string) bool {
	return nested[option] != "" || option == "endpoint" || option == "connection_string"
}

// splitURL returns the kind of source that reaches a URL, and what follows its scheme.
func splitURL(url string) (kind, rest string, err error) {
	scheme, rest, remote := strings.Cut(url, "://")
	if !remote {
		scheme, rest = "file", url
	}
	if kind = schemes[strings.ToLower(scheme)]; kind == "" {
		err = fault.New(fault.Invalid, "files are at s3://, gs:// or azblob:// URLs, or at paths under --file-root; not %.20s://", scheme)
	}
	return kind, rest, err
}

// connect opens the store of the URL.
func (t *transfer) connect(pattern string, writes bool) error {
	kind, rest, err := splitURL(t.url)
	via := t.via
	if err == nil && via == nil {
		via, err = t.session.useIntegration(&t.ctx, t.take("integration"), kind)
	} else if err == nil && (slices.Contains(strings.Split(pattern, "/"), "..") || pattern != "" && strings.ContainsAny(rest, `*?[{\`)) {
		err = fault.New(fault.Invalid, "PATTERN chooses among the files under a location, whose URL must be a folder")
	}
	if err != nil {
		return err
	} else if writes && via != nil && !via.Writable {
		return fault.New(fault.Forbidden, "integration %s was not made with is_write_enabled", via.Name)
	}
	block, err := t.db.reveal(via)
	if err != nil {
		return err
	}
	var inline []Setting
	for name := range t.options {
		if isCredential(name) {
			inline = append(inline, Setting{Key: name, Value: value.NewString(t.take(name))})
		}
	}
	if inline != nil && via != nil {
		return fault.New(fault.Invalid, "give CREDENTIALS, or else an integration or a location")
	} else if inline != nil {
		block = value.AppendJSON(nil, blockOf(inline))
	}
	driver, err := source.Find(kind)
	if err != nil {
		return err
	}
	opened, scrub, err := driver.Open(t.db.reach, block, t.locate(kind, rest, pattern, writes))
	if err != nil {
		return err
	}
	t.place, t.scrub = opened.(*files.Place), scrub
	t.store, err = t.place.Connect(&t.ctx)
	return t.explain(err)
}

// locate returns the block of a source for what follows a URL's scheme.
func (t *transfer) locate(kind, rest, pattern string, writes bool) []byte {
	if i := strings.IndexAny(rest, "*?[{"); i >= 0 && pattern == "" && !writes {
		cut := strings.LastIndexByte(rest[:i], '/') + 1
		rest, pattern = rest[:cut], rest[cut:]
	}
	bucket, key, _ := strings.Cut(rest, "/")
	fields := map[string]string{"bucket": bucket, "prefix": key, "region": t.take("region")}
	switch {
	case kind == "folder":
		fields = map[string]string{"path": cmp.Or(rest, "."), "pattern": pattern}
	case pattern != "":
		fields["prefix"], fields["pattern"] = "", path.Join(key, pattern)
	}
	if kind == "azure_blob_storage" {
		fields["container"], fields["bucket"] = bucket, ""
	}
	var members []value.Member
	for name, text := range fields {
		if text != "" {
			members = append(members, value.Member{Key: name, Value: value.NewString(text)})
		}
	}
	return value.AppendJSON(nil, value.NewObject(members))
}

func (t *transfer) explain(err error) error {
	if err == nil || t.ctx.Err() != nil {
		return cmp.Or(t.ctx.Err(), err)
	}
	return source.Explain(err, t.scrub)
}

// objects lists the files to load: the one that the URL names, or else those in the folder that it names.
func (t *transfer) objects() (objects []files.Object, err error) {
	skip, err := strconv.ParseUint(cmp.Or(t.take("offset"), "0"), 10, 31)
	limit, err2 := strconv.ParseUint(cmp.Or(t.take("limit"), "1000000"), 10, 31)
	if err != nil || err2 != nil {
		return nil, fault.New(fault.Invalid, "LIMIT and OFFSET count files")
	}
	name := strings.TrimSuffix(t.place.Prefix, "/")
	err = t.place.Each(&t.ctx, t.store, func(o files.Object) error {
		if t.place.Pattern != "" || name == "" || o.Key == name || strings.HasPrefix(o.Key, name+"/") {
			objects = append(objects, o)
		}
		return nil
	})
	if err == nil && len(objects) == 0 {
		err = fault.New(fault.NotFound, "there is no file with anything in it at %.200q", t.url)
	}
	if err = t.explain(err); err == nil && t.Where != nil {
		objects, err = t.choose(objects)
	}
	objects = objects[min(int(skip), len(objects)):]
	return objects[:min(int(limit), len(objects))], err
}

// copied is the result of COPY FROM.
type copied struct {
	Inserted int64 `json:"num_docs_inserted"`
	Ignored  int64 `json:"num_docs_ignored"`
	Refused  int64 `json:"num_docs_refused"`
	Files    int64 `json:"num_files_read"`
}

func (t *transfer) load() error {
	name := t.nameOf(t.Table)
	create, err := t.flag("auto_create", true)
	if err = cmp.Or(err, t.session.allow(auth.WriteData, name.Workspace)); err != nil {
		return err
	}
	if t.errors, err = t.errorFiles(); err != nil {
		return err
	}
	defer t.errors.close() //nolint:errcheck // Unless the load has failed already, it is closed below.
	if err := t.connect(t.take("pattern"), false); err != nil {
		return err
	}
	defer t.store.Close() //nolint:errcheck // Nothing was written.
	objects, err := t.objects()
	if err != nil {
		return err
	}
	allowed := cmp.Or(t.take("max_errors"), "100%")
	mostBad, err := strconv.ParseFloat(strings.TrimSuffix(allowed, "%"), 64)
	if err != nil {
		return fault.New(fault.Invalid, "MAX_ERRORS_PER_FILE is a number, or a percentage such as '5%%'")
	}
	var declared []catalog.Column
	missing := fault.KindOf(t.write(t.Table, func(c *collection) error { declared = c.definition().Columns; return nil })) == fault.NotFound
	opts, err := t.readOptions(declared)
	if err == nil && missing && create {
		_, err = t.session.CreateCollection(&t.ctx, name, "")
	}
	if err != nil && fault.KindOf(err) != fault.Exists {
		return err
	}
	var total copied
	err = t.write(t.Table, func(c *collection) error {
		defer c.admit()()
		for _, o := range objects {
			report, err := t.loadObject(c, o, opts)
			total = copied{total.Inserted + report.Loaded, total.Ignored + report.Ignored, total.Refused + report.Refused, total.Files + 1}
			bad := float64(report.Refused)
			if strings.HasSuffix(allowed, "%") {
				bad *= 100 / float64(max(1, report.Loaded+report.Ignored+report.Refused))
			}
			if err == nil && bad > mostBad+1e-9 {
				err = fault.New(fault.Invalid, "%d records were refused, which is more than %s; line %d: %s", report.Refused, allowed, report.Errors[0].Line, report.Errors[0].Message)
			}
			if err != nil {
				return fmt.Errorf("%s: %w; what was loaded before that stays", o.Key, t.explain(err))
			}
		}
		return nil
	})
	if t.stats.Affected, err = total.Inserted, cmp.Or(err, t.errors.close()); err != nil {
		return err
	}
	defer func() { t.stats.Affected = total.Inserted }()
	return replyWith(t.run, total)
}

func (t *transfer) loadObject(c *collection, o files.Object, opts format.Options) (report ingest.Report, err error) {
	err = t.place.Read(&t.ctx, t.store, o, func(in format.Input) (err error) {
		keep := t.session.rejecter(&t.ctx, c, "copy", o.Key)
		target := t.mapInto(c, o, &in)
		report, err = target.LoadFile(&t.ctx, in, ingest.LoadOptions{Format: opts, Reject: func(bad []format.Refusal, replay format.Options) error {
			return cmp.Or(t.errors.write(o.Key, bad, replay), keep(bad, replay))
		}})
		return err
	})
	t.stats.Written, t.stats.Offset = c.name(), max(t.stats.Offset, report.Offset)
	if len(t.stats.Notices) < ingest.MaxErrors {
		for _, note := range report.Notes {
			t.notice(o.Key + ": " + note)
		}
		if report.Refused > 0 {
			t.notice(fmt.Sprintf("%s: %d records were refused, and are in _system.ingest_errors; line %d: %s", o.Key, report.Refused, report.Errors[0].Line, report.Errors[0].Message))
		}
	}
	return report, err
}
