package function

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Session answers the functions that ask about the connection or the catalog. It is called concurrently.
type Session interface {
	Answer(function string, args []value.Value) (value.Value, error)
}

// ZoneOffsets returns the function that gives how far a zone's clocks are ahead of UTC at an instant.
func ZoneOffsets(name string) (func(instant int64) int64, error) {
	z, err := (&Call{Zone: name}).sessionZone()
	if err != nil {
		return nil, err
	}
	return z.offset, nil
}

// asking makes an overload that the session answers, with a result of one kind.
func asking(name string, result value.Kind, least int, params ...param) overload {
	o := fnRow(func(c *Call, args []value.Value) (value.Value, error) {
		if c.Session == nil {
			return value.Value{}, problemf("%s cannot be used here", strings.ToUpper(name))
		}
		return c.Session.Answer(name, args)
	}, params...)
	o.least, o.result = least, result.Set()
	return o
}

// always makes an overload that gives one value, whatever its arguments.
func always(v value.Value, kind value.Kind) overload {
	o := loop(func(c *Call) error { c.Out.SetConst(v, c.N); return nil }, anyParam).repeated(0)
	o.result = kind.Set()
	return o
}

func init() {
	const f family = "PostgreSQL's catalog"
	text, id := paramFor(value.String), paramFor(value.Int)
	ask := func(names, signature, description, example, result string, kind value.Kind, least int, params ...param) *Scalar {
		return f.scalar(names, signature, description, example, result, asking(strings.Fields(names)[0], kind, least, params...))
	}
	ask("version", "()", "The release of PostgreSQL that Basalt answers as.", "LEFT(VERSION(), 10)", `"PostgreSQL"`, value.String, 0)
	ask("current_database current_catalog", "()", "The name that the client connected with.", "CURRENT_DATABASE()", `"basalt"`, value.String, 0)
	ask("current_schema", "()", "The workspace of names given without one.", "CURRENT_SCHEMA()", `"commons"`, value.String, 0)
	ask("current_schemas", "(implicit)", "That workspace in an array, after pg_catalog if implicit is true.", "CURRENT_SCHEMAS(false)", `["commons"]`,
		value.Array, 1, anyParam)
	ask("current_user session_user current_role", "()", "The user of the session's key.", "CURRENT_USER = SESSION_USER", "true", value.String, 0)
	ask("pg_get_userbyid", "(oid)", "The session's user, who is shown as the owner of everything.", "PG_GET_USERBYID(10) = CURRENT_USER", "true", value.String, 1, id)
	ask("pg_backend_pid", "()", "The connection's number; 0 over REST.", "PG_BACKEND_PID() >= 0", "true", value.Int, 0)
	ask("current_setting", "(name[, missing_ok])", "A setting's value.", "CURRENT_SETTING('TimeZone')", `"UTC"`, value.String, 1, text, anyParam)
	ask("set_config", "(name, value, local)", "SET, as a function. It needs a connection.", "TRY(SET_CONFIG('no_such', 'x', false))", "null",
		value.String, 3, text, text, anyParam).volatile()
	ask("format_type", "(oid, modifier)", "A type's name in SQL.", "FORMAT_TYPE(1043, 14)", `"character varying(10)"`, value.String, 2, anyParam, anyParam).takesNulls()
	ask("pg_table_is_visible", "(oid)", "Whether a relation can be named without its workspace.", "PG_TABLE_IS_VISIBLE(1259)", "true", value.Bool, 1, id)
	ask("obj_description", "(oid[, catalog])", "The description of a relation or workspace.", "OBJ_DESCRIPTION(1259)", "null", value.String, 1, anyParam, anyParam)
	ask("pg_get_viewdef", "(view[, pretty])", "A view's query.", "PG_GET_VIEWDEF(1259)", "null", value.String, 1, anyParam, anyParam)
	ask("pg_get_constraintdef", "(oid[, pretty])", "A primary key or check in SQL.", "PG_GET_CONSTRAINTDEF(1)", "null", value.String, 1, id, anyParam)
	ask("pg_get_indexdef", "(oid[, column, pretty])", "A primary key as an index, or one of its columns.", "PG_GET_INDEXDEF(1)", "null",
		value.String, 1, id, anyParam, anyParam)
	ask("pg_table_size pg_relation_size pg_total_relation_size", "(relation)", "A collection's bytes, with its indexes.", "PG_TABLE_SIZE(1259)", "0",
		value.Int, 1, anyParam)
	ask("has_table_privilege has_any_column_privilege", "([user, ]relation, privilege)", "Whether the session may read a relation, or write it.",
		"HAS_TABLE_PRIVILEGE('pg_class', 'SELECT')", "true", value.Bool, 2, anyParam, anyParam, anyParam)
	ask("has_schema_privilege", "([user, ]workspace, privilege)", "Whether the session may use a workspace, or create in it.",
		"HAS_SCHEMA_PRIVILEGE('commons', 'USAGE')", "true", value.Bool, 2, anyParam, anyParam, anyParam)
	for _, of := range [][4]string{{"regclass", "relation", "pg_class", "1259"}, {"regtype", "type", "bigint", "20"}, {"regnamespace", "workspace", "pg_catalog", "11"}} {
		ask("to_"+of[0], "(name)", "The OID of a "+of[1]+", or null.", fmt.Sprintf("TO_%s('%s')", strings.ToUpper(of[0]), of[2]), of[3], value.Int, 1, text)
		f.scalar(of[0], "x::"+of[0], "The OID of a "+of[1]+"'s name, or the name of its OID.", of[3]+"::"+of[0], `"`+of[2]+`"`,
			asking(of[0], value.Int, 1, text), asking(of[0], value.String, 1, id))
	}
	f.scalar("regproc", "x::regproc", "A function's name, as the catalog spells it.", "'pg_catalog.array_in'::regproc", `"array_in"`,
		pure1(func(name string) string { return strings.TrimPrefix(name, "pg_catalog.") }), pure1(func(oid int64) int64 { return oid }))
	f.scalar("pg_get_expr", "(text, oid[, pretty])", "A default in SQL, which is how the catalog holds it.", "PG_GET_EXPR('1', 0)", `"1"`,
		fnRow(func(_ *Call, args []value.Value) (string, error) { return args[0].Text(), nil }, text, anyParam).repeated(2))
	f.scalar("parse_ident", "(name)", "The parts of a qualified name, without their quotes. They keep their case.", `PARSE_IDENT('shop."a.b"')`,
		`["shop","a.b"]`, fn1(parseIdent))
	f.scalar("pg_size_pretty", "(bytes)", "A size in a unit that suits it.", "PG_SIZE_PRETTY(20480)", `"20 kB"`, pure1(prettySize))
	f.scalar("pg_encoding_to_char", "(n)", "The one encoding.", "PG_ENCODING_TO_CHAR(6)", `"UTF8"`, always(value.NewString("UTF8"), value.String))
	f.scalar("pg_numbered", "(array)", "Each element as x, with its position n: the rows of _PG_EXPANDARRAY.", "PG_NUMBERED([7])", `[{"n":1,"x":7}]`, fn1(numbered))
	f.scalar("pg_type_is_visible pg_function_is_visible pg_collation_is_visible has_database_privilege pg_has_role", "(...)",
		"True: there is one database, and types and functions are in no workspace.", "PG_TYPE_IS_VISIBLE(20)", "true", always(value.NewBool(true), value.Bool))
	f.scalar("pg_is_in_recovery pg_relation_is_publishable pg_is_other_temp_schema", "(...)", "False.", "PG_IS_IN_RECOVERY()", "false",
		always(value.NewBool(false), value.Bool))
	f.scalar("pg_indexes_size pg_my_temp_schema pg_stat_get_numscans", "(...)", "Zero.", "PG_MY_TEMP_SCHEMA()", "0", always(value.NewInt(0), value.Int))
	f.scalar("col_description shobj_description pg_get_serial_sequence pg_get_partkeydef pg_get_ruledef pg_get_triggerdef pg_tablespace_location "+
		"pg_get_statisticsobjdef_columns pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments", "(...)",
		"Null: Basalt has no such objects.", "COL_DESCRIPTION(1259, 1)", "null", always(value.NewNull(), value.String))
}

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([\pL_][\pL\pN_$]*))\s*(\.|$)`)

func parseIdent(c *Call, name string) (array, error) {
	list := c.elements()
	for rest := name; ; {
		m := namePart.FindStringSubmatch(rest)
		if m == nil {
			return array{}, problemf("%s is not a name", brief(name))
		}
		list, rest = append(list, value.NewString(strings.ReplaceAll(m[1], `""`, `"`)+m[2])), rest[len(m[0]):]
		if m[3] == "" {
			return c.array(list)
		}
	}
}

