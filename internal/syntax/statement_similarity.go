package syntax

// CreateSimilarityIndex is a [CreateKindIndex], or Rockset's spelling of one:
// CREATE SIMILARITY INDEX [workspace.]name ON FIELD collection:field DIMENSION n [AS 'description'].
type CreateSimilarityIndex struct {
	CreateKindIndex
	Workspace Name // Absent unless the index's name has one.
	As        Expr // Nil if absent.
}

func init() {
	define((*parser).createSimilarityIndex, "CREATE SIMILARITY INDEX")
	define((*parser).dropIndexes, "DROP SIMILARITY INDEX")
}

func (p *parser) createSimilarityIndex(c Command) *CreateSimilarityIndex {
	s := &CreateSimilarityIndex{CreateKindIndex: CreateKindIndex{Command: c, Kind: c.indexKind(), IfNotExists: p.ifNotExists()}}
	if p.key != "ON" {
		if s.Name = p.name("a name for the index"); p.accept(".") {
			s.Workspace, s.Name = s.Name, p.anyName()
		}
	}
	p.expect("ON")
	var key IndexKey
	if p.key != "FIELD" || !p.isName(1) {
		s.On = p.tableName()
		p.expect("(")
		key.Expr, key.Source = source(p, p.expr)
		p.expect(")")
		s.Keys, s.With = []IndexKey{key}, p.with()
		return s
	}
	p.advance()
	s.On = p.tableName()
	p.expect(":")
	key.Expr, key.Source = source(p, p.expr)
	dimension := Name{Pos: p.pos(), Text: "dimension"}
	p.expect("DIMENSION")
	s.Keys, s.With = []IndexKey{key}, []Setting{{Name: dimension, Value: p.expr()}}
	if p.accept("AS") {
		s.As = p.expr()
	}
	return s
}
