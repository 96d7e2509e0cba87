package db

import (
	"cmp"
	"errors"
	"reflect"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Outcome is what a statement did.
type Outcome struct {
	Tag      string // The kind of statement, as in PostgreSQL's command tags: SELECT, INSERT, CREATE TABLE.
	Affected int64  // The rows written or deleted, or else returned.
	Offset   uint64 // The write's position in the log of Written.
	Written  Name   // Empty if the statement wrote no documents.
	Notices  []string
}

// handlers holds the code that runs each type of command.
var handlers = map[reflect.Type]func(*run, syntax.Statement) error{}

// handle sets the handler of one type of command. A family of statements is one file, whose init calls it.
//
// A handler checks the session's privileges, best by calling the method that REST calls too. Its tag starts as the
// statement's leading words. It gives rows by [run.reply], or none.
func handle[T syntax.Statement](fn func(r *run, statement T) error) {
	handlers[reflect.TypeFor[T]()] = func(r *run, s syntax.Statement) error { return fn(r, s.(T)) }
}

// dispatch runs a statement of any kind.
func (r *run) dispatch() error {
	if r.query.work != nil {
		return r.query.work(r)
	}
	if !syntax.IsCommand(r.query.SQL) {
		return r.selectRows()
	}
	r.query.SQL = strings.Clone(r.query.SQL) // Names from the text outlive the request.
	var err error
	if r.script, err = syntax.Parse(r.query.SQL); err != nil {
		return err
	}
	handler := handlers[reflect.TypeOf(r.script.Statement)]
	if handler == nil {
		return r.selectRows()
	}
	r.stats.Tag = r.script.Statement.(interface{ Tag() string }).Tag()
	if r.belongsElsewhere() {
		return r.forward()
	}
	if err := handler(r, r.script.Statement); err != nil || r.replied {
		return err
	}
	return r.start(Header{Columns: []string{}, Silent: true})
}

func (r *run) start(h Header) error {
	r.replied = true
	return r.out.Start(h)
}

// reply gives a command's whole result. Each row has a value for each column.
func (r *run) reply(columns []string, rows ...[]value.Value) error {
	if err := r.start(Header{Columns: columns}); err != nil {
		return err
	}
	fields := make([]value.Member, 0, len(columns))
	for _, row := range rows {
		fields = fields[:0]
		for i, v := range row {
			if v.Kind() != value.Undefined {
				fields = append(fields, value.Member{Key: columns[i], Value: v})
			}
		}
		if err := r.out.Row(fields); err != nil {
			return err
		}
		r.stats.Rows++
		r.stats.Affected++
	}
	return nil
}

// notice tells the caller something that is not an error.
func (r *run) notice(text string) { r.stats.Notices = append(r.stats.Notices, text) }

// within moves the place of an error in a part of the statement to where it is in the whole.
func (r *run) within(part syntax.Pos, err error) error {
	inner, ok := errors.AsType[*fault.Error](err)
	if !ok || inner.Line == 0 {
		return err
	}
	moved := syntax.ErrorAt(r.query.SQL, part, inner.Kind, "%s", inner.Message)
	if inner.Line > 1 {
		moved.Column = 1
	}
	moved.Line, moved.Column = moved.Line+inner.Line-1, moved.Column+inner.Column-1
	return moved
}

// nameOf returns the full name of an object that the statement names.
func (r *run) nameOf(t *syntax.Table) Name {
	return Name{Workspace: cmp.Or(t.Workspace, r.workspace()), Name: t.Name}
}

// evaluate returns the values of expressions that are part of the statement. They borrow nothing.
func (r *run) evaluate(exprs ...syntax.Expr) (values []value.Value, err error) {
	if len(exprs) == 0 {
		return nil, nil
	}
	p, err := r.prepare(&syntax.Query{Body: &syntax.Values{Rows: [][]syntax.Expr{exprs}}})
	if err == nil {
		err = r.each(p, func(row []value.Value) error {
			for _, v := range row {
				values = append(values, v.Clone())
			}
			return nil
		})
	}
	return values, err
}

// each runs a plan and calls fn with each row, which is valid only during the call.
func (r *run) each(p prepared, fn func(row []value.Value) error) error {
	row := make([]value.Value, len(p.Outputs))
	stats, err := r.execute(p, func(columns []*vector.Vector, n int) error {
		for i := range n {
			for j := range row {
				row[j] = columns[j].Value(i)
			}
			if err := fn(row); err != nil {
				return err
			}
		}
		return nil
	})
	if r.stats.Segments == 0 { // The first query that reads anything is the one to report.
		r.stats.Stats = stats
	}
	return err
}

// settings returns the values of a WITH or SET clause. A name alone is true, and a bare word is a string.
func (r *run) settings(written []syntax.Setting) ([]Setting, error) {
	exprs := make([]syntax.Expr, len(written))
	for i, s := range written {
		switch e := s.Value.(type) {
		case nil:
			exprs[i] = &syntax.Constant{Value: value.NewBool(true)}
		case *syntax.Ident:
			exprs[i] = &syntax.Constant{Value: value.NewString(e.Text)}
		default:
			exprs[i] = e
		}
	}
	values, err := r.evaluate(exprs...)
	settings := make([]Setting, len(values))
	for i, v := range values {
		settings[i] = Setting{Key: strings.ToLower(written[i].Name.Text), Value: v}
	}
	return settings, err
}

// errorAt returns an error that points at a place in the statement.
func (r *run) errorAt(pos syntax.Pos, kind fault.Kind, format string, args ...any) error {
	return syntax.ErrorAt(r.query.SQL, pos, kind, format, args...)
}

// excuse turns an error of one kind into a notice if the statement said IF EXISTS or IF NOT EXISTS.
func (r *run) excuse(err error, kind fault.Kind, excused bool) error {
	if err == nil || !excused || fault.KindOf(err) != kind {
		return err
	}
	r.notice(err.Error() + ", so nothing was done")
	return nil
}
