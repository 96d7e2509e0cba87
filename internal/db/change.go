package db

import (
	"cmp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// ownWorkspace holds the relations that a statement makes for itself. No stored workspace can have its name.
const ownWorkspace = "_statement"

// change is a statement that writes documents, all in one transaction.
type change struct {
	*run
	*syntax.Change
	collection *collection
	table      *table // Nil if no columns are declared.
	target     ingest.Target
	held       *heldWrite                                     // Set inside a transaction.
	given      func(add func(docs []value.Value) error) error // Gives the documents to insert, in place of a query.

	added    int              // Changes so far.
	returned *segment.Builder // The documents for RETURNING,
	changeOf []int            // and for each, the number of its change.
	uncount  int              // Changes that are not rows of the statement.
	lease    memory.Lease     // For the documents that its clauses hold.
}

// change runs fn, which sets r.stats.Affected and Offset, and then replies.
func (r *run) change(s *syntax.Change, verb string, fn func(*change) error) error {
	return r.write(s.Table, func(c *collection) error {
		defer c.admit()()
		ch := &change{run: r, Change: s, collection: c, table: c.definition().table, target: c.target(), lease: r.budget().Lease()}
		defer ch.lease.Release()
		if err := fn(ch); err != nil {
			return err
		}
		r.stats.Written = c.name()
		if s.Returning != nil {
			return ch.replyReturning()
		}
		name := "num_docs_" + verb
		if err := r.start(Header{Columns: []string{name}, Silent: true}); err != nil {
			return err
		}
		r.stats.Rows = 1
		return r.out.Row([]value.Member{{Key: name, Value: value.NewInt(r.stats.Affected)}})
	})
}

// write runs fn on the collection that a statement writes to. An alias of one collection stands for it, but lends no
// privilege.
func (r *run) write(t *syntax.Table, fn func(*collection) error) error {
	var c *collection
	err := r.steadily(func() (err error) {
		name := r.nameOf(t)
		if err := r.session.allow(auth.WriteData, name.Workspace); err != nil {
			return err
		}
		if alias, err := r.db.view(Aliases, name); err == nil {
			if len(alias.Uses) > 1 {
				return r.errorAt(t.Pos, fault.Invalid, "alias %s stands for several collections, so it cannot be written to", name)
			}
			name = Name(alias.Uses[0])
			if err := r.session.allow(auth.WriteData, name.Workspace); err != nil {
				return err
			}
		}
		c, err = r.db.acquire(name)
		return err
	})
	if err != nil {
		return err
	}
	defer c.release()
	if err := r.opened(c.name(), c.shards.Offset()); err != nil {
		return err
	}
	return fn(c)
}

// transact commits what fn adds.
func (ch *change) transact(fn func(ingest.Txn) error) (shard.Result, error) {
	if tx := ch.holding(); tx != nil {
		return ch.holdIn(tx, false, ch.attempt(fn))
	}
	return ch.target.Transact(&ch.ctx, ch.attempt(fn))
}

// edit commits what fn adds after reading the collection, as if nothing was written in between.
func (ch *change) edit(fn func(ingest.Txn) error) (shard.Result, error) {
	if ch.collection.shards.Rules().AppendOnly {
		return shard.Result{}, shard.ErrAppendOnly
	}
	attempt := ch.attempt(func(tx ingest.Txn) error {
		ch.release()
		c, def := ch.collection, ch.collection.definition()
		snapshot, err := c.shards.Snapshot(&ch.ctx)
		if err != nil {
			return err
		}
		c.users.Add(1)
		ch.relations = []relation{{Snapshot: snapshot, name: c.name(), serial: def.serial, columns: def.columns, collection: c}}
		return fn(tx)
	})
	if tx := ch.holding(); tx != nil {
		return ch.holdIn(tx, true, attempt)
	}
	return ch.target.Edit(&ch.ctx, attempt)
}

func (ch *change) attempt(fn func(ingest.Txn) error) func(ingest.Txn) error {
	return func(tx ingest.Txn) error {
		ch.added, ch.uncount, ch.returned, ch.changeOf = 0, 0, segment.NewBuilder(), nil
		if err := fn(tx); err != nil || ch.Returning == nil {
			return err
		}
		// A mistake in RETURNING must show before the commit.
		p, err := ch.prepareReturning()
		if err != nil {
			return err
		}
		if ch.query.table != nil {
			return ch.tabulate(p, nil)
		}
		_, err = ch.execute(p, func([]*vector.Vector, int) error { return nil })
		return err
	}
}

// committed notes the outcome of the transaction.
func (ch *change) committed(result shard.Result, err error) error {
	if fault.KindOf(err) == fault.Exists && ch.table != nil && ch.table.PrimaryKey != nil {
		return fault.New(fault.Exists, "duplicate key (%s): %v", strings.Join(ch.table.PrimaryKey, ", "), err)
	} else if err != nil {
		return err
	}
	ch.stats.Affected, ch.stats.Offset = int64(result.Applied-ch.uncount), result.Offset
	if len(result.Skips) > 0 && len(ch.changeOf) > 0 {
		all, kept := ch.returned.View(), []uint32{}
		for row, n := range ch.changeOf {
			if _, skipped := slices.BinarySearchFunc(result.Skips, n, func(s shard.Skip, n int) int { return s.Index - n }); !skipped {
				kept = append(kept, uint32(row))
			}
		}
		if ch.returned = segment.NewBuilder(); len(kept) > 0 {
			ch.returned.Append(all, kept)
		}
	}
	return nil
}

// feed runs a plan and gives each batch of its rows to fn. The rows are valid only during the call.
func (ch *change) feed(p prepared, fn func(rows [][]value.Value) error) error {
	var values []value.Value
	var rows [][]value.Value
	stats, err := ch.execute(p, func(columns []*vector.Vector, n int) error {
		width := len(p.Outputs)
		values, rows = vector.Resize(values, n*width), vector.Resize(rows, n)
		for i := range rows {
			rows[i] = values[i*width:][:width]
			for j := range width {
				rows[i][j] = columns[j].Value(i)
			}
		}
		return fn(rows)
	})
	ch.stats.Stats = stats
	return err
}

// add adds a change for each document. What RETURNING is to show must be as it will be stored.
func (ch *change) add(tx ingest.Txn, op shard.Op, docs []value.Value) error {
	for i, doc := range docs {
		if err := ch.show(doc, i); err != nil {
			return err
		}
	}
	return ch.addUnshown(tx, op, docs)
}

// show keeps a document for RETURNING, if there is one. It goes with the change that is i after the next.
func (ch *change) show(doc value.Value, i int) error {
	if ch.Returning == nil {
		return nil
	}
	ch.changeOf = append(ch.changeOf, ch.added+i)
	return ch.hold(ch.returned, doc, "RETURNING")
}

func (ch *change) addUnshown(tx ingest.Txn, op shard.Op, docs []value.Value) error {
	if ch.added += len(docs); len(docs) == 0 {
		return nil
	}
	if ch.held != nil {
		return ch.holdChanges(op, docs, ch.added-len(docs))
	}
	return tx.Add(op, docs...)
}

// hold keeps a document in memory for a clause, until the statement ends.
func (ch *change) hold(rows *segment.Builder, doc value.Value, clause string) error {
	weight, err := patch.Weigh(doc, document.MaxSize)
	if err != nil {
		return err
	}
	// Columns grow by doubling.
	if !ch.lease.Resize(ch.lease.Size() + 2*int64(weight)) {
		return fault.New(fault.Exhausted, "there is not enough memory to hold the rows for %s", clause)
	}
	return addHeld(rows, doc, clause)
}

func addHeld(rows *segment.Builder, doc value.Value, clause string) error {
	if rows.Rows() == segment.MaxRows || rows.Size() > segment.MaxBytes-document.MaxSize {
		return fault.New(fault.TooLarge, "%s can hold at most %d rows and %d MiB", clause, segment.MaxRows, (segment.MaxBytes-document.MaxSize)>>20)
	}
	rows.Add(doc)
	return nil
}

// documentOf makes an object of a row whose outputs have these names. It appends the members to room.
func documentOf(room []value.Member, outputs []plan.Output, names []string, row []value.Value) (value.Value, []value.Member) {
	start := len(room)
	for i, o := range outputs {
		if o.Spread && row[i].Kind() == value.Object {
			for _, m := range row[i].Members() {
				if !slices.Contains(o.Except, m.Key) {
					room = append(room, m)
				}
			}
		}
	}
	for i, name := range names {
		if !outputs[i].Spread {
			room = append(room, value.Member{Key: name, Value: row[i]})
		}
	}
	return value.NewObject(room[start:len(room):len(room)]), room
}

// alias returns what the statement calls its collection.
func (ch *change) alias() syntax.Name {
	return syntax.Name{Pos: ch.Table.Pos, Text: cmp.Or(ch.Table.Alias.Name.Text, ch.Table.Name)}
}

// own makes a relation visible to the statement's queries, and returns the way to name it in FROM.
func (ch *change) own(found relation, alias syntax.Name) *syntax.Table {
	name := Name{Workspace: ownWorkspace, Name: alias.Text}
	ch.resolver.pins = slices.DeleteFunc(slices.Clone(ch.resolver.pins), func(p pin) bool { return p.asked == name })
	ch.resolver.pins = append(ch.resolver.pins, pin{relation: &found, asked: name})
	return &syntax.Table{Pos: alias.Pos, Workspace: name.Workspace, Name: name.Name, Suffix: syntax.Suffix{Alias: syntax.Alias{Name: alias}}}
}

// stored returns the collection under its alias, inside [change.edit]. Its * is whole documents, even for a table.
func (ch *change) stored() (*syntax.Table, error) {
	if err := ch.session.allow(auth.QueryData, ch.collection.name().Workspace); err != nil {
		return nil, err
	}
	found := ch.relations[0]
	if found.columns != nil && found.Holds("\xff") {
		return nil, fault.New(fault.TooLarge, "table %s has too many undeclared fields to be changed by SQL", found.name)
	}
	found.columns = withFields(found.columns, found.Fields())
	return ch.own(found, ch.alias()), nil
}

// withFields returns a table's columns, then its special fields and the others given.
func withFields(columns []plan.Column, fields []string) []plan.Column {
	if columns == nil {
		return nil
	}
	declared := make(map[string]bool, len(columns))
	for _, c := range columns {
		declared[c.Name] = true
	}
	columns = slices.Clone(columns)
	for _, name := range append([]string{document.ID, document.EventTime}, fields...) {
		if !declared[name] {
			columns, declared[name] = append(columns, plan.Column{Name: name}), true
		}
	}
	return columns
}

func (ch *change) prepareReturning() (prepared, error) {
	rows := transient(ch.collection.name(), ch.collection.definition().columns, ch.returned)
	rows.collection = ch.collection // For the types of its columns.
	from := ch.own(rows, ch.alias())
	return ch.prepare(&syntax.Query{Body: &syntax.Select{Items: ch.Returning, From: from}})
}

func (ch *change) replyReturning() error {
	p, err := ch.prepareReturning()
	if err == nil && ch.query.table != nil {
		return ch.tabulate(p, ch.query.table)
	}
	if err == nil {
		err = ch.start(Header{Columns: ch.rows.start(p.Outputs, ch.out)})
	}
	if err != nil {
		return err
	}
	stats, err := ch.execute(p, ch.rows.emit)
	if ch.stats.Rows = ch.rows.count; ch.rows.count > 0 {
		ch.stats.Warnings = append(ch.stats.Warnings, stats.Warnings...)
	}
	return err
}

// column returns the field that a statement gives a value to, and its column if it is declared.
func (ch *change) column(name syntax.Name) (string, *catalog.Column, error) {
	t := ch.table
	if t == nil {
		return name.Text, nil, nil
	}
	if i := t.Find(name.Text); i >= 0 {
		return t.Columns[i].Name, &t.Columns[i], nil
	}
	switch {
	case name.Text == document.ID && t.PrimaryKey != nil:
		return "", nil, ch.errorAt(name.Pos, fault.Query, "%s is made from the primary key, and cannot be given", name.Text)
	case !document.IsSpecial(name.Text):
		return "", nil, ch.errorAt(name.Pos, fault.Query, "table %s has no column %.100q", ch.collection.name(), name.Text)
	}
	return name.Text, nil, nil
}

// typed returns the expression that gives a column a value. DEFAULT becomes undefined, which a table fills in. A
// literal is read as the column's type, which keeps all the digits of a decimal and parses the text of JSON.
func typed(e syntax.Expr, c *catalog.Column) syntax.Expr {
	operand := e
	if sign, ok := e.(*syntax.Operator); ok && sign.Op == "-" && len(sign.Args) == 1 {
		operand = sign.Args[0]
	}
	switch operand.(type) {
	case *syntax.Default:
		return &syntax.Constant{Pos: e.Place()}
	case *syntax.Literal:
		if c != nil && !c.Array && (c.Kind == value.Decimal || c.Kind == value.Timestamp || isJSON(c)) {
			return &syntax.Cast{Pos: e.Place(), Expr: e, Type: syntax.Type{Name: syntax.Name{Pos: e.Place(), Text: c.Spelling}}}
		}
	}
	return e
}
