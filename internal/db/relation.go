package db

import (
	"cmp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// relation is what a name stands for throughout one statement: a snapshot of documents, or a view.
type relation struct {
	*shard.Snapshot // Empty for a view.
	name            Name
	serial          uint64 // Tells one definition from every other.
	columns         []plan.Column
	collection      *collection // Nil unless it is stored.
	view            *view
}

// noRows is the snapshot of every view.
var noRows = &shard.Snapshot{}

// relation returns what a name stands for, which is the same each time. It checks no privilege.
func (r *run) relation(name Name) (*relation, error) {
	for i := range r.relations {
		if r.relations[i].name == name {
			return &r.relations[i], nil
		}
	}
	found := relation{name: name}
	switch c, v, err := r.db.find(name); {
	case v != nil:
		found.Snapshot, found.view, found.serial = noRows, v, v.serial
		found.columns = v.columns
	case c != nil && c.broken != nil:
		c.release()
		return nil, c.broken
	case c != nil:
		var def *definition
		if found.Snapshot, def, err = r.read(c); err != nil {
			c.release()
			return nil, err
		}
		found.collection, found.serial, found.columns = c, def.serial, def.columns
	case virtuals[name] != nil:
		if found, err = virtuals[name].relation(r, name); err != nil {
			return nil, err
		}
	default:
		return nil, err
	}
	r.relations = append(r.relations, found)
	if found.collection != nil {
		if err := r.opened(name, found.Offset); err != nil {
			return nil, err
		}
	}
	return &r.relations[len(r.relations)-1], nil
}

// transient returns a relation of rows that are stored nowhere.
func transient(name Name, columns []plan.Column, rows *segment.Builder) relation {
	snapshot := shard.Transient(rows.View())
	serial := xxh3.HashString(strings.Join(snapshot.Fields(), "\x00"))
	return relation{Snapshot: snapshot, name: name, serial: serial, columns: columns}
}

// release lets go of the snapshots that the run has read.
func (r *run) release() {
	for i := range r.relations {
		if c := r.relations[i].collection; c != nil {
			r.relations[i].Release()
			c.release()
		}
	}
	r.relations, r.resolver.pins = nil, nil
}

// resolver is the planner's catalog for one session, in one run. So a query is planned against the very snapshots that
// it reads, and privileges are checked whether or not its plan was cached.
type resolver struct {
	run     *run
	session *Session
	pins    []pin
}

// pin is a relation as one session sees it.
type pin struct {
	*relation
	asked  Name // An alias of one collection is that collection under another name.
	policy string
	maker  *resolver // Of a view or alias.
}

// Collection implements [plan.Catalog].
func (res *resolver) Collection(name Name) (plan.Collection, error) {
	p, err := res.pin(name)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (res *resolver) pin(name Name) (*pin, error) {
	for i := range res.pins {
		if res.pins[i].asked == name {
			return &res.pins[i], nil
		}
	}
	// A virtual collection shows only what the caller may see.
	if virtuals[name] == nil {
		if err := res.session.allow(auth.QueryData, name.Workspace); err != nil {
			return nil, err
		}
	}
	found, err := res.run.relation(name)
	if err != nil {
		return nil, err
	}
	// An alias counts as a collection of its workspace, wherever it points.
	isCollection := found.collection != nil || found.view != nil && found.view.Alias
	p := pin{relation: found, asked: name, policy: res.session.RowPolicy(name, isCollection)}
	if c := found.collection; c != nil && c.definition().rollup != nil {
		p.policy = auth.And(p.policy, c.definition().rollup.Shown())
	}
	if v := found.view; v != nil {
		p.maker = &resolver{run: res.run, session: res.session.as(v.maker)}
		if target, ok := v.target(); ok {
			inner, err := p.maker.pin(target)
			if err != nil {
				return nil, err
			}
			p.relation, p.policy = inner.relation, auth.And(p.policy, inner.policy)
		}
	}
	res.pins = append(res.pins, p)
	return &res.pins[len(res.pins)-1], nil
}

// Version implements [plan.Collection].
func (p *pin) Version() uint64 {
	version := p.serial<<24 ^ p.serial>>40 ^ p.FieldsVersion()
	if p.policy != "" {
		version ^= xxh3.HashString(p.policy)
	}
	return version
}

// Definition implements [plan.Collection].
func (p *pin) Definition() plan.Definition {
	def := plan.Definition{Columns: p.columns}
	if p.view != nil {
		def.View = &plan.Stored{SQL: p.view.SQL, Workspace: p.view.SearchIn, Catalog: p.maker}
	}
	if p.policy != "" {
		def.Policy = &plan.Stored{SQL: p.policy, Workspace: p.name.Workspace}
		if p.maker != nil && p.view == nil {
			def.Policy.Catalog = p.maker
		}
	}
	return def
}

// Tables implements [plan.Collection].
func (p *pin) Tables() []*segment.Table {
	tables := make([]*segment.Table, len(p.Parts))
	for i := range p.Parts {
		tables[i] = p.Parts[i].Table
	}
	return tables
}

// Dead implements [plan.Keyed].
func (p *pin) Dead() (gone []*dead.Set) {
	for i := 0; p.collection != nil && i < len(p.Parts); i++ {
		gone = append(gone, p.Parts[i].Dead)
	}
	return gone
}

// workspace returns the workspace of the names that the statement gives without one.
func (r *run) workspace() string { return cmp.Or(r.query.Workspace, DefaultWorkspace) }
