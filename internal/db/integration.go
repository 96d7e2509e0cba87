package db

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

// Integration describes an integration, without its secrets.
type Integration struct {
	catalog.Integration
	Users []Name // The collections that use it, of those that the session may list.
}

// withoutNulls drops the members that clients send for what they leave alone.
func withoutNulls(v value.Value) value.Value {
	if v.Kind() != value.Object {
		return v
	}
	var members []value.Member
	for _, m := range v.Members() {
		if !m.Value.IsNull() {
			members = append(members, value.Member{Key: m.Key, Value: withoutNulls(m.Value)})
		}
	}
	return value.NewSortedObject(members)
}

// splitBlock decodes the members of a request that are named in plain, and returns the one that is left, if any.
func splitBlock(request value.Value, into any, plain ...string) (kind string, block value.Value, err error) {
	if request.Kind() != value.Object {
		return "", block, fault.New(fault.Invalid, "an integration or source must be an object")
	}
	var members []value.Member
	for _, m := range withoutNulls(request).Members() {
		switch {
		case slices.Contains(plain, m.Key):
			members = append(members, m)
		case kind != "":
			return "", block, fault.New(fault.Invalid, "%.40q and %.40q cannot both be given: give one of %s, beside %s",
				kind, m.Key, strings.Join(source.Names(), ", "), strings.Join(plain, ", "))
		default:
			kind, block = strings.Clone(m.Key), m.Value
		}
	}
	return kind, block, Decode(value.NewSortedObject(members), into)
}

func errNoBlock() error {
	return fault.New(fault.Invalid, "give the settings under one of %s", strings.Join(source.Names(), ", "))
}

// integrationFields are the members of an integration's request beside its block.
var integrationFields = []string{"name", "description", "is_write_enabled", locationField}

// fillIntegration applies a request to an integration, which has a name if it exists.
func (d *DB) fillIntegration(in *catalog.Integration, request value.Value) error {
	var given struct {
		Name        string  `json:"name"`
		Description *string `json:"description"`
		Writable    *bool   `json:"is_write_enabled"`
		URL         string  `json:"location_url"`
	}
	kind, block, err := splitBlock(request, &given, integrationFields...)
	override(&in.Description, given.Description)
	override(&in.Writable, given.Writable)
	switch {
	case err != nil:
		return err
	case in.Kind == "" && kind == "":
		return errNoBlock()
	case in.Kind == "":
		in.Name, in.Kind = given.Name, kind
	case given.Name != "" && given.Name != in.Name || kind != "" && kind != in.Kind || given.URL != "" && in.URL == "":
		return fault.New(fault.Invalid, "the name and kind of an integration cannot change")
	}
	if given.URL != "" {
		in.URL, err = given.URL, checkLocation(given.URL, in.Kind)
	}
	if kind == "" || err != nil {
		return err
	}
	driver, err := source.Find(kind)
	if err != nil {
		return err
	}
	text := value.AppendJSON(nil, block)
	if bytes.Contains(text, []byte(`"`+source.Hidden+`"`)) {
		return fault.New(fault.Invalid, "%s only stands for a secret; give the secrets again, or leave the block out", source.Hidden)
	}
	in.Sealed = d.vault.seal("integration "+in.Name, text)
	in.Shown, err = driver.Conceal(text)
	return err
}

// reveal returns an integration's block, or nil for none.
func (d *DB) reveal(in *catalog.Integration) ([]byte, error) {
	if in == nil {
		return nil, nil
	}
	return d.vault.open("integration "+in.Name, in.Sealed)
}

// CreateIntegration makes an integration from the object of a REST request.
func (s *Session) CreateIntegration(ctx context.Context, request value.Value) (Integration, error) {
	if err := s.allow(auth.CreateIntegration, ""); err != nil {
		return Integration{}, err
	}
	in := catalog.Integration{Object: catalog.Object{CreatedBy: s.user}}
	err := s.db.fillIntegration(&in, request)
	if err == nil {
		s.db.ddl.Lock()
		in, err = s.db.catalog.SaveIntegration(ctx, in, false)
		s.db.ddl.Unlock()
	}
	s.audit(&err, "create integration", in.Name)
	return s.describeIntegration(in), err
}

