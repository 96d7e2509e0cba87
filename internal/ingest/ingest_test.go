package ingest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

const publicData = "../../../shared/data"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openShard(t testing.TB) *shard.Shard {
	log := must(wal.Open(t.TempDir()))
	s := must(shard.Open(t.Context(), shard.Options{Log: log, Bucket: must(bucket.OpenFolder(t.TempDir())), Prefix: "s", Manual: true}))
	t.Cleanup(func() {
		if err := errors.Join(s.Close(), log.Close()); err != nil {
			t.Error(err)
		}
	})
	return s
}

// stored returns the live documents, oldest first.
func stored(s *shard.Shard) (docs []value.Value) {
	snapshot := s.Snapshot()
	defer snapshot.Release()
	for _, p := range snapshot.Parts {
		for row := range uint32(p.Table.Rows()) {
			if !p.Dead.Has(row) {
				docs = append(docs, p.Table.Document(row).Clone())
			}
		}
	}
	return docs
}

func zipped(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(text))
	must(0, w.Close())
	return out.Bytes()
}

func TestWriteAppliesDocumentRules(t *testing.T) {
	cases := []struct{ doc, id, stored, problem string }{
		{doc: `{"_id":"a","_event_time":1,"_meta":{"x":1},"_op":"repsert","n":{"_id":[],"_op":2}}`, id: "a",
			stored: `{"_event_time":"1970-01-01T00:00:00.000001Z","_id":"a","n":{"_id":[],"_op":2}}`},
		{doc: `{"_id":true}`, problem: "_id must be a string"},
		{doc: `{"_id":18446744073709551615,"_event_time":"2020-01-01T02:00:00+02:00"}`, id: "18446744073709551615",
			stored: `{"_event_time":"2020-01-01T00:00:00.000000Z","_id":"18446744073709551615"}`},
		{doc: `7`, problem: "must be an object"},
		{doc: `{"_id":"b","_op":"ERASE"}`, id: "b", problem: "must be INSERT"},
		{doc: `{"_id":"c","_event_time":"yesterday"}`, id: "c", problem: "_event_time"},
		{doc: `{"n":1e999,"_id":"d"}`, id: "d", problem: "range of a float"},
		{doc: `{"_id":"e","s":"\ud800"}`, id: "e", problem: "surrogate"},
		{doc: `{"n":1,"_id":1.5,"n":2,"_event_time":{"__rockset_type":"timestamp","value":0}}`, id: "1.5",
			stored: `{"_event_time":"1970-01-01T00:00:00.000000Z","_id":"1.5","n":2}`},
		{doc: `{"n":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `}`, problem: "nested"},
	}
	var docs, want, got []string
	for _, c := range cases {
		if docs = append(docs, c.doc); c.stored != "" {
			want = append(want, c.stored)
		}
	}
	s := openShard(t)
	statuses, offset, err := write(t.Context(), s, []byte("["+strings.Join(docs, ",\n")+"]"))
	if err != nil || offset == 0 || len(statuses) != len(cases) {
		t.Fatalf("%d statuses, offset %d, %v", len(statuses), offset, err)
	}
	for i, c := range cases {
		if st := statuses[i]; st.ID != c.id || (st.Err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(st.Err), c.problem) {
			t.Errorf("%.80s: id %q, %v", c.doc, st.ID, st.Err)
		}
	}
	for _, doc := range stored(s) {
		got = append(got, doc.String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("stored %s, want %s", got, want)
	}
}

// A large array is cut where its elements seem to start, which objects within them may resemble.
func TestWriteSurvivesAWrongGuess(t *testing.T) {
	const n = 3000
	for doc, valid := range map[string]bool{
		`{"a":"%s"}`: true, `{"a":[{"a":"%s"},{"a":1},{"a":2}]}`: true, `{"a":"%s"}{"a":1}`: false, `{"a":"%s"}],[{"a":1}`: false, `{"a":"%s"},`: false,
	} {
		s := openShard(t)
		doc = fmt.Sprintf(doc, strings.Repeat("x", 200))
		statuses, _, err := write(t.Context(), s, []byte("["+strings.Repeat(doc+",", n-1)+doc+"]"))
		if got := stored(s); valid && (err != nil || len(statuses) != n || len(got) != n || !strings.Contains(got[n-1].String(), doc[1:len(doc)-1])) ||
			!valid && (fault.KindOf(err) != fault.Invalid || len(got) > 0) {
			t.Errorf("%.20s: %d statuses, %d stored, %v", doc, len(statuses), len(got), err)
		}
	}
}

func TestWriteSuppliesIDAndTime(t *testing.T) {
	s, before := openShard(t), time.Now().UnixMicro()
	statuses, _, err := write(t.Context(), s, []byte(`[{},{"_id":null,"_event_time":null},{}]`))
	docs := stored(s)
	if err != nil || len(docs) != 3 {
		t.Fatalf("%d documents, %v", len(docs), err)
	}
	for i, doc := range docs {
		id, when := doc.Field("_id").Text(), doc.Field("_event_time")
		if parsed := uuid.MustParse(id); parsed.Version() != 7 || parsed.Variant() != uuid.RFC4122 ||
			id != statuses[i].ID || i > 0 && id <= statuses[i-1].ID || when.Kind() != value.Timestamp || when.Word() < before {
			t.Errorf("document %d is %s", i, doc)
		}
	}
}

func TestMalformedWriteStoresNothing(t *testing.T) {
	s, many := openShard(t), "["+strings.Repeat(`{"n":1},`, writeChunkSize/2)
	for _, body := range []string{``, `{}`, `[{}`, `[{},]`, `[{}{}]`, `[{}][]`, `[{},{"a":tru}]`, `[{},1 2]`, many + `{"a"}]`} {
		if _, _, err := write(t.Context(), s, []byte(body)); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%.40s: %v", body, err)
		}
	}
	if statuses, _, err := write(t.Context(), s, []byte(` [ ] `)); err != nil || len(statuses) != 0 || len(stored(s)) != 0 {
		t.Errorf("an empty array: %v, %v; %d stored", statuses, err, len(stored(s)))
	}
}

// TestOrderAcrossChunks rewrites the same ids through many chunks, with a bad record at each hundredth place.
func TestOrderAcrossChunks(t *testing.T) {
	const count, ids = 60_000, 99
	records := make([]string, count)
	for i := range records {
		if records[i] = fmt.Sprintf(`{"_id":%d,"n":%d,"pad":"%0100d"}`, i%ids, i, 0); i%100 == 0 {
			records[i] = `{"_id":[]}`
		}
	}
	written, loaded := openShard(t), openShard(t)
	statuses, _, err := write(t.Context(), written, []byte("["+strings.Join(records, ",")+"]"))
	if err != nil || len(statuses) != count {
		t.Fatalf("%d statuses, %v", len(statuses), err)
	}
	for i, st := range statuses {
		if (st.Err != nil) != (i%100 == 0) || st.Err == nil && st.ID != fmt.Sprint(i%ids) {
			t.Fatalf("status %d is %v", i, st)
		}
	}
	report := must(load(t.Context(), loaded, strings.NewReader(strings.Join(records, "\n"))))
	if report.Refused != count/100 || report.Loaded != count-count/100 || len(report.Errors) != MaxErrors || report.Offset == 0 {
		t.Fatalf("%d loaded, %d refused, %d errors", report.Loaded, report.Refused, len(report.Errors))
	}
	for i, e := range report.Errors {
		if e.Line != int64(100*i+1) {
			t.Fatalf("error %d is %v", i, e)
		}
	}
	for _, docs := range [][]value.Value{stored(written), stored(loaded)} {
		if len(docs) != ids || docs[0].Field("n").Word() != count-ids {
			t.Errorf("%d documents, starting with %s", len(docs), docs[0])
		}
	}
}

func TestLoadEncodings(t *testing.T) {
	plain := []byte("{\"s\":\"é😀\"}\r\n\r\nbad\r\n")
	little := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(plain))
	for name, input := range map[string][]byte{
		"plain":        plain,
		"UTF-8 mark":   append([]byte("\ufeff"), plain...),
		"UTF-16BE":     must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(plain)),
		"UTF-16LE":     little,
		"zipped":       zipped(little),
		"gzip members": append(zipped(plain[:5]), zipped(plain[5:])...),
	} {
		s := openShard(t)
		report, err := load(t.Context(), s, bytes.NewReader(input))
		if docs := stored(s); err != nil || len(docs) != 1 || docs[0].Field("s").Text() != "é😀" ||
			len(report.Errors) != 1 || report.Errors[0].Line != 3 {
			t.Errorf("%s: %v, %+v, %v", name, docs, report, err)
		}
	}
}

func TestLoadOfBrokenInputFails(t *testing.T) {
	s, whole := openShard(t), zipped([]byte("{}\n{}\n"))
	readers := []io.Reader{io.MultiReader(strings.NewReader("{}\n{}\n"), iotest.ErrReader(io.ErrUnexpectedEOF))}
	for end := 2; end < len(whole); end++ {
		readers = append(readers, bytes.NewReader(whole[:end]))
	}
	for i, r := range readers {
		if _, err := load(t.Context(), s, r); fault.KindOf(err) != fault.Invalid {
			t.Errorf("input %d: %v", i, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := load(ctx, s, bytes.NewReader(whole)); fault.KindOf(err) != fault.Cancelled {
		t.Errorf("a cancelled load: %v", err)
	}
	if report, err := load(t.Context(), s, strings.NewReader("")); err != nil || report.Loaded != 0 || len(stored(s)) != 0 {
		t.Errorf("an empty load: %v; %d stored", err, len(stored(s)))
	}
}

func publicFiles(t *testing.T, pattern string) []string {
	files := must(filepath.Glob(filepath.Join(publicData, pattern)))
	if len(files) == 0 {
		t.Skip("the public test data is absent")
	}
	return files
}

// checkLoad loads input and compares what is stored with the texts of its documents.
func checkLoad(t *testing.T, input []byte, texts [][]byte) {
	s := openShard(t)
	report := must(load(t.Context(), s, bytes.NewReader(input)))
	docs := stored(s)
	if report.Refused != 0 || len(docs) != len(texts) {
		t.Fatalf("%d of %d documents stored; %v", len(docs), len(texts), report.Errors)
	}
	for i, doc := range docs {
		got := slices.DeleteFunc(doc.Members(), func(m value.Member) bool { return m.Key == "_id" || m.Key == "_event_time" })
		if want := must(value.ParseJSON(texts[i])); value.CompareStrict(value.NewObject(got), want) != 0 {
			t.Fatalf("document %d is %.300s, want %.300s", i, value.NewObject(got), want)
		}
	}
}

func TestPublicDocumentsReadBackEqual(t *testing.T) {
	for _, file := range publicFiles(t, "json/*.gz") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			input := must(os.ReadFile(file))
			in := jsontext.NewDecoder(must(gzip.NewReader(bytes.NewReader(input))))
			if in.PeekKind() == '[' {
				must(in.ReadToken())
			}
			var texts [][]byte
			for in.PeekKind() == '{' {
				texts = append(texts, must(in.ReadValue()).Clone())
			}
			checkLoad(t, input, texts)
		})
	}
}

func TestJSONTestSuite(t *testing.T) {
	archive := must(os.ReadFile(publicFiles(t, "jsontestsuite/y_cases.tar.gz")[0]))
	files := tar.NewReader(must(gzip.NewReader(bytes.NewReader(archive))))
	var texts [][]byte
	for _, err := files.Next(); !errors.Is(err, io.EOF); _, err = files.Next() {
		texts = append(texts, fmt.Appendf(nil, `{"v":%s}`, must(io.ReadAll(must(files, err)))))
	}
	checkLoad(t, bytes.Join(texts, []byte("\n")), texts)
}

func write(ctx context.Context, s *shard.Shard, array []byte) ([]Status, uint64, error) {
	w, err := Target{Shard: shard.CollectionOf(s)}.Write(ctx, array, WriteOptions{})
	return w.Documents, w.Offset, err
}

func load(ctx context.Context, s *shard.Shard, r io.Reader) (Report, error) {
	return Target{Shard: shard.CollectionOf(s)}.Load(ctx, r, LoadOptions{})
}
