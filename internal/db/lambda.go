package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/value"
)

// LatestTag always names a lambda's newest version.
const LatestTag = "latest"

const (
	versionPrefix = "lambda/version/"
	tagsPrefix    = "lambda/tags/"

	maxVersions    = 1000
	maxTags        = 1000
	maxDescription = 4096
)

// LambdaSpec is what a user gives of a lambda's version.
type LambdaSpec struct {
	SQL         string      `json:"sql"`
	Defaults    []Parameter `json:"-"`
	Description string      `json:"description"`
	Public      bool        `json:"-"`
}

// LambdaVersion is one immutable version of a stored statement. It reads with its maker's privileges, under the row
// policies of both its maker and its caller.
type LambdaVersion struct {
	LambdaSpec
	Lambda    Name       `json:"lambda"`
	Version   string     `json:"version"`
	Serial    int        `json:"serial"`
	Encoded   []byte     `json:"defaults"` // The defaults as one object, in a form that keeps their types.
	Reads     []Name     `json:"reads"`
	PublicID  string     `json:"public_id"` // A secret: whoever has it may execute the version.
	Maker     auth.Maker `json:"maker"`
	CreatedAt time.Time  `json:"created_at"`

	path     string
	defaults []value.Member
	maker    *auth.Principal
	usage    *lambdaUsage
}

// Path returns workspace.name::version, or "" for nil.
func (v *LambdaVersion) Path() string {
	if v == nil {
		return ""
	}
	return v.path
}

func (v *LambdaVersion) entry() string { return versionPrefix + v.path }

// lambdaUsage is a version's last execution and last failure since the server started, to the second.
type lambdaUsage struct{ ran, failed atomic.Pointer[Execution] }

// Execution is one use of a lambda.
type Execution struct {
	At   time.Time
	User string
	Kind fault.Kind // Of a failure. Its message is left out, since it may quote another caller's data.
}

func (u *lambdaUsage) note(r *run, err error) {
	last, user := &u.ran, r.session.user
	if err != nil {
		last = &u.failed
	}
	if e := last.Load(); e == nil || e.At.Unix() != r.started.Unix() {
		last.Store(&Execution{r.started.UTC().Truncate(time.Second), user, fault.KindOf(err)})
	}
}

// LastUse returns the last execution that succeeded and the last that failed. Either may be nil.
func (v *LambdaVersion) LastUse() (ran, failed *Execution) {
	return v.usage.ran.Load(), v.usage.failed.Load()
}

// Lambda is the versions of a stored statement, and its tags. A published one is replaced, never changed, so that a
// caller sees a tag either before or after it moves.
type Lambda struct {
	Name
	Versions []*LambdaVersion // Oldest first, and never empty.
	Tags     map[string]*LambdaVersion
}

// storedTags is a lambda's tags in the meta store.
type storedTags struct {
	Lambda Name              `json:"lambda"`
	Tags   map[string]string `json:"tags"`
}

// Selector picks a lambda's version: by Version if there is one, else by Tag.
type Selector struct {
	Name
	Version, Tag string
}

// Pick returns the version that a selector names.
func (l *Lambda) Pick(sel Selector) (*LambdaVersion, error) {
	if sel.Version == "" {
		if v := l.Tags[cmp.Or(sel.Tag, LatestTag)]; v != nil {
			return v, nil
		}
		return nil, fault.New(fault.NotFound, "lambda %s has no tag %.120q", l.Name, sel.Tag)
	}
	for _, v := range slices.Backward(l.Versions) {
		if v.Version == sel.Version {
			return v, nil
		}
	}
	return nil, fault.New(fault.NotFound, "lambda %s has no version %.120q", l.Name, sel.Version)
}

// TagsOf returns the tags on a version, in order.
func (l *Lambda) TagsOf(v *LambdaVersion) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Tags)), func(tag string) bool { return l.Tags[tag] != v })
}

// lambdas holds every lambda. It changes under DB.ddl, and is read without a lock.
type lambdas struct {
	byName sync.Map // From a Name to its *Lambda.
	public sync.Map // From a public id to its *LambdaVersion.
}

func (ls *lambdas) get(name Name) (*Lambda, error) {
	if l, ok := ls.byName.Load(name); ok {
		return l.(*Lambda), nil
	}
	return nil, fault.New(fault.NotFound, "lambda %.220q does not exist", name.String())
}

