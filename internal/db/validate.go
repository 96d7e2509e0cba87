package db

import (
	"context"
	"maps"
	"slices"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// StatementKind sorts statements by what they touch.
type StatementKind uint8

// The kinds of statement.
const (
	Reading StatementKind = iota
	Writing
	OtherCommand
)

// Validation is what is known of a statement without running it.
type Validation struct {
	Header     // Without columns.
	Kind       StatementKind
	Parameters []string
}

// Validate parses a statement and, if it reads or writes documents, binds it and checks the session's privileges.
// Parameters need no values.
func (s *Session) Validate(ctx context.Context, q Query) (v Validation, err error) {
	script, err := syntax.Parse(q.SQL)
	if err != nil {
		return v, err
	}
	given := q.Params
	// Null suits most places. A number suits those, such as a window's frame, whose value shapes the plan.
	for _, standIn := range []value.Value{value.NewNull(), value.NewInt(1)} {
		v, q.Params = Validation{}, map[string]value.Value{}
		for _, p := range script.Params {
			v.Parameters, q.Params[p.Text] = append(v.Parameters, p.Text), standIn
		}
		maps.Copy(q.Params, given)
		err = s.aside(ctx, func(r *run) error {
			r.query, r.script = q, script
			return r.validate(&v)
		})
		if err == nil || fault.KindOf(err) != fault.Query || len(q.Params) == len(given) {
			break
		}
	}
	return v, err
}

func (r *run) validate(v *Validation) error {
	var target *syntax.Table
	var p prepared
	var err error
	switch s := r.script.Statement.(type) {
	case *syntax.Insert:
		if s.Export != nil {
			v.Kind = OtherCommand
			return r.session.Check()
		}
		if target = s.Table; s.Query != nil {
			p, err = r.prepare(s.Query)
		}
	case *syntax.Update:
		target = s.Table
	case *syntax.Delete:
		target = s.Table
	case interface{ Tag() string }:
		v.Kind = OtherCommand
		return r.session.Check()
	default:
		if p.Plan, _, err = r.db.planner.Plan(&r.resolver, r.request()); err == nil {
			p.opened, err = p.Open(nil, &r.resolver)
		}
	}
	if err == nil && p.Plan != nil {
		v.Header = p.header()
	}
	if err != nil || target == nil {
		return err
	}
	name := r.nameOf(target)
	v.Kind = Writing
	if !slices.Contains(v.Named, name) {
		v.Named, v.Collections = append(slices.Clip(v.Named), name), append(slices.Clip(v.Collections), name)
	}
	if err := r.session.allow(auth.WriteData, name.Workspace); err != nil {
		return err
	}
	_, err = r.relation(name)
	return err
}
