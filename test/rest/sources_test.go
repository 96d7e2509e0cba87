package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// eventually waits until a query has the given answer.
func (c *client) eventually(sql, want string) {
	c.t.Helper()
	for until := time.Now().Add(2 * time.Minute); time.Now().Before(until); time.Sleep(10 * time.Millisecond) {
		if a, err := c.ask(sql); err == nil {
			if got, _ := json.Marshal(a.Results); c.canonical(got) == c.canonical([]byte(want)) {
				return
			}
		}
	}
	c.t.Log(c.query(`SELECT * FROM _system.sources`).Results)
	c.expect(sql, want)
}

// gives runs a statement once, and checks its answer.
func (c *client) gives(sql, want string) {
	c.t.Helper()
	if got, _ := json.Marshal(c.query(sql).Results); c.canonical(got) != c.canonical([]byte(want)) {
		c.t.Errorf("%s\ngot %s, want %s", sql, got, want)
	}
}

func (c *client) refuses(sql, why string) {
	c.t.Helper()
	if _, err := c.ask(sql); err == nil || !strings.Contains(err.Error(), why) {
		c.t.Errorf("%s\ngot %v, want an error with %q", sql, err, why)
	}
}

// withFiles returns a server with a file root.
func withFiles(t *testing.T) (s *server, root string) {
	s, root = newServer(t), t.TempDir()
	s.stop()
	s.config.Sources.FileRoots = []string{root}
	s.start()
	return s, root
}

// put writes a file that looks as if it had been left alone.
func (c *client) put(root, name, text string) {
	path, then := filepath.Join(root, name), time.Now().Add(-time.Hour)
	c.must(os.MkdirAll(filepath.Dir(path), 0o700))
	c.must(os.WriteFile(path, []byte(text), 0o600))
	c.must(os.Chtimes(path, then, then))
}

func numbered(from, to int) string {
	var text strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&text, `{"n": %d, "pad": "%080d"}`+"\n", n, n)
	}
	return text.String()
}

func (s *server) neverStored(secrets ...string) {
	s.must(filepath.WalkDir(s.config.Data, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // A folder has none.
		for _, secret := range secrets {
			if bytes.Contains(data, []byte(secret)) {
				s.t.Errorf("%s holds %q", path, secret)
			}
		}
		return err
	}))
}

func TestFolderSourceLoadsEachFileOnce(t *testing.T) {
	s, root := withFiles(t)
	s.put(root, "in/b.json", numbered(0, 500)+"{\"n\": oops}\n"+numbered(500, 999))
	s.put(root, "in/_SUCCESS", "x")
	s.put(root, "inside.json", numbered(0, 5))
	s.query(`CREATE SOURCE f FOR docs TYPE folder WITH (path = 'in')`)
	const counts, status = `SELECT COUNT(*) n, COUNT(DISTINCT n) d FROM docs`, `SELECT state, records, refused FROM _system.sources`
	s.eventually(status, `[{"state": "WATCHING", "records": 1000, "refused": 1}]`)
	s.expect(counts, `[{"n": 999, "d": 999}]`)

	s.query(`ALTER SOURCE f FOR docs SUSPEND`)
	s.put(root, "in/a.json", numbered(1000, 1100))
	s.stop()
	s.start()
	s.expect(status, `[{"state": "SUSPENDED", "records": 1000, "refused": 1}]`)
	s.query(`ALTER SOURCE f FOR docs RESUME`)
	s.eventually(status, `[{"state": "WATCHING", "records": 1100, "refused": 1}]`)
	s.expect(counts, `[{"n": 1099, "d": 1099}]`)

	s.expect(`SELECT position, TRIM(record, CHR(10)) record FROM _system.ingest_errors`, `[{"position": "in/b.json:501", "record": "{\"n\": oops}"}]`)
	s.gives(`REPLAY INGEST ERRORS FOR docs`, `[{"replayed": 0, "remaining": 1}]`)
	var bad struct{ ID string }
	s.must(json.Unmarshal(s.query(`SELECT id FROM _system.ingest_errors`).Results[0], &bad))
	s.gives(`REPLAY INGEST ERRORS FOR docs WITH (id = '`+bad.ID+`', record = '{"n": 999}')`, `[{"replayed": 1, "remaining": 0}]`)
	s.expect(counts, `[{"n": 1100, "d": 1100}]`)
	s.expect(`SELECT * FROM _system.ingest_errors`, `[]`)
	s.query(`DROP SOURCE f FOR docs`)
	s.expect(status, `[]`)
}