func (ls *lambdas) all() (list []*Lambda) {
	for _, l := range ls.byName.Range {
		list = append(list, l.(*Lambda))
	}
	slices.SortFunc(list, func(a, b *Lambda) int { return cmp.Compare(a.String(), b.String()) })
	return list
}

func (d *DB) prepareVersion(v *LambdaVersion) error {
	v.path, v.maker, v.usage = v.Lambda.String()+"::"+v.Version, d.keys.Principal(v.Maker), new(lambdaUsage)
	defaults, err := value.DecodeBinary(string(v.Encoded))
	v.defaults, v.Defaults = defaults.Members(), nil
	for _, m := range v.defaults {
		v.Defaults = append(v.Defaults, Parameter{m.Key, m.Value.Kind().String(), m.Value})
	}
	return err
}

// applyLambdas loads the lambdas whose tags were stored, which every change to a lambda does.
func (d *DB) applyLambdas(_ context.Context, state meta.Reader, changes []meta.Pair) error {
	for _, pair := range changes {
		full := pair.Key[len(tagsPrefix):]
		workspace, name, _ := strings.Cut(full, ".")
		l := &Lambda{Name: Name{Workspace: workspace, Name: name}, Tags: map[string]*LambdaVersion{}}
		old, missing := d.lambdas.get(l.Name)
		if missing != nil {
			old = &Lambda{}
		}
		if pair.Value != nil {
			if err := d.loadLambda(state, pair, old, l); err != nil {
				return err
			}
		}
		d.lambdas.publish(old, l)
	}
	return nil
}

// loadLambda fills l, and keeps the versions that old has already, with their use.
func (d *DB) loadLambda(state meta.Reader, tags meta.Pair, old, l *Lambda) error {
	prefix := versionPrefix + l.String() + "::"
	versions, err := state.List(prefix)
	if err != nil {
		return err
	}
	for _, pair := range versions {
		v, missing := old.Pick(Selector{Version: pair.Key[len(prefix):]})
		if missing != nil {
			if v, err = meta.Decode[*LambdaVersion](pair); err == nil {
				err = d.prepareVersion(v)
			}
			if err != nil {
				return err
			}
		}
		l.Versions = append(l.Versions, v)
	}
	slices.SortFunc(l.Versions, func(a, b *LambdaVersion) int { return a.Serial - b.Serial })
	stored, err := meta.Decode[storedTags](tags)
	for tag, version := range stored.Tags {
		l.Tags[tag], _ = l.Pick(Selector{Version: version})
	}
	return err
}

func (ls *lambdas) publish(old, l *Lambda) {
	for _, v := range old.Versions {
		if v.PublicID != "" && !slices.Contains(l.Versions, v) {
			ls.public.Delete(v.PublicID)
		}
	}
	for _, v := range l.Versions {
		if v.PublicID != "" {
			ls.public.Store(v.PublicID, v)
		}
	}
	if len(l.Versions) == 0 {
		ls.byName.Delete(l.Name)
	} else {
		ls.byName.Store(l.Name, l)
	}
}

