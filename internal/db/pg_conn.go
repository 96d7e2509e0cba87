package db

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// The release of PostgreSQL whose catalogs and protocol clients may expect.
const (
	pgVersion       = "15.0"
	pgVersionNumber = "150000"
)

// maxSettingBytes bounds the names and values that one connection may set.
const maxSettingBytes = 64 << 10

// Conn is a session with the state of a PostgreSQL connection: its settings and its transaction. It runs one statement
// at a time, though others may be suspended.
type Conn struct {
	session  *Session
	database string
	process  int64
	tx       transaction
	notices  []string

	mu       sync.Mutex        // set_config may be called from any of a query's goroutines.
	initial  map[string]string // What RESET goes back to.
	values   map[string]string // Those that differ from their defaults. Replaced, never changed.
	reported map[string]string // What the client was last told.
	changed  bool

	workspace, zone string
	engine          string
	offset          func(instant int64) int64
	timeout         time.Duration
}

// pgSetting is a run-time parameter.
type pgSetting struct {
	name, value string
	reported    bool // The client is told of each change.
	// check returns a new value as SHOW spells it. Without one the setting cannot be changed.
	check func(text string) (string, bool)
}

func anyText(text string) (string, bool) { return text, true }

func among(choices ...string) func(string) (string, bool) {
	return func(text string) (string, bool) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		return choices[max(i, 0)], i >= 0
	}
}

func onOrOff(text string) (string, bool) {
	v, ok := value.TryCast(value.NewString(text), value.Bool)
	return map[bool]string{true: "on", false: "off"}[v.Bool()], ok
}

func onlyOn(text string) (string, bool) {
	text, ok := onOrOff(text)
	return text, ok && text == "on"
}