func TestAppendedFileLoadsOnlyWhatIsNew(t *testing.T) {
	s, root := withFiles(t)
	texts := map[string]string{"a.json": numbered(0, 25000) + `{"n": 250`, "b.csv": "n,zip\n-1,00501\n-2,00502"}
	grow := func(more map[string]string) {
		for name := range texts {
			texts[name] += more[name]
			s.put(root, "in/.new", texts[name])
			s.must(os.Rename(filepath.Join(root, "in/.new"), filepath.Join(root, "in", name)))
		}
	}
	const counts = `SELECT COUNT(*) n, COUNT(DISTINCT n) d FROM docs`
	grow(nil)
	s.query(`CREATE SOURCE f FOR docs TYPE folder WITH (path = 'in')`)
	s.eventually(counts, `[{"n": 25002, "d": 25002}]`)
	s.stop()
	grow(map[string]string{"a.json": "00}\n" + numbered(25001, 40000), "b.csv": "\n-3,10001\n"})
	s.start()
	s.eventually(`SELECT state, records, refused FROM _system.sources`, `[{"state": "WATCHING", "records": 40003, "refused": 0}]`)
	s.expect(counts, `[{"n": 40003, "d": 40003}]`)
	s.expect(`SELECT zip FROM docs WHERE n = -3`, `[{"zip": "10001"}]`)
	s.stop()
	texts["b.csv"] = "n,zip\n-4,a\n-5,b\n-6,c\n-7,d\n-8,e\n-9,f\n-10,g\n" // Longer, but another file. The JSON is only touched.
	grow(nil)
	s.start()
	s.eventually(`SELECT state, records FROM _system.sources`, `[{"state": "WATCHING", "records": 40010}]`)
	s.expect(counts, `[{"n": 40010, "d": 40010}]`)
}

func TestCutRecordsGiveWayToWholeOnes(t *testing.T) {
	t.Parallel()
	s, root := withFiles(t)
	files := map[string][2]string{
		"cell.csv": {"n,v\n1,x\n2,ha", "lf\n3,x"}, "short.csv": {"n,v\n4,x\n5", ",x\n"}, "quote.csv": {"n,v\n6,x\n7,\"a\n8,b\n", "c\"\n"},
		"done.csv": {"n,v\n9,x", "\n10,x\n"}, "a.json": {`{"n": 11, "v": "x"}{"n": 12, "v`, `": "x"}` + "\n"},
	}
	for name, text := range files {
		s.put(root, "in/"+name, text[0])
	}
	s.query(`CREATE SOURCE f FOR docs TYPE folder WITH (path = 'in')`)
	const status = `SELECT state, records, refused FROM _system.sources`
	s.eventually(status, `[{"state": "WATCHING", "records": 10, "refused": 3}]`)
	s.stop()
	for name, text := range files {
		s.put(root, "in/"+name, text[0]+text[1])
	}
	s.start()
	s.eventually(`SELECT COUNT(*) n, SUM(n) s FROM docs WHERE v = 'x'`, `[{"n": 9, "s": 61}]`)
	s.eventually(`SELECT n, v FROM docs WHERE v <> 'x' ORDER BY n`, `[{"n": 2, "v": "half"}, {"n": 7, "v": "a\n8,b\nc"}]`)
	s.eventually(status, `[{"state": "WATCHING", "records": 11, "refused": 0}]`)
	s.expect(`SELECT * FROM _system.ingest_errors`, `[]`)
}

