package db

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	pgCatalog         = "pg_catalog"
	informationSchema = "information_schema"

	// OIDs that PostgreSQL fixes, and that clients have built in.
	oidOwner, oidCatalog, oidDatabase  = 10, 11, 5
	oidClass, oidNamespace             = 1259, 2615
	oidHeap, oidBtree, firstObjectsOID = 2, 403, 16384
)

// pgState is what a run knows of the objects that its session may see. It is found when first needed.
type pgState struct {
	objectsOnce sync.Once
	objects     *pgObjects
	listing     bool // The run only finds the columns of a relation, for the catalog.
}

// pgObjects is the workspaces and relations, with OIDs that follow from their identity and so outlast a restart.
type pgObjects struct {
	err        error
	namespaces []*pgObject
	relations  []*pgObject
	byOID      map[int64]*pgObject
	byName     map[Name]*pgObject
}

// pgObject is a workspace, a relation, or a table's primary key or check.
type pgObject struct {
	Name
	oid, namespace int64
	kind           string // As relkind has it; or n for a workspace, p for a primary key and c for a check.
	description    string
	definition     string // Of a view, key or check.
	documents      int64
	bytes          int64
	schema         catalog.Schema
	of             *pgObject   // The table of an index or constraint.
	index          *pgObject   // Of a table that has a primary key, and of that key.
	constraints    []*pgObject // Of a table.
	columns        []pgColumn  // See columnsOf.
}

type pgColumn struct {
	catalog.Column
	of *PGType
}

func (all *pgObjects) add(identity string, o *pgObject) *pgObject {
	if o.oid == 0 {
		o.oid = firstObjectsOID + int64(xxh3.HashString(identity)%(1<<30))
	}
	for all.byOID[o.oid] != nil {
		o.oid++
	}
	switch all.byOID[o.oid] = o; o.kind {
	case "n":
		all.namespaces, all.byName[o.Name] = append(all.namespaces, o), o
	case "r", "v", "i":
		if space := all.byName[Name{Name: o.Workspace}]; space != nil {
			o.namespace = space.oid
		}
		if all.relations = append(all.relations, o); all.byName[o.Name] == nil || o.kind != "i" {
			all.byName[o.Name] = o
		}
	}
	return o
}

func (all *pgObjects) addCollection(c *Collection) {
	t := all.add(c.ID, &pgObject{Name: Name(c.FullName()), kind: "r", description: c.Description, documents: c.Documents, bytes: c.Bytes, schema: c.Schema})
	constraint := func(suffix, kind, definition string) *pgObject {
		o := all.add(c.ID+suffix, &pgObject{Name: Name{Workspace: c.Workspace, Name: c.Name + suffix}, kind: kind, definition: definition, of: t, namespace: t.namespace})
		if kind != "i" {
			t.constraints = append(t.constraints, o)
		}
		return o
	}
	if len(c.Columns) == 0 {
		t.schema.PrimaryKey = []string{document.ID}
	}
	if key := mapped(t.schema.PrimaryKey, syntax.QuoteName); len(key) > 0 {
		t.index = constraint("_pkey", "i", spellList("CREATE UNIQUE INDEX "+syntax.QuoteName(c.Name+"_pkey")+" ON "+spellName(c.FullName())+" USING btree ", key))
		constraint("_pkey", "p", spellList("PRIMARY KEY ", key)).index = t.index
	}
	for i, check := range c.Checks {
		constraint("_check"+strconv.Itoa(i+1), "c", "CHECK (("+check+"))")
	}
}

func (r *run) pgObjects() (*pgObjects, error) {
	r.objectsOnce.Do(func() {
		r.objects = &pgObjects{byOID: map[int64]*pgObject{}, byName: map[Name]*pgObject{}}
		r.objects.err = r.objects.find(r)
	})
	return r.objects, r.objects.err
}