// parseTimeout reads a time as PostgreSQL's settings spell it: 1500, 2s or 5 min.
func parseTimeout(text string) (time.Duration, bool) {
	text = strings.Replace(strings.ReplaceAll(text, " ", ""), "min", "m", 1)
	if _, err := strconv.ParseUint(text, 10, 31); err == nil {
		text += "ms"
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

// sessionZone returns a zone's name as functions take it. A bare number is hours east of Greenwich, but in a POSIX name
// such as GMT-02:00, which JDBC sends, the sign is the other way round.
func sessionZone(text string) string {
	if hours, err := strconv.ParseFloat(text, 64); err == nil && hours > -24 && hours < 24 {
		return time.Time{}.In(time.FixedZone("", int(hours*3600))).Format("-07:00")
	}
	if upper := strings.ToUpper(text); len(text) > 4 && (upper[:3] == "GMT" || upper[:3] == "UTC") && (text[3] == '+' || text[3] == '-') {
		return sessionZone(map[byte]string{'+': "-", '-': "+"}[text[3]] + text[4:])
	}
	if strings.EqualFold(text, "UTC") {
		return ""
	}
	return text
}

var pgSettings = func() map[string]pgSetting {
	isolation := among("read committed", "read uncommitted")
	all := []pgSetting{
		{"application_name", "", true, anyText},
		{"client_encoding", "UTF8", true, func(text string) (string, bool) {
			_, ok := among("UTF8", "UTF-8", "UNICODE", "SQL_ASCII")(strings.Trim(text, "'"))
			return "UTF8", ok
		}},
		{"DateStyle", "ISO, MDY", true, func(text string) (string, bool) { return "ISO, MDY", strings.HasPrefix(strings.ToUpper(text), "ISO") }},
		{"IntervalStyle", "postgres", true, among("postgres")},
		{"TimeZone", "UTC", true, func(text string) (string, bool) {
			_, err := function.ZoneOffsets(sessionZone(text))
			return text, err == nil && text != ""
		}},
		{"standard_conforming_strings", "on", true, onlyOn},
		{"default_transaction_read_only", "off", true, onOrOff},
		{"integer_datetimes", "on", true, nil},
		{"in_hot_standby", "off", true, nil},
		{"is_superuser", "off", true, nil},
		{"server_encoding", "UTF8", true, nil},
		{"server_version", pgVersion, true, nil},
		{"server_version_num", pgVersionNumber, false, nil},
		{"session_authorization", "", true, nil},
		{"engine", "", false, anyText},
		{"role", "none", false, among("none")},
		{"search_path", DefaultWorkspace, false, anyText},
		{"statement_timeout", "0", false, func(text string) (string, bool) { _, ok := parseTimeout(text); return text, ok }},
		{"client_min_messages", "notice", false, among("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error")},
		{"default_transaction_isolation", "read committed", false, isolation},
		{"transaction_isolation", "read committed", false, isolation},
		{"transaction_read_only", "off", false, onOrOff},
		{"bytea_output", "hex", false, among("hex")},
		{"lc_collate", "C", false, nil},
		{"lc_ctype", "C", false, nil},
		{"max_identifier_length", "100", false, nil},
		{"max_index_keys", "32", false, nil},
	}
	// These tune PostgreSQL, and change no answer here.
	for pair := range strings.FieldsSeq(`extra_float_digits=1 lock_timeout=0 idle_in_transaction_session_timeout=0 idle_session_timeout=0
		transaction_timeout=0 work_mem=4MB maintenance_work_mem=64MB jit=off synchronous_commit=on row_security=on check_function_bodies=on
		enable_seqscan=on enable_nestloop=on max_parallel_workers_per_gather=2 plan_cache_mode=auto lc_messages=C lc_monetary=C lc_numeric=C
		lc_time=C xmloption=content default_tablespace= default_table_access_method=heap escape_string_warning=on ssl_renegotiation_limit=0`) {
		name, text, _ := strings.Cut(pair, "=")
		all = append(all, pgSetting{name, text, false, anyText})
	}
	byName := map[string]pgSetting{}
	for _, s := range all {
		byName[strings.ToLower(s.name)] = s
	}
	return byName
}()

// stateError returns an error with a SQLSTATE of its own.
func stateError(state string, kind fault.Kind, format string, args ...any) error {
	err := fault.New(kind, format, args...)
	err.State = state
	return err
}

// Connect starts a connection with the settings that a client sent at its start. There is one database, which answers
// to any name.
func (s *Session) Connect(database string, process int64, settings map[string]string) (*Conn, error) {
	c := &Conn{session: s, database: database, process: process}
	c.adopt(map[string]string{"session_authorization": s.user})
	for name, text := range settings {
		if err := c.set(name, text, false); err != nil {
			return nil, err
		}
	}
	c.initial = c.values
	return c, nil
}

// Close drops whatever writes are held.
func (c *Conn) Close() { c.tx.drop() }

// Check is [Session.Check]. It may be called from any goroutine.
func (c *Conn) Check() error { return c.session.Check() }

// ZoneOffset returns how far the session's clocks are ahead of UTC at an instant, in microseconds.
func (c *Conn) ZoneOffset(instant int64) int64 { return c.offset(instant) }

func (c *Conn) query(st *Statement, params map[string]value.Value) Query {
	return Query{
		SQL: st.SQL, Params: params, Workspace: c.workspace, Engine: c.engine, Timeout: cmp.Or(c.timeout, MaxTimeout),
		wire: wire{conn: c, statement: st, zone: c.zone},
	}
}

// wire is the part of a [Query] that only a [Conn] sets.
type wire struct {
	conn      *Conn
	statement *Statement
	table     Table
	zone      string
	work      func(*run) error // Runs in place of the text.
}

// get returns a setting's value. c may be nil, which has the defaults.
func (c *Conn) get(name string) (string, error) {
	name = strings.ToLower(name)
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if text, ok := c.values[name]; ok {
			return text, nil
		}
		if text, ok := c.values["default_"+name]; ok && strings.HasPrefix(name, "transaction_") {
			return text, nil
		}
	}
	if s, ok := pgSettings[name]; ok {
		return s.value, nil
	}
	return "", stateError("42704", fault.NotFound, "unrecognized configuration parameter %.100q", name)
}

// resetValue returns what RESET would give one of pgSettings. c may be nil.
func (c *Conn) resetValue(name string) string {
	if c != nil {
		if text, ok := c.initial[name]; ok {
			return text
		}
	}
	return pgSettings[name].value
}

// set changes a setting. A name with a dot is the application's own.
func (c *Conn) set(name, text string, local bool) error {
	name = strings.ToLower(name)
	s, known := pgSettings[name]
	switch {
	case !known && strings.Contains(name, "."):
	case !known:
		_, err := c.get(name)
		return err
	case s.check == nil:
		return stateError("55P02", fault.Invalid, "parameter %q cannot be changed", name)
	case name == "engine" && text != "":
		if _, err := c.session.useEngine(text); err != nil {
			return err
		}
	default:
		spelt, ok := s.check(text)
		if !ok && strings.HasSuffix(name, "_isolation") {
			return fault.New(fault.Unsupported, "each statement reads its own snapshot, so the only isolation level is READ COMMITTED")
		} else if !ok {
			return stateError("22023", fault.Invalid, "parameter %q cannot be %.100q", s.name, text)
		}
		text = spelt
	}
	return c.store(strings.Clone(name), new(strings.Clone(text)), local || strings.HasPrefix(name, "transaction_"))
}

// store gives a setting a value, or with nil takes it away. A local one lasts as long as the transaction.
func (c *Conn) store(name string, text *string, local bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	with := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		if delete(values, name); text != nil {
			values[name] = *text
		}
		return values
	}
	values, size := with(c.values), 0
	for name, text := range values {
		size += len(name) + len(text)
	}
	switch {
	case size > maxSettingBytes:
		return fault.New(fault.TooLarge, "the settings of a connection may take at most %d KiB", maxSettingBytes>>10)
	case local && !c.tx.open:
		c.warn("a setting for one transaction has no effect outside BEGIN")
		return nil
	case !local && c.tx.open:
		c.tx.lasting = with(c.tx.lasting)
	}
	c.adopt(values)
	return nil
}