func prettySize(bytes float64) string {
	units := []string{"bytes", "kB", "MB", "GB", "TB"}
	for ; bytes >= 10<<10 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return fmt.Sprintf("%.0f %s", bytes, units[0])
}

func numbered(c *Call, a array) (array, error) {
	list := c.elements()
	for i, elem := range a.Elems() {
		members, err := c.newMembers(2)
		if err != nil {
			return array{}, err
		}
		list = append(list, value.NewSortedObject(append(members, value.Member{Key: "n", Value: value.NewInt(int64(i + 1))}, value.Member{Key: "x", Value: elem})))
	}
	return c.array(list)
}

// castInZone casts a value to or from an instant by the session's clocks. Text is read so only if it is written in the
// query: stored text without an offset is in UTC whoever reads it.
func (c *Call) castInZone(v value.Value, to value.Kind, z *zone) (value.Value, bool) {
	switch from := v.Kind(); {
	case from == value.Timestamp && to == value.String:
		return value.NewString(value.Borrow(value.AppendZoned(nil, v.Word(), z.offset(v.Word()), 'T'))), true
	case from == value.Timestamp && to != value.Timestamp:
		return value.TryCast(value.NewWord(value.Datetime, v.Word()+z.offset(v.Word())), to)
	case from == value.String && to == value.Timestamp && c.Written:
		if micros, zoned, ok := value.ParseMoment(strings.TrimSpace(v.Text())); ok && !zoned {
			return value.NewWord(to, z.instant(micros)), true
		}
	case (from == value.Date || from == value.Datetime) && to == value.Timestamp:
		wall, ok := value.TryCast(v, value.Datetime)
		return value.NewWord(to, z.instant(wall.Word())), ok
	}
	return value.TryCast(v, to)
}