func TestCutRowsAreTakenBackFromKeysAndMerges(t *testing.T) {
	t.Parallel()
	s, root := withFiles(t)
	s.query(`CREATE TABLE keyed (v text, id int PRIMARY KEY)`)
	for _, name := range []string{"sums", "shared"} {
		s.query(`CREATE COLLECTION ` + name + ` WITH (field_mapping_query = 'SELECT k, SUM(n) s, MIN(n) least, COUNT(*) c FROM _input GROUP BY k')`)
	}
	texts := map[string]string{}
	grow := func(more map[string]string) {
		for name, text := range more {
			texts[name] += text
			s.put(root, ".new", texts[name])
			s.must(os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700))
			s.must(os.Rename(filepath.Join(root, ".new"), filepath.Join(root, name)))
		}
	}
	grow(map[string]string{
		"keyed/replaces.csv": "v,id\nprivate,12\nb,12", "keyed/adds.csv": "v,id\nc,4", "docs/a.csv": "v,_id\nd,x",
		"sums/joins.csv": "k,n\na,50\na,1", "sums/founds.csv": "k,n\nb,2", "shared/a.csv": "k,n\na,1",
	})
	for _, name := range []string{"keyed", "docs", "sums", "shared"} {
		s.query(`CREATE SOURCE f FOR ` + name + ` TYPE folder WITH (path = '` + name + `')`)
	}
	const sums, status = `SELECT k, s, least, c FROM sums ORDER BY k`, `SELECT SUM(records) n, SUM(refused) bad FROM _system.sources`
	s.eventually(status, `[{"n": 8, "bad": 0}]`)
	s.expect(sums, `[{"k": "a", "s": 51, "least": 1, "c": 2}, {"k": "b", "s": 2, "least": 2, "c": 1}]`)
	s.query(`INSERT INTO shared SELECT 'a' k, 7 n`)
	s.stop()
	grow(map[string]string{
		"keyed/replaces.csv": "3\n", "keyed/adds.csv": "5", "docs/a.csv": "y\n", "sums/joins.csv": "00\na,3", "sums/founds.csv": "0\n", "shared/a.csv": "0\n",
	})
	s.start()
	s.eventually(`SELECT id, v FROM keyed ORDER BY id`, `[{"id": 12, "v": "private"}, {"id": 45, "v": "c"}, {"id": 123, "v": "b"}]`)
	s.eventually(`SELECT _id FROM docs`, `[{"_id": "xy"}]`)
	s.eventually(sums, `[{"k": "a", "s": 150, "least": 50, "c": 2}, {"k": "b", "s": 20, "least": 20, "c": 1}]`)
	s.eventually(`SELECT position, message LIKE '%could not be taken back, since%' stays FROM _system.ingest_errors ORDER BY 1`,
		`[{"position": "shared/a.csv:2", "stays": true}, {"position": "sums/joins.csv:4", "stays": false}]`)
	s.query(`INSERT INTO sums SELECT 'a' k, 1000 n`)
	grow(map[string]string{"sums/joins.csv": "00\n"})
	s.eventually(sums, `[{"k": "a", "s": 1450, "least": 50, "c": 4}, {"k": "b", "s": 20, "least": 20, "c": 1}]`)
	s.eventually(status, `[{"n": 10, "bad": 1}]`)
}