func (c *Conn) reset(name string, local bool) error {
	if _, err := c.get(name); err != nil && !strings.Contains(name, ".") {
		return err
	}
	if text, ok := c.initial[name]; ok {
		return c.store(name, &text, local)
	}
	return c.store(name, nil, local)
}

// adopt puts checked settings in force.
func (c *Conn) adopt(values map[string]string) {
	c.values, c.changed = values, true
	c.zone = sessionZone(values["timezone"])
	c.offset, _ = function.ZoneOffsets(c.zone)
	c.timeout, _ = parseTimeout(values["statement_timeout"])
	c.workspace, c.engine = DefaultWorkspace, values["engine"]
	for name := range strings.SplitSeq(values["search_path"], ",") {
		// Tools put public on the path whether or not there is such a thing.
		if name = strings.Trim(name, ` "'`); name != "" && name != "$user" && name != pgCatalog && name != "pg_temp" && (name != "public" || c.hasWorkspace(name)) {
			c.workspace = name
			break
		}
	}
}

func (c *Conn) hasWorkspace(name string) bool {
	_, err := c.session.Workspace(context.Background(), name)
	return err == nil
}

// Report calls tell with each setting that clients follow and that has changed since the last call.
func (c *Conn) Report(tell func(name, text string)) {
	if !c.changed {
		return
	}
	for name, s := range pgSettings {
		text, set := c.values[name]
		old, was := c.reported[name]
		if !set {
			text = s.value
		}
		if !was {
			old = s.value
		}
		if s.reported && (c.reported == nil || text != old) {
			tell(s.name, text)
		}
	}
	c.reported, c.changed = c.values, false
}

// Warnings returns, and forgets, what the connection has to tell its client.
func (c *Conn) Warnings() (all []string) {
	all, c.notices = c.notices, nil
	return all
}

// Hears reports whether the client wants messages of a level: "notice" or "warning".
func (c *Conn) Hears(level string) bool {
	least := c.values["client_min_messages"]
	return least != "error" && (least != "warning" || level == "warning")
}

func (c *Conn) show(name string) (*commandRows, error) {
	text := value.NewString
	if name != "" {
		setting, err := c.get(name)
		name = cmp.Or(pgSettings[name].name, name)
		return &commandRows{[]string{name}, []value.Value{value.NewObject([]value.Member{{Key: name, Value: text(setting)}})}}, err
	}
	rows := &commandRows{names: []string{"name", "setting", "description"}}
	for _, name := range slices.Sorted(maps.Keys(pgSettings)) {
		setting, _ := c.get(name)
		rows.rows = append(rows.rows, value.NewObject([]value.Member{{Key: "name", Value: text(pgSettings[name].name)}, {Key: "setting", Value: text(setting)}}))
	}
	return rows, nil
}

func (c *Conn) setAll(settings []syntax.Setting, local bool) (err error) {
	for i := 0; i < len(settings) && err == nil; i++ {
		if given, ok := settings[i].Value.(*syntax.Constant); ok {
			err = c.set(settings[i].Name.Text, given.Value.Text(), local)
		} else {
			err = c.reset(settings[i].Name.Text, local)
		}
	}
	return err
}

// control runs a statement about settings or the transaction, and returns its tag.
func (c *Conn) control(ctx context.Context, s *syntax.Control, out Table) (tag string, err error) {
	switch s.Words {
	case "SET":
		err = c.setAll(s.Settings, s.Local)
	case "SHOW":
		rows, err := c.show(s.Name)
		if err != nil {
			return "", err
		}
		return s.Words, rows.send(rows.layout().columns, out)
	case "DISCARD ALL":
		if c.Status() != 'I' {
			return "", stateError("25001", fault.Conflict, "DISCARD ALL cannot run inside a transaction block")
		}
		c.tx.lasting = c.initial
		c.adopt(c.initial)
	case "RESET":
		if s.Name != "" {
			return s.Words, c.reset(s.Name, false)
		}
		c.tx.lasting = c.initial
		c.adopt(c.initial)
	case "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", syntax.RollbackTo:
		return c.steer(ctx, s)
	}
	return s.Words, err
}
