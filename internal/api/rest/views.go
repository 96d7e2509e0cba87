package rest

import (
	"context"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/value"
)

// namedBody is what the replies about views and aliases share.
type namedBody struct {
	Name         string    `json:"name"`
	Workspace    string    `json:"workspace"`
	Description  string    `json:"description"`
	State        string    `json:"state"`
	CreatorEmail string    `json:"creator_email"`
	KeyName      string    `json:"created_by_apikey_name,omitempty"`
	CreatedAt    time.Time `json:"created_at"`
	ModifiedAt   time.Time `json:"modified_at"`
}

type aliasBody struct {
	namedBody
	Collections []string `json:"collections"`
}

type viewBody struct {
	namedBody
	Path     string   `json:"path"`
	QuerySQL string   `json:"query_sql"`
	Entities []string `json:"entities"`
}

func showNamed(v db.View, state string) namedBody {
	return namedBody{v.Name, v.Workspace, v.Description, state, v.CreatedBy, v.Maker.Key, v.CreatedAt, v.ModifiedAt}
}

func showAlias(v db.View) aliasBody { return aliasIn(v, "CREATED") }

func aliasIn(v db.View, state string) aliasBody {
	return aliasBody{showNamed(v, state), showAll(v.Uses, catalog.Name.String)}
}

func viewIn(v db.View, state string) viewBody {
	return viewBody{showNamed(v, state), v.FullName().String(), v.SQL, showAll(v.Uses, catalog.Name.String)}
}

// viewAPI serves views or aliases, which differ in one field of their requests.
type viewAPI[Body any] struct {
	kind  db.ViewKind
	field string
	read  func(f *fields, body value.Value, v *db.View)
	save  func(*db.Session, context.Context, db.View, db.Saving) (db.View, error)
	show  func(v db.View, state string) Body
}

func init() {
	viewAPI[aliasBody]{db.Aliases, "collections", readAlias, (*db.Session).SaveAlias, aliasIn}.register("aliases", "an alias")
	viewAPI[viewBody]{db.Views, "query", readView, (*db.Session).SaveView, viewIn}.register("views", "a view")
}

func readView(f *fields, body value.Value, v *db.View) { v.SQL = f.requiredText(body, "query") }

func readAlias(f *fields, body value.Value, v *db.View) {
	for _, path := range f.array(body, "collections") {
		if path.Kind() != value.String {
			f.fail("collections", `an array of names such as "commons.orders"`)
			return
		}
		workspace, name, qualified := strings.Cut(path.Text(), ".")
		if !qualified {
			workspace, name = db.DefaultWorkspace, workspace
		}
		v.Uses = append(v.Uses, catalog.Name{Workspace: workspace, Name: name})
	}
}

func (api viewAPI[Body]) register(plural, singular string) {
	update := &shape{name: "the request", known: []string{api.field, "description"}}
	create := &shape{name: "the request", known: []string{"name", api.field, "description"}}
	all, one := "ws/{ws}/"+plural, "ws/{ws}/"+plural+"/{name}"
	register(
		route{pattern: "GET " + plural, handle: api.list, summary: "List all " + plural, reply: data[[]Body]{}},
		route{pattern: "GET " + all, handle: api.list, summary: "List a workspace's " + plural, reply: data[[]Body]{}},
		route{pattern: "POST " + all, handle: api.saver(create), summary: "Create " + singular, body: create, reply: data[Body]{}},
		route{pattern: "GET " + one, handle: api.get, summary: "Describe " + singular, reply: data[Body]{}},
		route{pattern: "POST " + one, handle: api.saver(update), summary: "Change " + singular, body: update, reply: data[Body]{}},
		route{pattern: "DELETE " + one, handle: api.delete, summary: "Delete " + singular, reply: data[Body]{}},
	)
}

func (c call) viewName() db.Name {
	return db.Name{Workspace: c.r.PathValue("ws"), Name: c.r.PathValue("name")}
}

func (api viewAPI[Body]) saver(request *shape) func(call) error {
	return func(c call) error {
		body, err := c.readObject(request)
		f, name := fields{err}, c.viewName()
		updating := name.Name != ""
		if !updating {
			name.Name = f.requiredText(body, "name")
		}
		v := db.View{Workspace: name.Workspace, Object: catalog.Object{Name: name.Name, Description: f.text(body, "description")}}
		if api.read(&f, body, &v); f.err != nil {
			return f.err
		}
		v, err = api.save(c.session, c.r.Context(), v, db.Saving{Replace: updating, MustExist: updating})
		return c.replyData(api.show(v, "CREATED"), err)
	}
}

func (api viewAPI[Body]) list(c call) error {
	all, err := c.session.Views(c.r.Context(), api.kind, c.r.PathValue("ws"))
	return c.replyData(showAll(all, func(v db.View) Body { return api.show(v, "CREATED") }), err)
}

func (api viewAPI[Body]) get(c call) error {
	v, err := c.session.View(api.kind, c.viewName())
	return c.replyData(api.show(v, "CREATED"), err)
}

func (api viewAPI[Body]) delete(c call) error {
	v, err := c.session.DeleteView(c.r.Context(), api.kind, c.viewName())
	return c.replyData(api.show(v, "DELETED"), err)
}