func TestBusyFilesLoadAsTheyGrow(t *testing.T) {
	t.Parallel()
	s, root := withFiles(t)
	s.put(root, "in/.keep", "")
	s.query(`CREATE SOURCE f FOR docs TYPE folder WITH (path = 'in')`)
	write := func(csv, json string) {
		for name, text := range map[string]string{"a.csv": csv, "b.json": json} {
			f, err := os.OpenFile(filepath.Join(root, "in", name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
			s.must(err)
			_, err = f.WriteString(text)
			s.must(errors.Join(err, f.Close()))
		}
	}
	n := 0
	line := func() { // Both files always end within a record.
		n++
		write(fmt.Sprintf("-02\n%d,2024-01", 2*n), fmt.Sprintf("}\n{\"n\": %d", 2*n+1))
	}
	// arrives writes until all the records that are complete now have loaded.
	arrives := func() {
		want := fmt.Sprintf(`{"n":%d}`, 2*n)
		sql := fmt.Sprintf(`SELECT COUNT(*) n FROM docs WHERE n < %d`, 2*n)
		for until := time.Now().Add(time.Minute); string(s.query(sql).Results[0]) != want; time.Sleep(50 * time.Millisecond) {
			if line(); time.Now().After(until) {
				t.Fatalf("%s gives %s", sql, s.query(sql).Results)
			}
		}
	}
	write("n,day\n0,2024-01", `{"n": 1`)
	for range 6000 {
		line()
	}
	arrives()
	arrives()
	bad := n + 2
	write("-02\nbad\n-1,2024-01", "}\nbad\n{\"n\": -1")
	s.eventually(`SELECT position FROM _system.ingest_errors ORDER BY 1`, fmt.Sprintf(`[{"position": "in/a.csv:%d"}, {"position": "in/b.json:%d"}]`, bad+1, bad))
	s.stop()
	write("-02\n", "}\n")
	s.start()
	s.eventually(`SELECT COUNT(*) n, COUNT(DISTINCT n) d, COUNT_IF(TYPEOF(day) = 'date') dates FROM docs`,
		fmt.Sprintf(`[{"n": %d, "d": %d, "dates": %d}]`, 2*n+4, 2*n+3, n+2))
	s.eventually(`SELECT records, refused FROM _system.sources`, fmt.Sprintf(`[{"records": %d, "refused": 2}]`, 2*n+6))
}

func TestSourceKeepsNotesEncrypted(t *testing.T) {
	s, root := withFiles(t)
	s.put(root, "in/a.csv", "n,mail\n1,private’s\n2,x\n")
	s.query(`CREATE SOURCE f FOR docs TYPE folder WITH (path = 'in') AS SELECT n FROM _input`)
	const status = `SELECT records, ARRAY_JOIN(notes, '|', '') LIKE 'in/a.csv: column "mail"%curly%private%' noted FROM _system.sources`
	s.eventually(status, `[{"records": 2, "noted": true}]`)
	s.query(`ALTER SOURCE f FOR docs SUSPEND`)
	s.stop()
	s.start()
	s.expect(status, `[{"records": 2, "noted": true}]`)
	s.neverStored("private")
}

func TestCopyChoosesFilesAndColumns(t *testing.T) {
	s, root := withFiles(t)
	s.put(root, "in/a.csv", "ID,Name,Day\n1,'x,y',01/02/2024\n2,short\n")
	s.put(root, "in/b.csv", "ID,Name,Day\n3,z,03/02/2024\n")
	s.put(root, "in/it's.csv", "7,w\n")
	s.gives(`COPY a (id, label $2, day, file $source_file_name, size $SOURCE_FILE_SIZE, seen $source_file_timestamp) FROM 'in/'
		WITH HEADER = TRUE QUOTE = SINGLE_QUOTE DATE_FORMAT = 'DD/MM/YYYY' NEWLINE = '\n' ERROR_FILE = 'bad/'
		WHERE $source_file_name LIKE '%/a.csv' AND $source_file_timestamp < CURRENT_TIMESTAMP()`,
		`[{"num_docs_inserted": 1, "num_docs_ignored": 0, "num_docs_refused": 1, "num_files_read": 1}]`)
	s.expect(`SELECT id, label, CAST(day AS string) d, file, size, TYPEOF(seen) t FROM a`,
		`[{"id": 1, "label": "x,y", "d": "2024-02-01", "file": "in/a.csv", "size": 39, "t": "timestamp"}]`)
	s.query(`COPY reasons FROM 'bad/*/error_reasons.csv'`)
	s.expect(`SELECT file_name f, source_line_num n, error_message LIKE '%2 of the 3 cells%' m FROM reasons`, `[{"f": "in/a.csv", "n": 3, "m": true}]`)
	s.query(`COPY mended (id, name) FROM 'bad/*/rejected_rows.csv' TYPE = CSV`)
	s.expect(`SELECT id, name FROM mended`, `[{"id": 2, "name": "short"}]`)

	s.query(`COPY b (id, name $2, again $1, other DEFAULT 5 $9, file $source_file_name) FROM 'in/' TYPE = CSV WHERE $source_file_size < 5`)
	s.expect(`SELECT id, name, again, other, file FROM b`, `[{"id": 7, "name": "w", "again": 7, "other": 5, "file": "in/it's.csv"}]`)
	s.query(`COPY (SELECT id, name FROM b) TO 'b.parquet'`)
	s.query(`COPY c (second $2) FROM 'b.parquet'`)
	s.expect(`SELECT second FROM c`, `[{"second": "w"}]`)
	s.query(`CREATE TABLE t (id int PRIMARY KEY, name text)`)
	s.put(root, "t.csv", "ID,Name\n1,x\n")
	s.query(`COPY t FROM 't.csv'`)
	s.query(`COPY (SELECT 2 AS "Id", 'y' AS "NAME") TO 't.parquet'`)
	s.query(`COPY t FROM 't.parquet'`)
	s.expect(`SELECT * EXCEPT (_id, _event_time) FROM t ORDER BY id`, `[{"id": 1, "name": "x"}, {"id": 2, "name": "y"}]`)
	s.put(root, "j.json", `{"a": 1}`)
	for sql, why := range map[string]string{
		`(x $1) FROM 'j.json'`: "a format with columns", `(x $0) FROM 'j.json'`: "from $1", `FROM 'j.json' WHERE a = 1`: "chooses files",
		`("ID") FROM 'b.parquet' CASE_SENSITIVE_COLUMN_MAPPING = TRUE ALLOW_COLUMN_MISMATCH = FALSE`: "no column ID",
		`FROM 'in/' DATE_FORMAT = 'MM-DD'`: "has no year", `FROM 'in/' NEWLINE = ';'`: "NEWLINE is", `FROM 'in/' ERROR_FILE = '../x'`: "--file-root",
	} {
		s.refuses(`COPY c `+sql, why)
	}
}

func TestCopyReadsDatesInAnyFormat(t *testing.T) {
	s, root := withFiles(t)
	s.put(root, "a.csv", "day,at,n,iso\n20240131,01/May/2024:12:00:00 +0200,20240131,2024-02-03\n20240201,NA,20241301,2024-02-04\n")
	s.query(`COPY a FROM 'a.csv' DATE_FORMAT = 'YYYYMMDD' TIMESTAMP_FORMAT = 'DD/Mon/YYYY:HH24:MI:SS OF'`)
	s.expect(`SELECT CAST(day AS string) d, "at" t, n, TYPEOF(iso) i FROM a ORDER BY day`,
		`[{"d": "2024-01-31", "t": "2024-05-01T10:00:00.000000Z", "n": 20240131, "i": "date"}, {"d": "2024-02-01", "t": null, "n": 20241301, "i": "date"}]`)
	s.put(root, "b.csv", "day,at,word\n2024-03-02,02.03.24 12:30,2024-03-02x\n")
	s.query(`COPY b FROM 'b.csv' DATE_FORMAT = 'YYYY-DD-MM' TIMESTAMP_FORMAT = 'MM.DD.YY HH:MI'`)
	s.expect(`SELECT CAST(day AS string) d, CAST("at" AS string) t, word FROM b`, `[{"d": "2024-02-03", "t": "2024-02-03T12:30:00", "word": "2024-03-02x"}]`)
}

func TestLocationsConfineTheirUsers(t *testing.T) {
	s, root := withFiles(t)
	s.put(root, "in/a.json", `{"n": 1}`)
	s.put(root, "in/b.csv", "n,m\n2,x\n3\n")
	s.query(`CREATE LOCATION here WITH SOURCE = CLOUD_STORAGE URL = 'elsewhere/' DESCRIPTION = 'd' IS_WRITE_ENABLED = FALSE`)
	s.query(`ALTER LOCATION here SET URL TO 'in/'`)
	s.query(`ALTER LOCATION here RENAME TO inbox`)
	s.query(`CREATE OR REPLACE LOCATION outbox WITH URL = 'out/'`)
	s.query(`CREATE LOCATION lake WITH SOURCE = AMAZON_S3 URL = 's3://b/p/'
		CREDENTIALS = (AWS_ACCESS_KEY_ID = 'id' AWS_SECRET_ACCESS_KEY = 'private-key' ENDPOINT = 'http://127.0.0.1:1')`)
	s.query(`CREATE LOCATION IF NOT EXISTS lake WITH URL = 'in/'`)
	s.expect(`SELECT location_name n, source s, url, description d FROM information_schema.locations ORDER BY n`, `[{"n": "inbox", "s": "CLOUD_STORAGE", "url": "in/", "d": "d"},
		{"n": "lake", "s": "AMAZON_S3", "url": "s3://b/p/", "d": ""}, {"n": "outbox", "s": "CLOUD_STORAGE", "url": "out/", "d": ""}]`)
	s.query(`COPY docs FROM inbox (PATTERN '*.json')`)
	s.query(`COPY docs TO outbox WITH TYPE = PARQUET`)
	s.query(`COPY back FROM outbox`)
	s.expect(`SELECT n FROM back`, `[{"n": 1}]`)
	s.query(`COPY docs FROM inbox WITH PATTERN = '*.csv' ERROR_FILE_LOCATION = outbox`)
	s.expect(`SELECT COUNT(*) c, SUM(n) s FROM docs`, `[{"c": 2, "s": 3}]`)
	s.query(`CREATE INTEGRATION plain TYPE gcs`)
	for sql, why := range map[string]string{
		`COPY docs TO inbox`: "is_write_enabled", `COPY docs FROM inbox PATTERN = '../out/*'`: "under a location", `COPY docs FROM here`: "does not exist",
		`COPY docs FROM 's3://other/' INTEGRATION = lake`: "only its own URL", `COPY docs FROM lake CREDENTIALS = (ENDPOINT = 'http://127.0.0.1:2')`: "or else",
		`COPY docs FROM 's3://other/' LOCATION = lake`: "its own URL", `ALTER LOCATION lake SET URL = 'in/'`: "credentials are for s3",
		`CREATE SOURCE FOR docs TYPE s3 WITH (integration_name = lake, bucket = 'other')`: "only its own URL", `DROP LOCATION plain`: "does not exist",
		`CREATE LOCATION x WITH SOURCE = ICEBERG URL = 's3://b'`: "SOURCE", `ALTER LOCATION lake RENAME TO inbox`: "already exists",
	} {
		s.refuses(sql, why)
	}
	s.query(`ALTER LOCATION lake SET CREDENTIALS = ()`)
	s.expect(`SELECT settings.aws_access_key IS NULL gone FROM _system.integrations WHERE name = 'lake'`, `[{"gone": true}]`)
	s.query(`DROP LOCATION inbox`)
	s.query(`ALTER LOCATION IF EXISTS inbox SET URL = 'in/'`)
	for _, name := range []string{"query_history", "audit", "integrations"} {
		if text := fmt.Sprintf("%s", s.query(`SELECT * FROM _system.`+name).Results); strings.Contains(text, "private") {
			t.Errorf("%s shows the secret: %s", name, text)
		}
	}
	s.neverStored("private")
}

func TestFilesStayUnderTheRoot(t *testing.T) {
	s, root := withFiles(t)
	outside := t.TempDir()
	s.put(outside, "x.json", `{"a": 1}`)
	s.must(os.Symlink(outside, filepath.Join(root, "link")))
	s.must(os.Symlink(filepath.Join(outside, "x.json"), filepath.Join(root, "x.json")))
	s.refuses(`COPY docs FROM '`+outside+`/x.json'`, "--file-root")
	s.refuses(`COPY docs FROM '../x.json'`, "--file-root")
	s.refuses(`COPY docs FROM 'link/x.json'`, "escapes")
	s.refuses(`COPY docs FROM '*.json'`, "no file")
	s.refuses(`COPY (SELECT 1 a) TO 'link/y.json'`, "link")
	s.stop()
	s.config.Sources.FileRoots = []string{filepath.Dir(s.config.Data)}
	s.start()
	s.refuses(`COPY docs FROM '`+s.config.Data+`/secret.key'`, "database's own folder")
}

func TestCopy(t *testing.T) {
	s, root := withFiles(t)
	s.write(`{"_id": "1", "k": "a/b", "n": 1}`, `{"_id": "2", "k": "c", "n": 2}`, `{"_id": "3", "k": "c", "n": 3}`)
	const rows = `[{"k": "a/b", "n": 1}, {"k": "c", "n": 2}, {"k": "c", "n": 3}]`
	for i, file := range []string{"o.json", "o.csv.gz", "o.parquet", "folder/"} {
		s.gives(`COPY (SELECT k, n FROM docs) TO '`+file+`'`, `[{"num_docs_inserted": 3, "num_files_written": 1}]`)
		s.query(fmt.Sprintf(`COPY INTO c%d FROM '%s'`, i, file))
		s.expect(fmt.Sprintf(`SELECT k, n FROM c%d ORDER BY n`, i), rows)
	}
	s.refuses(`COPY docs TO 'o.json'`, "OVERWRITE")
	s.refuses(`COPY (SELECT 1 / (n - 3) x FROM docs) TO 'failed.json'`, "zero")
	s.refuses(`COPY x FROM 'failed.json'`, "no file")
	s.gives(`INSERT INTO 'file://`+root+`/parts' FORMAT = (TYPE='CSV', INCLUDE_QUERY_ID=false) SELECT k, n FROM docs PARTITION BY k`,
		`[{"num_docs_inserted": 3, "num_files_written": 2}]`)
	s.query(`COPY p (total n, other DEFAULT 7) FROM 'parts/k=c/' WITH PATTERN = '*.csv' TYPE = CSV HEADER = TRUE`)
	s.expect(`SELECT total, other, k FROM p ORDER BY 1`, `[{"total": 2, "other": 7}, {"total": 3, "other": 7}]`)
	s.put(root, "plain.csv", "1;x\n2;y\nz;z\n")
	s.query(`CREATE TABLE t (id int, name text)`)
	s.gives(`COPY t FROM 'plain.csv' WITH (FORMAT csv, DELIMITER ';')`,
		`[{"num_docs_inserted": 2, "num_docs_ignored": 0, "num_docs_refused": 1, "num_files_read": 1}]`)
	s.refuses(`COPY t FROM 'plain.csv' WITH (FORMAT csv, DELIMITER ';', MAX_ERRORS_PER_FILE 0)`, "more than 0")
}

func TestTransformationIsOnEveryDoor(t *testing.T) {
	s, root := withFiles(t)
	s.query(`ALTER COLLECTION docs SET field_mapping_query =
		'SELECT * EXCEPT (mail, ssn), LENGTH(mail) AS hidden, 100 / d AS q, a + b AS sum, k AS _id FROM _input WHERE k <> ''no'''`)
	doc := func(k string, d int) string {
		return fmt.Sprintf(`{"k": %q, "mail": "private-mail", "ssn": "private-ssn", "d": %d, "a": 1, "b": 2}`, k, d)
	}
	var reply struct {
		Data []struct {
			ID      string `json:"_id"`
			Ignored bool
			Error   *struct{ Message string }
		}
	}
	s.must(s.call(http.MethodPost, collectionPath+"/docs", strings.NewReader(`{"data": [`+doc("no", 1)+","+doc("bad", 0)+","+doc("write", 1)+`]}`), &reply))
	if d := reply.Data; len(d) != 3 || !d[0].Ignored || d[1].Error == nil || d[2].ID != "write" {
		t.Errorf("the statuses are %+v", d)
	}
	s.load(1, strings.NewReader(doc("no", 0)+"\n"+doc("load", 2)))
	s.gives(`INSERT INTO docs SELECT 'insert' k, 'private-mail' mail, 4 d, 1 a, 2 b RETURNING _id, mail`, `[{"_id": "insert"}]`)
	s.put(root, "c.json", doc("copy", 5)+"\n"+doc("bad", 0))
	s.query(`COPY docs FROM 'c.json'`)
	s.put(root, "s/s.json", doc("SOURCE", 10))
	s.query(`CREATE SOURCE FOR docs TYPE folder WITH (path = 's') AS SELECT *, LOWER(k) AS k FROM _input`)
	s.write(`{"_op": "UPSERT", "_id": "load", "a": 10, "mail": "private-mail-2"}`)
	s.must(s.call(http.MethodPatch, collectionPath+"/docs", strings.NewReader(`{"data": [{"_id": "write", "patch": [
		{"op": "ADD", "path": "/ssn", "value": "private-ssn"}, {"op": "REPLACE", "path": "/mail", "value": "private"},
		{"op": "INCREMENT", "path": "/b", "value": 5}]}]}`), new(any)))
	s.eventually(`SELECT _id, hidden, q, sum, mail, ssn FROM docs ORDER BY q DESC`, `[
		{"_id": "write", "hidden": 7, "q": 100, "sum": 8}, {"_id": "load", "hidden": 14, "q": 50, "sum": 12},
		{"_id": "insert", "hidden": 12, "q": 25, "sum": 3}, {"_id": "copy", "hidden": 12, "q": 20, "sum": 3},
		{"_id": "source", "hidden": 12, "q": 10, "sum": 3}]`)
	s.neverStored("private")

	s.query(`ALTER COLLECTION docs SET field_mapping_query = 'SELECT _input.k AS _id, u.e FROM _input, UNNEST([1] AS e) u'`)
	s.gives(`REPLAY INGEST ERRORS FOR docs`, `[{"replayed": 1, "remaining": 0}]`)
	s.expect(`SELECT e FROM docs WHERE _id = 'bad'`, `[{"e": 1}]`)
	s.refuses(`ALTER COLLECTION docs SET field_mapping_query = 'SELECT * FROM docs'`, "only _input")
	s.refuses(`ALTER COLLECTION docs SET field_mapping_query = 'SELECT * FROM _input LIMIT 1'`, "each record alone")
}

func TestCredentialsAreNeverShown(t *testing.T) {
	s := newServer(t)
	s.query(`CREATE INTEGRATION i TYPE s3 WITH (aws_access_key_id = 'id', aws_secret_access_key = 'private-key', endpoint = 'http://127.0.0.1:1')`)
	s.refuses(`CREATE INTEGRATION j TYPE s3 WITH (aws_secret_access_key = 'private-key', nope = 1)`, `nope`)
	s.refuses(`COPY docs TO 's3://b/x' INTEGRATION = i`, "is_write_enabled")
	s.refuses(`COPY docs FROM 's3://b/x' CREDENTIALS = (AWS_ROLE_ARN = 'r' ENDPOINT = 'http://127.0.0.1:1')`, "--ambient-credentials")
	s.expect(`SELECT settings.aws_access_key k FROM _system.integrations`, `[{"k": {"aws_access_key_id": "id", "aws_secret_access_key": "********"}}]`)
	for _, name := range []string{"query_history", "audit", "integrations"} {
		if text := fmt.Sprintf("%s", s.query(`SELECT * FROM _system.`+name).Results); strings.Contains(text, "private") {
			t.Errorf("%s shows the secret: %s", name, text)
		}
	}
	s.neverStored("private")
}

func TestUnindexedFieldsAnswerAlike(t *testing.T) {
	s := newServer(t)
	s.query(`ALTER COLLECTION docs SET unindexed = ['a', 'o']`)
	s.generate(3000, func(i int) string {
		return fmt.Sprintf(`{"a": %d, "o": {"t": "x%d", "c": "y%d"}}`, i*7919%3001, i*7919%3001, i%5)
	})
	s.inEveryState(func() {
		s.expect(`SELECT COUNT(*) n FROM docs WHERE a = 0 OR a = 1917`, `[{"n": 2}]`)
		s.expect(`SELECT a FROM docs t WHERE t.o.t = 'x1917' AND t.o.c = 'y1'`, `[{"a": 1917}]`)
		s.expect(`SELECT a FROM docs ORDER BY a LIMIT 2`, `[{"a": 0}, {"a": 1}]`)
	})
}
