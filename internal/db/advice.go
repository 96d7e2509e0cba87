package db

import (
	"fmt"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/syntax"
)

func init() {
	defineSystem("advice", func(r *run) ([]Advice, error) { return r.session.clusterAdvice(&r.ctx) })
	handle(func(r *run, _ *syntax.ShowAdvice) error {
		r.stats.Tag = "SHOW"
		return shown["advice"](r)
	})
}

// Advice is one thing that self-tuning did, or thought better of.
type Advice struct {
	Workspace  string    `json:"workspace"`
	Collection string    `json:"collection"`
	At         time.Time `json:"at,omitzero"`
	Action     string    `json:"action"` // created, dropped or declined.
	Kind       string    `json:"kind"`
	Name       string    `json:"name,omitempty"`
	Definition string    `json:"definition"`
	Reason     string    `json:"reason"`
	Status     string    `json:"status,omitempty"` // Of what was created and still exists.
}

func orderDefinition(order string) index.Definition {
	return index.Definition{Kind: exec.PrimaryIndex, Options: map[string]string{exec.OptionOf: order}}
}

func newAdvice(action string, def index.Definition, reason string) Advice {
	a := Advice{Action: action, Kind: def.Kind, Name: def.Name, Definition: def.Options[exec.OptionOf], Reason: reason}
	if def.Kind == exec.AggregatingKind {
		a.Kind += " index"
	}
	return a
}

// seesTuning reports whether the session may know what self-tuning made of a collection. That names fields from other
// users' queries and policies, so it must be able to read the whole collection and those queries.
func (s *Session) seesTuning(name Name) bool {
	return s.may(auth.ListResources, name.Workspace) && s.may(auth.QueryData, name.Workspace) &&
		s.may(auth.CreateQueryLogsCollection, "") && s.RowPolicy(name, true) == ""
}

// Advice lists what self-tuning has done to the collections whose tuning the session may see, oldest first in each.
func (s *Session) Advice() (all []Advice) {
	for _, c := range s.db.acquireAll("") {
		if name := c.name(); c.broken == nil && s.seesTuning(name) {
			for _, a := range s.db.adviceOn(c) {
				a.Workspace, a.Collection = name.Workspace, name.Name
				all = append(all, a)
			}
		}
		c.release()
	}
	return all
}

func (d *DB) adviceOn(c *collection) (advice []Advice) {
	d.tuner.mu.Lock()
	if w := d.tuner.workloads[c]; w != nil {
		advice = slices.Clone(w.advice)
	}
	d.tuner.mu.Unlock()
	exists := func(def index.Definition, done, segments int) {
		a := newAdvice("created", def, "it was chosen earlier")
		if a.Status = "ready"; done < segments {
			a.Status = fmt.Sprintf("%d of %d segments done", done, segments)
		}
		for i, old := range slices.Backward(advice) {
			if old.Action == a.Action && old.Kind == a.Kind && old.Definition == a.Definition {
				advice[i].Status = a.Status
				return
			}
		}
		advice = slices.Insert(advice, 0, a)
	}
	snapshot := c.shards.Local()
	defer snapshot.Release()
	for _, state := range snapshot.Indexes() {
		if state.Tuned {
			exists(state.Definition, state.Built, state.Segments)
		}
	}
	if rules := c.shards.Rules(); rules.OrderTuned {
		segments, sorted := snapshot.Sorting()
		exists(orderDefinition(rules.Order), sorted, segments)
	}
	return advice
}
