package db

import (
	"errors"
	"maps"
	"slices"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// sight gives the names and types of what a plan reads, as its session may know them. Statistics cover every row, so
// where some are hidden it reads the others, until they have shown all that the statistics allow.
type sight struct {
	run      *run
	prepared prepared
	err      error // The first that typeAt met.
}

// outlet is a relation that shows the stored values of some place, and their path in its rows.
type outlet struct {
	through *pin
	path    value.Path
}

var errSeenAll = errors.New("no other row can add anything")

// onePin is a catalog in which one name is pinned already.
type onePin struct {
	plan.Catalog
	pin *pin
}

func (c onePin) Collection(name Name) (plan.Collection, error) {
	if name == c.pin.asked {
		return c.pin, nil
	}
	return c.Catalog.Collection(name)
}

// selectFrom plans the reading of a path of keys, or for none, of *.
func (s *sight) selectFrom(of *pin, path value.Path) (p prepared, err error) {
	from := &syntax.Table{Workspace: of.asked.Workspace, Name: of.asked.Name}
	from.Alias.Name.Text = "_seen"
	var item syntax.Expr = &syntax.Star{}
	if len(path) > 0 {
		item = new(syntax.Ident(from.Alias.Name))
	}
	for _, step := range path {
		item = &syntax.Field{Of: item, Name: syntax.Name{Text: step.Key}}
	}
	names, query := onePin{&s.run.resolver, of}, &syntax.Query{Body: &syntax.Select{Items: []syntax.Item{{Expr: item}}, From: from}}
	if p.Plan, p.params, err = plan.Embedded(names, plan.Request{}, nil, query); err == nil {
		p.opened, err = p.Open(nil, names)
	}
	return p, err
}

// outlets returns where to look for the values of a place, or nil if the statistics may tell. They may not if it is
// under a row policy, or behind a view that is. If fenced is set, any view hides rows.
func (s *sight) outlets(at plan.Place, fenced bool) (all []outlet, err error) {
	of := s.prepared.opened[at.Source].(*pin)
	for i, opened := range s.prepared.opened {
		v := opened.(*pin)
		if v.view == nil || s.prepared.Direct(at.Source) || v.policy == "" && (!fenced || !s.prepared.Direct(i)) {
			continue
		}
		view, err := s.selectFrom(v, nil)
		if err != nil {
			return nil, err
		}
		for output, t := range view.Types(view.statistics, view.params, nil) {
			places, _ := t.Places()
			for _, shown := range places {
				n := len(shown.Path)
				if view.opened[shown.Source].(*pin).name != of.name || n > len(at.Path) || !slices.Equal(shown.Path, at.Path[:n]) {
					continue
				}
				path := at.Path[n:]
				if o := view.Outputs[output]; !o.Spread {
					path = append(value.Path{{Key: o.Name}}, path...)
				}
				all = append(all, outlet{v, path})
			}
		}
	}
	if all == nil && of.policy != "" {
		all = []outlet{{of, at.Path}}
	}
	return all, nil
}

// look calls see with the values at some outlets, until enough says so.
func (s *sight) look(outlets []outlet, see func(value.Value), enough func() bool) error {
	for _, o := range outlets {
		n := slices.IndexFunc(o.path, func(step value.Step) bool { return step.Index != 0 })
		if n < 0 {
			n = len(o.path)
		}
		p, err := s.selectFrom(o.through, o.path[:n])
		if err != nil {
			return err
		}
		err = s.run.each(p, func(row []value.Value) error {
			for i, v := range row {
				if n > 0 || p.Outputs[i].Spread {
					v.Each(o.path[n:], see)
				}
			}
			if enough() {
				return errSeenAll
			}
			return nil
		})
		if errors.Is(err, errSeenAll) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// typeAt is a [plan.Statistics].
func (s *sight) typeAt(at plan.Place) plan.Type {
	of := s.prepared.opened[at.Source].(*pin)
	return of.typeBy(at.Path, func(path value.Path) (seen value.KindSet) {
		all := of.kindsAt(path)
		if all == 0 || s.err != nil {
			return all
		}
		var outlets []outlet
		if outlets, s.err = s.outlets(plan.Place{Source: at.Source, Path: path}, false); outlets == nil {
			return all
		}
		s.err = s.look(outlets, func(v value.Value) { seen |= v.Kind().Set() }, func() bool { return all&^seen == 0 })
		return seen
	})
}

// storedKeys adds the members of the objects at a place to found.
func (s *sight) storedKeys(at plan.Place, found keys) error {
	of, all := s.prepared.opened[at.Source].(*pin), keys{}
	if len(at.Path) == 0 && of.collection != nil {
		found.add(document.ID, value.String.Set())
		found.add(document.EventTime, value.Timestamp.Set())
	}
	for i := range of.Parts {
		of.Parts[i].Table.Members(at.Path, of.Parts[i].Dead, all.add)
	}
	outlets, err := s.outlets(at, of.collection != nil && !s.run.session.may(auth.QueryData, of.name.Workspace))
	if outlets != nil {
		seen := keys{}
		err = s.look(outlets, seen.addMembers, func() bool { return maps.Equal(seen, all) })
		all = seen
	}
	for key, kinds := range all {
		found.add(key, kinds)
	}
	return err
}