// changeLambda calls edit on a copy of a lambda, which is empty if there is none, and commits what it leaves.
func (s *Session) changeLambda(ctx context.Context, action auth.Action, name Name, edit func(l *Lambda, missing error) error) error {
	if err := s.allow(action, name.Workspace); err != nil {
		return err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	old, missing := d.lambdas.get(name)
	if missing != nil {
		old = &Lambda{Name: Name{Workspace: strings.Clone(name.Workspace), Name: strings.Clone(name.Name)}, Tags: map[string]*LambdaVersion{}}
	}
	l := &Lambda{Name: old.Name, Versions: slices.Clone(old.Versions), Tags: maps.Clone(old.Tags)}
	if err := edit(l, missing); err != nil {
		return err
	}
	changes := map[string]any{tagsPrefix + name.String(): nil}
	if n := len(l.Versions); n > 0 {
		l.Tags[LatestTag] = l.Versions[n-1]
		stored := storedTags{name, map[string]string{}}
		for tag, v := range l.Tags {
			stored.Tags[tag] = v.Version
		}
		changes[tagsPrefix+name.String()] = stored
	}
	for _, v := range old.Versions {
		changes[v.entry()] = nil
	}
	for _, v := range l.Versions {
		if _, kept := changes[v.entry()]; kept {
			delete(changes, v.entry())
		} else {
			changes[v.entry()] = v
		}
	}
	if err := d.schedules.need(l); err != nil {
		return err
	}
	if err := meta.Save(ctx, d.meta, changes); err != nil {
		return err
	}
	d.lambdas.publish(old, l)
	return nil
}

// SaveMode says what saving a version does when the lambda exists, and when it does not.
type SaveMode struct{ Create, Update bool }

// SaveLambda adds a version, which becomes the latest. The statement must be one that the session could run now.
func (s *Session) SaveLambda(ctx context.Context, name Name, spec LambdaSpec, mode SaveMode) (v *LambdaVersion, err error) {
	if err := s.allow(auth.CreateQueryLambda, name.Workspace); err != nil {
		return nil, err
	}
	if v, err = s.newVersion(ctx, name, spec); err != nil {
		return nil, err
	}
	defer s.audit(&err, "create lambda version", v.path)
	return v, s.changeLambda(ctx, auth.CreateQueryLambda, name, func(l *Lambda, missing error) error {
		switch {
		case missing != nil && !mode.Create:
			return missing
		case missing == nil && !mode.Update:
			return fault.New(fault.Exists, "lambda %s already exists", name)
		case len(l.Versions) >= maxVersions:
			return fault.New(fault.Conflict, "lambda %s has %d versions: delete some", name, maxVersions)
		case missing == nil:
			v.Serial = l.Tags[LatestTag].Serial + 1
		}
		l.Versions = append(l.Versions, v)
		_, err := s.db.catalog.Workspace(ctx, name.Workspace)
		return err
	})
}

func (s *Session) newVersion(ctx context.Context, name Name, spec LambdaSpec) (*LambdaVersion, error) {
	if len(spec.Description) > maxDescription {
		return nil, fault.New(fault.Invalid, "a description may have at most %d bytes", maxDescription)
	}
	defaults, err := Bind(spec.Defaults, nil)
	if err = cmp.Or(auth.CheckName("lambda", name.Name), err); err != nil {
		return nil, err
	}
	valid, err := s.Validate(ctx, Query{SQL: spec.SQL, Params: defaults})
	switch {
	case err != nil:
		return nil, err
	case valid.Kind == OtherCommand:
		return nil, fault.New(fault.Invalid, "a lambda holds a query, INSERT, UPDATE or DELETE")
	case spec.Public && valid.Kind != Reading:
		return nil, fault.New(fault.Invalid, "a public lambda cannot write")
	}
	var id [8]byte
	_, _ = rand.Read(id[:]) // Documented never to fail.
	v := &LambdaVersion{
		LambdaSpec: spec, Lambda: name, Version: hex.EncodeToString(id[:]), Reads: valid.Named, Maker: s.Maker(),
		CreatedAt: time.Now().UTC().Truncate(time.Second),
	}
	var members []value.Member
	for name, v := range defaults {
		members = append(members, value.Member{Key: name, Value: v})
	}
	v.Encoded = value.AppendBinary(nil, value.NewObject(members))
	if spec.Public {
		if err := s.allow(auth.ExportData, ""); err != nil {
			return nil, err
		}
		v.PublicID = strings.ToLower(rand.Text())
	}
	return v, s.db.prepareVersion(v)
}

// DeleteLambda deletes a lambda that no schedule runs, and returns what it was.
func (s *Session) DeleteLambda(ctx context.Context, name Name) (was Lambda, err error) {
	defer s.audit(&err, "delete lambda", name)
	err = s.changeLambda(ctx, auth.DeleteQueryLambda, name, func(l *Lambda, missing error) error {
		was, *l = *l, Lambda{Name: l.Name}
		return missing
	})
	return was, err
}

// DeleteLambdaVersion deletes a version that has no tag but latest. The last version takes the lambda with it.
func (s *Session) DeleteLambdaVersion(ctx context.Context, sel Selector) (v *LambdaVersion, err error) {
	defer s.audit(&err, "delete lambda version", sel.String()+"::"+sel.Version)
	err = s.changeLambda(ctx, auth.DeleteQueryLambda, sel.Name, func(l *Lambda, missing error) error {
		if v, err = l.Pick(sel); err != nil {
			return cmp.Or(missing, err)
		}
		delete(l.Tags, LatestTag)
		if tags := l.TagsOf(v); len(tags) > 0 {
			return fault.New(fault.Dependent, "version %s is tagged %s: move or delete the tag first", v.Version, strings.Join(tags, ", "))
		}
		l.Versions = slices.DeleteFunc(l.Versions, func(other *LambdaVersion) bool { return other == v })
		return nil
	})
	return v, err
}

var errLatest = fault.New(fault.Invalid, "the tag %s always names the newest version", LatestTag)

// TagLambda puts a tag on a version, moving it if need be. With no version it deletes the tag.
func (s *Session) TagLambda(ctx context.Context, sel Selector) (v *LambdaVersion, err error) {
	action, verb := auth.CreateQueryLambda, "set lambda tag"
	if sel.Version == "" {
		action, verb = auth.DeleteQueryLambda, "delete lambda tag"
	}
	defer s.audit(&err, verb, strings.TrimSpace(sel.String()+" "+sel.Tag+" "+sel.Version))
	err = s.changeLambda(ctx, action, sel.Name, func(l *Lambda, missing error) error {
		v, err = l.Pick(sel)
		switch err = cmp.Or(missing, auth.CheckName("tag", sel.Tag), err); {
		case err != nil:
			return err
		case sel.Tag == LatestTag:
			return errLatest
		case sel.Version == "":
			delete(l.Tags, sel.Tag)
		case len(l.Tags) >= maxTags && l.Tags[sel.Tag] == nil:
			return fault.New(fault.Conflict, "lambda %s has %d tags: delete some", sel.Name, maxTags)
		default:
			l.Tags[strings.Clone(sel.Tag)] = v
		}
		return nil
	})
	return v, err
}

// Lambda describes one lambda.
func (s *Session) Lambda(name Name) (*Lambda, error) {
	if err := s.allow(auth.ListResources, name.Workspace); err != nil {
		return nil, err
	}
	return s.db.lambdas.get(name)
}

// Lambdas lists the lambdas of a workspace, or for "" all that the session may list, by name.
func (s *Session) Lambdas(ctx context.Context, workspace string) ([]*Lambda, error) {
	if err := s.allowListing(ctx, workspace); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.db.lambdas.all(), func(l *Lambda) bool {
		return workspace != "" && l.Workspace != workspace || !s.may(auth.ListResources, l.Workspace)
	}), nil
}

