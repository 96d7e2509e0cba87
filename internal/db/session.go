package db

import (
	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
)

// Session is a caller's access to the database. It holds no rights of its own: each call asks for the present ones, so
// a change to a role or key reaches a long-lived session with its next call.
type Session struct {
	db   *DB
	user string
	who  *auth.Principal
	via  *Session // The caller, when this is a maker's session from [Session.as].
}

func (d *DB) session(who *auth.Principal) *Session {
	user, _ := who.Name()
	return &Session{db: d, user: user, who: who}
}

// Admin returns a session that may do anything, for the process that owns the database.
func (d *DB) Admin() *Session { return &d.admin }

// Authenticate returns the session of an API key.
func (d *DB) Authenticate(key string) (*Session, error) {
	if err := d.awaitStep(); err != nil {
		return nil, err
	}
	who, err := d.keys.Authenticate(key)
	if err != nil {
		d.nobody.refused(err)
		return nil, err
	}
	return d.session(who), nil
}

// AuthenticateSCRAM returns the session of the key behind a SCRAM-SHA-256 proof, and the server's signature. The
// exchange must have used [auth.Keys.SCRAMParameters].
func (d *DB) AuthenticateSCRAM(authMessage, proof []byte) (s *Session, signature []byte, err error) {
	if err := d.awaitStep(); err != nil {
		return nil, nil, err
	}
	who, signature, err := d.keys.AuthenticateSCRAM(authMessage, proof)
	if err != nil {
		d.nobody.refused(err)
		return nil, nil, err
	}
	return d.session(who), signature, nil
}

// User returns the name of the session's user.
func (s *Session) User() string { return s.user }

// Check returns an error once the session's key has been deleted or suspended, or has expired.
func (s *Session) Check() (err error) {
	for ; s != nil && err == nil; s = s.via {
		err = s.who.Rights().Check()
	}
	return err
}

// caller returns the session that came through a door.
func (s *Session) caller() *Session {
	for s.via != nil {
		s = s.via
	}
	return s
}

// payer returns the session whose quotas a query counts against: the caller's, or for a public lambda its maker's.
func (s *Session) payer() *Session {
	for s.via != nil && s.via != &s.db.nobody {
		s = s.via
	}
	return s
}

func (s *Session) isAdmin() bool { return s.who.Rights().Full() && (s.via == nil || s.via.isAdmin()) }

// losesUpstream reports whether a row policy takes an action away because it reaches what sources read. There the rows are
// unfiltered, and a transformation could relabel them to meet the policy.
func (s *Session) losesUpstream(action auth.Action) bool {
	return action&(auth.CreateIntegration|auth.DeleteIntegration|auth.UseIntegration) != 0 && s.Scope() != ""
}

// allow is the one place where privileges are checked. The resource is a workspace, integration or virtual instance,
// and is ignored for a global action. A maker lends only the right to read: anything else, the caller must have too.
func (s *Session) allow(action auth.Action, resource string) error {
	if err := s.db.awaitStep(); err != nil {
		return err
	}
	err := s.who.Rights().Allow(action, resource)
	if err == nil && s.losesUpstream(action) {
		err = fault.New(fault.Forbidden, "the privilege %.200s is needed, which a row policy takes away", action)
	}
	if own := action &^ auth.QueryData; err == nil && s.via != nil && own != 0 {
		return s.via.allow(own, resource)
	}
	if err != nil {
		s.refused(err)
	}
	return err
}

// may is [Session.allow] for filtering a list.
func (s *Session) may(action auth.Action, resource string) bool {
	own := action &^ auth.QueryData
	return s.who.Rights().May(action, resource) && !s.losesUpstream(action) && (s.via == nil || own == 0 || s.via.may(own, resource))
}

// Maker returns what to store with an object that will read data on this session's authority.
func (s *Session) Maker() auth.Maker { return s.who.Maker() }

// As returns the session in which s uses an object: it has the present privileges of the object's maker, and the row
// policies of both.
func (s *Session) As(maker auth.Maker) *Session { return s.as(s.db.keys.Principal(maker)) }

func (s *Session) as(maker *auth.Principal) *Session {
	return &Session{db: s.db, user: s.user, who: maker, via: s}
}

// RowPolicy returns the SQL condition that the rows of a relation must meet, or "" if the session may see them all. A
// policy on every collection is left to the collections under a view.
func (s *Session) RowPolicy(name Name, isCollection bool) string {
	filter := ""
	for ; s != nil; s = s.via {
		filter = auth.And(filter, s.who.Rights().Filter(name.Workspace, name.Name, isCollection))
	}
	return filter
}

// Scope returns a string that two sessions share only if their row policies are the same. It is "" without any.
func (s *Session) Scope() string {
	scope := ""
	for ; s != nil; s = s.via {
		scope += s.who.Rights().Scope()
	}
	return scope
}
