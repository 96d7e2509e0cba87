package syntax

import "strings"

// CreateKindIndex makes an optional index: CREATE kind INDEX [IF NOT EXISTS] [name] ON collection (keys) [WITH (...)].
type CreateKindIndex struct {
	Command
	Kind        string // In lower case.
	IfNotExists bool
	Name        Name // Absent if the server is to choose.
	On          *Table
	Keys        []IndexKey
	With        []Setting
}

// IndexKey is one expression of an index, with its text.
type IndexKey struct {
	Expr Expr
	Source
}

// DropIndexes drops optional indexes.
type DropIndexes struct {
	Command
	Kind     string // In lower case; empty for any.
	IfExists bool
	Names    []*Table
}

// ShowIndexes lists the optional indexes of one collection, or of all.
type ShowIndexes struct {
	Command
	On *Table
}

// DefineIndex adds the usual CREATE and DROP statements of a kind of index, named in upper case. Call it from init.
func DefineIndex(kind string) {
	define((*parser).createKindIndex, "CREATE "+kind+" INDEX")
	define((*parser).dropIndexes, "DROP "+kind+" INDEX")
}

func init() {
	define(func(p *parser, c Command) *ShowIndexes {
		if p.accept("FROM") || p.accept("ON") || p.accept("IN") {
			return &ShowIndexes{c, p.tableName()}
		}
		return &ShowIndexes{Command: c}
	}, "SHOW INDEXES")
}

// indexKind returns what stands between a command's first word and INDEX.
func (c Command) indexKind() string {
	words := strings.Fields(strings.ToLower(c.Words))
	return strings.Join(words[1:len(words)-1], " ")
}

func (p *parser) createKindIndex(c Command) *CreateKindIndex {
	s := &CreateKindIndex{Command: c, Kind: c.indexKind(), IfNotExists: p.ifNotExists()}
	if p.key != "ON" {
		s.Name = p.name("a name for the index")
	}
	p.expect("ON")
	s.On = p.tableName()
	s.Keys = bracketed(p, func() (key IndexKey) {
		key.Expr, key.Source = source(p, p.expr)
		return key
	})
	s.With = p.with()
	return s
}

func (p *parser) dropIndexes(c Command) *DropIndexes {
	p.accept("CONCURRENTLY")
	return &DropIndexes{Command: c, Kind: c.indexKind(), IfExists: p.ifExists(), Names: list(p, p.tableName)}
}