// PublicID returns a version's public id, if the session could have made such a link itself. To anybody else the link
// would be a way round their own privileges and row policies.
func (s *Session) PublicID(v *LambdaVersion) string {
	if !s.may(auth.ExecuteQueryLambda|auth.CreateQueryLambda|auth.ExportData, v.Lambda.Workspace) || s.Scope() != v.maker.Rights().Scope() && s.Scope() != "" {
		return ""
	}
	return v.PublicID
}

// OpenLambda fills q with a lambda's statement and parameters, and returns the session in which to run it.
func (s *Session) OpenLambda(sel Selector, params []Parameter, q *Query) (*Session, error) {
	if err := s.allow(auth.ExecuteQueryLambda, sel.Workspace); err != nil {
		return nil, err
	}
	l, err := s.db.lambdas.get(sel.Name)
	if err != nil {
		return nil, err
	}
	v, err := l.Pick(sel)
	if err != nil {
		return nil, err
	}
	return s.open(v, params, q)
}

// OpenPublicLambda is [Session.OpenLambda] for a caller with a public link and no key.
func (d *DB) OpenPublicLambda(id string, params []Parameter, q *Query) (*Session, error) {
	found, ok := d.lambdas.public.Load(id)
	if !ok || !found.(*LambdaVersion).maker.Rights().May(auth.ExportData, "") {
		return nil, fault.New(fault.NotFound, "there is no such public lambda")
	}
	return d.nobody.open(found.(*LambdaVersion), params, q)
}

func (s *Session) open(v *LambdaVersion, params []Parameter, q *Query) (_ *Session, err error) {
	q.SQL, q.lambda = v.SQL, v
	q.Params, err = Bind(params, v.defaults)
	return s.as(v.maker), err
}

// Lambda returns the path of the lambda that a statement came from, or "".
func (l *Label) Lambda() string { return l.lambda.Path() }

func init() {
	dependents, occupants = append(dependents, (*DB).lambdasOn), append(occupants, (*DB).lambdasIn)
}

// lambdasOn names the lambdas with a tagged version that reads a relation. An untagged version is only history.
func (d *DB) lambdasOn(relation Name) (names []string) {
	for _, l := range d.lambdas.all() {
		for _, v := range l.Tags {
			if slices.Contains(v.Reads, relation) {
				names = append(names, "lambda "+l.String())
				break
			}
		}
	}
	return names
}

func (d *DB) lambdasIn(workspace string) (names []string) {
	for _, l := range d.lambdas.all() {
		if l.Workspace == workspace {
			names = append(names, "lambda "+l.String())
		}
	}
	return names
}