func (all *pgObjects) find(r *run) error {
	all.add("", &pgObject{Name: Name{Name: pgCatalog}, kind: "n", oid: oidCatalog})
	all.add(informationSchema, &pgObject{Name: Name{Name: informationSchema}, kind: "n"})
	for _, name := range slices.SortedFunc(maps.Keys(virtuals), func(a, b Name) int { return compareNames(catalog.Name(a), catalog.Name(b)) }) {
		if name.Workspace != SystemWorkspace {
			all.add(name.String(), &pgObject{Name: name, kind: "v", oid: map[string]int64{"pg_class": oidClass, "pg_namespace": oidNamespace}[name.Name]})
		}
	}
	workspaces, err := r.db.catalog.Workspaces(&r.ctx)
	if err != nil {
		return err
	}
	for _, w := range workspaces {
		// Drivers read the catalog as they connect, so a key that is confined to some workspaces must get those.
		if listed := r.session.may(auth.ListWorkspaces, ""); listed || r.session.may(auth.ListResources, w.Name) {
			o := all.add("workspace "+w.Name, &pgObject{Name: Name{Name: w.Name}, kind: "n"})
			if listed {
				o.description = w.Description
			}
		}
	}
	collections, err := r.session.Collections(&r.ctx, "")
	for i := range collections {
		all.addCollection(&collections[i])
	}
	for _, kind := range []ViewKind{Views, Aliases} {
		views, failure := r.session.Views(&r.ctx, kind, "")
		for _, v := range views {
			all.add(v.ID, &pgObject{Name: Name(v.FullName()), kind: "v", description: v.Description, definition: v.SQL})
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// columnsOf returns the columns that * gives for a relation; none if the session may not read it.
func (r *run) columnsOf(o *pgObject) []pgColumn {
	if o.columns != nil || o.kind == "i" {
		return o.columns
	}
	o.columns = []pgColumn{}
	_ = r.session.aside(&r.ctx, func(inner *run) error {
		inner.listing, inner.query.SQL = true, "SELECT * FROM "+spellName(catalog.Name(o.Name))
		p, err := inner.planQuery()
		if err != nil {
			return err
		}
		l, err := inner.layOut(p, nil)
		if err != nil {
			return err
		}
		for i, c := range l.columns {
			column := catalog.Column{Name: c.Name, NotNull: o.kind == "r" && c.Name == document.ID}
			if len(l.columns) == len(o.schema.Columns) {
				column = o.schema.Columns[i]
			}
			o.columns = append(o.columns, pgColumn{column, c.Type})
		}
		return nil
	})
	return o.columns
}

// keyOf returns the numbers of the columns of a table's primary key.
func (r *run) keyOf(t *pgObject) []int {
	return mapped(t.schema.PrimaryKey, func(name string) int {
		return 1 + slices.IndexFunc(r.columnsOf(t), func(c pgColumn) bool { return c.Name == name })
	})
}

// modifier returns PostgreSQL's atttypmod.
func (c *pgColumn) modifier() int {
	const header = 4
	switch {
	case c.Length > 0 && c.of == PGVarchar:
		return c.Length + header
	case c.Length > 0 && c.of == PGNumeric:
		return c.Length<<16 | c.Scale + header
	}
	return -1
}

func formatType(oid, modifier value.Value) value.Value {
	oid, _ = value.TryCast(oid, value.Int)
	t, size := pgTypes[uint32(oid.Word())], modifier.Word()-4
	switch {
	case oid.IsNull():
		return value.NewNull()
	case t == nil:
		return value.NewString("???")
	case t == PGVarchar && size > 0:
		return value.NewString(fmt.Sprintf("%s(%d)", t.spelt, size))
	case t == PGNumeric && size > 0:
		return value.NewString(fmt.Sprintf("%s(%d,%d)", t.spelt, size>>16, size&0xffff))
	}
	return value.NewString(t.spelt)
}

func (r *run) database() string {
	if c := r.query.conn; c != nil && c.database != "" {
		return c.database
	}
	return "basalt"
}

// pgValue returns the value of a Go bool, integer, string or slice of those. Nil is null.
func pgValue(x any) value.Value {
	switch x := x.(type) {
	case bool:
		return value.NewBool(x)
	case int:
		return value.NewInt(int64(x))
	case int64:
		return value.NewInt(x)
	case uint32:
		return value.NewInt(int64(x))
	case float64:
		return value.NewFloat(x)
	case string:
		return value.NewString(x)
	case []int:
		return value.NewArray(mapped(x, func(i int) value.Value { return pgValue(i) }))
	case []string:
		return value.NewArray(mapped(x, value.NewString))
	}
	return value.NewNull()
}

// unlessEmpty returns nil for an empty string.
func unlessEmpty(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// Answer implements [function.Session].
func (r *run) Answer(function string, args []value.Value) (value.Value, error) {
	c := r.query.conn
	switch function {
	case "version":
		return pgValue("PostgreSQL " + pgVersion + " (Basalt)"), nil
	case "current_database":
		return pgValue(r.database()), nil
	case "current_schema":
		return pgValue(r.workspace()), nil
	case "current_schemas":
		if args[0].Bool() {
			return pgValue([]string{pgCatalog, r.workspace()}), nil
		}
		return pgValue([]string{r.workspace()}), nil
	case "current_user", "pg_get_userbyid":
		return pgValue(r.session.user), nil
	case "pg_backend_pid":
		if c == nil {
			return pgValue(0), nil
		}
		return pgValue(c.process), nil
	case "set_config":
		if c == nil {
			return value.Value{}, fault.New(fault.Unsupported, "settings belong to a PostgreSQL connection")
		}
		return args[1], c.set(args[0].Text(), args[1].Text(), args[2].Kind() == value.Bool && args[2].Bool())
	case "current_setting":
		text, err := c.get(args[0].Text())
		if err != nil && len(args) > 1 && args[1].Bool() {
			return value.NewNull(), nil
		}
		return pgValue(text), err
	case "format_type":
		return formatType(args[0], args[1]), nil
	case "regtype", "to_regtype":
		return regtype(function, args[0])
	}
	all, err := r.pgObjects()
	if err != nil {
		return value.Value{}, err
	}
	return r.answerOfObject(all, function, args)
}

func regtype(function string, arg value.Value) (value.Value, error) {
	if arg.Kind() == value.Int {
		return formatType(arg, value.Value{}), nil
	}
	name := strings.TrimPrefix(strings.ToLower(arg.Text()), pgCatalog+".")
	for _, t := range pgTypes {
		if t.Name == name || t.spelt == name || t.Elem != nil && t.Elem.Name+"[]" == name {
			return pgValue(t.OID), nil
		}
	}
	if function == "to_regtype" {
		return value.NewNull(), nil
	}
	return value.Value{}, fault.New(fault.Query, "unknown type %.100q", name)
}

// pgObject returns what an OID or a name stands for, or nil.
func (r *run) pgObject(all *pgObjects, arg value.Value, isWorkspace bool) *pgObject {
	if oid, ok := value.TryCast(arg, value.Int); ok {
		return all.byOID[oid.Word()]
	}
	if arg.Kind() != value.String {
		return nil
	}
	space, name, qualified := strings.Cut(strings.ReplaceAll(arg.Text(), `"`, ""), ".")
	switch {
	case isWorkspace:
		return all.byName[Name{Name: space}]
	case qualified:
		return all.byName[Name{Workspace: space, Name: name}]
	}
	return cmp.Or(all.byName[Name{Workspace: pgCatalog, Name: space}], all.byName[Name{Workspace: r.workspace(), Name: space}])
}

func (r *run) answerOfObject(all *pgObjects, function string, args []value.Value) (value.Value, error) {
	if strings.HasPrefix(function, "has_") {
		args = args[len(args)-2:]
	}
	o := r.pgObject(all, args[0], strings.HasSuffix(function, "regnamespace") || function == "has_schema_privilege")
	byName := strings.HasPrefix(function, "reg") && args[0].Kind() == value.String
	switch {
	case o == nil && byName:
		return value.Value{}, fault.New(fault.NotFound, "relation or workspace %s does not exist", args[0].Brief())
	case o == nil:
		return value.NewNull(), nil
	case byName || strings.HasPrefix(function, "to_"):
		return pgValue(o.oid), nil
	}
	visible := o.Workspace == pgCatalog || o.Workspace == r.workspace()
	switch function {
	case "regclass", "regnamespace":
		if visible || o.Workspace == "" {
			return pgValue(syntax.QuoteName(o.Name.Name)), nil
		}
		return pgValue(spellName(catalog.Name(o.Name))), nil
	case "pg_table_is_visible":
		return pgValue(visible), nil
	case "obj_description":
		return pgValue(unlessEmpty(o.description)), nil
	case "pg_table_size":
		return pgValue(o.bytes), nil
	case "has_table_privilege", "has_schema_privilege":
		workspace := cmp.Or(o.Workspace, o.Name.Name)
		privileges, _ := value.TryCast(args[1], value.String)
		return pgValue(slices.ContainsFunc(strings.Split(strings.ToUpper(privileges.Text()), ","), func(privilege string) bool {
			system := workspace == pgCatalog || workspace == informationSchema
			switch strings.TrimSpace(privilege) {
			case "SELECT", "USAGE":
				return system || r.session.may(auth.QueryData, workspace)
			case "CREATE":
				return !system && r.session.may(auth.CreateCollection, workspace)
			}
			return !system && r.session.may(auth.WriteData, workspace)
		})), nil
	case "pg_get_indexdef":
		if len(args) > 1 && o.kind == "i" && args[1].Kind() == value.Int && args[1].Word() > 0 {
			return pgValue(o.of.schema.PrimaryKey).Element(args[1].Word()), nil
		}
	}
	return pgValue(unlessEmpty(o.definition)), nil
}
