package pgwire

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

func newError(state, format string, args ...any) error {
	err := fault.New(fault.Invalid, format, args...)
	err.State = state
	return err
}

// states gives the SQLSTATE of each kind of failure, and finer ones for those whose messages have certain words.
var states = map[fault.Kind]struct {
	usual string
	finer [][2]string
}{
	fault.Invalid: {"22023", [][2]string{{"cannot be null", "23502"}, {"does not meet CHECK", "23514"}, {"cannot cast", "22P02"},
		{"is not a UUID", "22P02"}, {"is longer than", "22001"}, {"is too large for", "22003"}, {"change a row twice", "21000"}}},
	fault.Query: {"42000", [][2]string{{"cannot cast", "22P02"}, {"the column ", "42703"}, {"has no column", "42703"}, {"unknown function", "42883"},
		{"cannot be applied to", "42883"}, {" argument", "42883"}, {"unknown type", "42704"}, {"is ambiguous", "42702"}, {"GROUP BY", "42803"},
		{"division by zero", "22012"}, {"overflow", "22003"}, {"does not fit", "22003"}, {"more than one row", "21000"},
		{"no value was given", "42P02"}}},
	fault.Unsupported:     {usual: "0A000"},
	fault.NotFound:        {"42P01", [][2]string{{`workspace "" does not exist`, "3F000"}}},
	fault.Exists:          {"42P07", [][2]string{{"duplicate key", "23505"}, {"a document with", "23505"}, {"collection ", "42P07"}, {"view ", "42P07"}, {"workspace ", "42P06"}}},
	fault.TooLarge:        {usual: "54000"},
	fault.Unauthenticated: {usual: "28P01"},
	fault.Forbidden:       {usual: "42501"},
	fault.Unavailable:     {usual: "57P03"},
	fault.Timeout:         {usual: "57014"},
	fault.Cancelled:       {usual: "57014"},
	fault.Corrupt:         {usual: "XX001"},
	fault.Dependent:       {usual: "2BP01"},
	fault.Conflict:        {usual: "55000"},
	fault.Throttled:       {usual: "53400"},
	fault.Exhausted:       {usual: "53200"},
}

// quoted matches the names and values in a message, which are the user's words and must not choose its SQLSTATE.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)

// clean makes text fit for a message, in which a zero byte would end a field.
func clean(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

func (c *conn) describeError(severity string, err error, sql string) *pgproto3.ErrorResponse {
	kind := fault.KindOf(err)
	reply := &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: cmp.Or(states[kind].usual, "XX000"), Message: clean(err.Error())}
	wording := quoted.ReplaceAllString(reply.Message, `""`)
	for _, finer := range states[kind].finer {
		if strings.Contains(wording, finer[0]) {
			reply.Code = finer[1]
			break
		}
	}
	failure, known := errors.AsType[*fault.Error](err)
	switch {
	case kind == fault.Internal || kind == fault.Corrupt:
		c.server.Logger.Error("a statement failed", "error", err, "stack", string(cmp.Or(failure, &fault.Error{}).Stack))
	case errors.Is(err, db.ErrOutgrown):
		reply.Routine = "RevalidateCachedQuery" // By which JDBC knows to prepare again.
		reply.Hint = "The data now has a type or a field that the statement did not announce. Prepare it again."
	case !known && kind == fault.Cancelled:
		reply.Message = "canceling statement due to user request"
	}
	if known {
		if reply.Code = cmp.Or(failure.State, reply.Code); failure.Line > 0 && sql != "" {
			reply.Position = position(sql, failure.Line, failure.Column)
		}
	}
	return reply
}

// position counts the characters of sql up to a place, from 1.
func position(sql string, line, column int) int32 {
	for text := range strings.Lines(sql) {
		if line--; line == 0 {
			break
		}
		column += utf8.RuneCountInString(text)
	}
	return int32(column)
}