// UpdateIntegration changes an integration. A block replaces the whole of the old one, so that no stored secret can be
// sent to a new address. The sources that use it connect again.
func (s *Session) UpdateIntegration(ctx context.Context, name string, request value.Value) (Integration, error) {
	if err := s.allowBoth(auth.CreateIntegration, name); err != nil {
		return Integration{}, err
	}
	d := s.db
	d.ddl.Lock()
	in, err := d.catalog.Integration(ctx, name)
	if err == nil {
		err = d.fillIntegration(&in, request)
	}
	if err == nil {
		_, err = d.catalog.SaveIntegration(ctx, in, true)
	}
	d.ddl.Unlock()
	if s.audit(&err, "update integration", name); err == nil {
		d.followAll()
	}
	return s.describeIntegration(in), err
}

// allowBoth checks a global action and the use of an integration.
func (s *Session) allowBoth(action auth.Action, integration string) error {
	if err := s.allow(action, ""); err != nil {
		return err
	}
	return s.allow(auth.UseIntegration, integration)
}

// DeleteIntegration deletes an integration that no source uses.
func (s *Session) DeleteIntegration(ctx context.Context, name string) (Integration, error) {
	if err := s.allow(auth.DeleteIntegration, ""); err != nil {
		return Integration{}, err
	}
	s.db.ddl.Lock()
	defer s.db.ddl.Unlock()
	in, err := s.db.catalog.Integration(ctx, name)
	if err != nil {
		return Integration{}, err
	}
	shown := s.describeIntegration(in)
	if n := len(s.db.usersOf(name)); n > 0 {
		return Integration{}, fault.New(fault.Dependent, "integration %s cannot be deleted, because %d collections have sources that use it: %s",
			name, n, brieflyList(mapped(shown.Users, Name.String)))
	}
	err = s.db.catalog.DropIntegration(ctx, name)
	s.audit(&err, "delete integration", name)
	return shown, err
}

// Integration describes one integration.
func (s *Session) Integration(ctx context.Context, name string) (Integration, error) {
	if err := s.allow(auth.ListIntegrations, ""); err != nil {
		return Integration{}, err
	}
	in, err := s.db.catalog.Integration(ctx, name)
	return s.describeIntegration(in), err
}

// Integrations describes every integration.
func (s *Session) Integrations(ctx context.Context) ([]Integration, error) {
	if err := s.allow(auth.ListIntegrations, ""); err != nil {
		return nil, err
	}
	all, err := s.db.catalog.Integrations(ctx)
	return mapped(all, s.describeIntegration), err
}

func (s *Session) describeIntegration(in catalog.Integration) Integration {
	in.Sealed = nil
	return Integration{in, slices.DeleteFunc(s.db.usersOf(in.Name), func(n Name) bool { return !s.may(auth.ListResources, n.Workspace) })}
}

func (d *DB) usersOf(integration string) (users []Name) {
	for _, c := range d.acquireAll("") {
		if slices.ContainsFunc(c.definition().Sources, func(s catalog.Source) bool { return s.Integration == integration }) {
			users = append(users, c.name())
		}
		c.release()
	}
	return users
}

// useIntegration returns an integration that the session may use. Calling out without one, for "", is for those who
// could have made one.
func (s *Session) useIntegration(ctx context.Context, name, kind string) (*catalog.Integration, error) {
	if name == "" {
		return nil, s.allow(auth.CreateIntegration, "")
	}
	if err := s.allow(auth.UseIntegration, name); err != nil {
		return nil, err
	}
	in, err := s.db.catalog.Integration(ctx, name)
	if err == nil && in.URL != "" {
		err = fault.New(fault.Invalid, "%s is a location, which reaches only its own URL: give it to COPY in place of one", name)
	} else if err == nil && in.Kind != kind {
		err = fault.New(fault.Invalid, "integration %s is for %s, not %.40s", name, in.Kind, kind)
	}
	return &in, err
}
