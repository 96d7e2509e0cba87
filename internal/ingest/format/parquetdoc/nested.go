package parquetdoc

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// shape is what a field of the schema stands for.
type shape uint8

const (
	leaf    shape = iota
	object        // A member for each child.
	wrapper       // Its one child: the outer levels of a list.
	mapping       // An object made from its one child, a list of pairs.
	pair          // An array of a key and a value.
)

type field struct {
	name       string
	shape      shape
	repeated   bool
	def, rep   int16 // The levels at which it is present, and repeats.
	first, end int   // Its columns.
	children   []*field
}

// newField describes a node whose columns start at first. It knows the layouts that older writers gave to lists.
func newField(n schema.Node, parent *field, first, depth int) (*field, error) {
	f := &field{name: n.Name(), def: parent.def, rep: parent.rep, first: first, end: first + 1}
	switch n.RepetitionType() {
	case parquet.Repetitions.Required:
	case parquet.Repetitions.Optional:
		f.def++
	case parquet.Repetitions.Repeated:
		f.def, f.rep, f.repeated = f.def+1, f.rep+1, true
	default:
		return nil, errDamaged
	}
	group, ok := n.(*schema.GroupNode)
	if !ok {
		return f, nil
	} else if depth > value.MaxDepth/2 {
		return nil, record.ErrTooDeep
	} else if _, ok := n.LogicalType().(schema.VariantLogicalType); ok {
		return nil, fault.New(fault.Unsupported, "the column %.60q is of Parquet's type VARIANT; write it as JSON", n.Name())
	}
	if err := f.addChildren(group, depth); err != nil || len(f.children) != 1 || !f.children[0].repeated {
		return f, err
	}
	switch inner := f.children[0]; n.ConvertedType() {
	case schema.ConvertedTypes.List:
		if f.shape = wrapper; len(inner.children) == 1 && !inner.children[0].repeated && inner.name != "array" && inner.name != f.name+"_tuple" {
			inner.shape = wrapper
		}
	case schema.ConvertedTypes.Map, schema.ConvertedTypes.MapKeyValue:
		if len(inner.children) == 1 || len(inner.children) == 2 {
			f.shape, inner.shape = mapping, pair
		}
	}
	return f, nil
}

func (f *field) addChildren(group *schema.GroupNode, depth int) error {
	f.shape, f.end = object, f.first
	for i := range group.NumFields() {
		child, err := newField(group.Field(i), f, f.end, depth+1)
		if err != nil {
			return err
		} else if child.end > child.first { // A group without columns holds nothing.
			f.children, f.end = append(f.children, child), child.end
		}
	}
	return nil
}

// cursor is a place in a run.
type cursor struct{ entry, value int }

// assembler rebuilds the values of a chunk's fields from their levels, row by row.
type assembler struct {
	*chunk
	at []cursor // In each column.
}

// next returns a field's next value.
func (a *assembler) next(f *field) value.Value {
	r, at := &a.runs[f.first], &a.at[f.first]
	if r.defs[at.entry] < f.def {
		for i := f.first; i < f.end; i++ {
			a.at[i].entry++
		}
		if f.repeated {
			return value.NewArray(nil)
		}
		return value.NewNull()
	} else if !f.repeated {
		return a.present(f)
	}
	elems := []value.Value{a.present(f)}
	for at.entry < len(r.reps) && r.reps[at.entry] >= f.rep {
		elems = append(elems, a.present(f))
	}
	return value.NewArray(elems)
}

func (a *assembler) present(f *field) value.Value {
	switch f.shape {
	case leaf:
		at := &a.at[f.first]
		at.entry, at.value = at.entry+1, at.value+1
		return a.file.columns[f.first].convert(&a.runs[f.first], at.value-1)
	case wrapper:
		return a.next(f.children[0])
	case pair:
		both := []value.Value{a.next(f.children[0]), value.NewNull()}
		if len(f.children) == 2 {
			both[1] = a.next(f.children[1])
		}
		return value.NewArray(both)
	case mapping:
		pairs := a.next(f.children[0]).Elems()
		members := make([]value.Member, len(pairs))
		for i, p := range pairs {
			key := p.Elems()[0]
			if key.Kind() == value.Bytes {
				key = record.Text(key.Text())
			}
			members[i] = value.Member{Key: value.Borrow(value.AppendText(nil, key)), Value: p.Elems()[1]}
		}
		return value.NewObject(members)
	}
	members := make([]value.Member, len(f.children))
	for i, child := range f.children {
		members[i] = value.Member{Key: child.name, Value: a.next(child)}
	}
	return value.NewObject(members)
}
