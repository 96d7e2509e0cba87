// Package mirror is what the sources that copy a database's table have in common: how a row becomes a document, when and
// how a table is copied again, and how a server is named.
package mirror

import (
	"errors"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

// Batch is how many rows of a copy are committed together.
const Batch = 1000

// ErrStale says that rows have changed in a way that the upstream log does not spell out.
var ErrStale = errors.New("the table changed in a way that its log does not describe, so it is being copied again")

// Field returns the field that holds a column. A name that Basalt reserves gains an underscore, and so do the names that
// it might then meet.
func Field(column string) string {
	switch strings.TrimRight(column, "_") {
	case document.ID, document.Op, document.Meta:
		return column + "_"
	}
	return column
}

// A Layout turns rows into records. A row has a value for each column, undefined if it is not known.
type Layout struct {
	fields []string
	sorted []int // The columns in order of field.
	key    []int
}

// NewLayout returns the layout of a table. It reports false if a column of the key is missing.
func NewLayout(columns, key []string) (*Layout, bool) {
	l := new(Layout)
	for i, name := range columns {
		l.fields, l.sorted = append(l.fields, Field(name)), append(l.sorted, i)
	}
	slices.SortFunc(l.sorted, func(a, b int) int { return strings.Compare(l.fields[a], l.fields[b]) })
	for _, name := range key {
		l.key = append(l.key, slices.Index(columns, name))
	}
	return l, len(key) > 0 && !slices.Contains(l.key, -1)
}

// id spells a row's key. The empty string, which a record takes for no id, gains quotes, and so does whatever could then
// be taken for it.
func (l *Layout) id(row []value.Value) string {
	key := make([]value.Value, 0, 4)
	for _, column := range l.key {
		key = append(key, row[column])
	}
	id := document.Key(key...)
	if strings.Trim(id, `"`) == "" {
		return id + `""`
	}
	return id
}

// Put returns the record that stores a row. Columns that are not known keep their values.
func (l *Layout) Put(row []value.Value) source.Record {
	r, members := source.Record{Op: source.Replace, ID: l.id(row)}, make([]value.Member, 0, len(row))
	for _, column := range l.sorted {
		if row[column].Kind() == value.Undefined {
			r.Op = source.Merge
		} else {
			members = append(members, value.Member{Key: l.fields[column], Value: row[column]})
		}
	}
	r.Doc = value.NewSortedObject(members)
	return r
}

// Delete returns the record that deletes a row, of which the key is enough.
func (l *Layout) Delete(row []value.Value) source.Record {
	r := l.Put(row)
	r.Op = source.Delete
	return r
}

// Update returns the record that turns one row into another, whose key may differ.
func (l *Layout) Update(old, row []value.Value) source.Record {
	r := l.Put(row)
	if id := l.id(old); id != r.ID {
		r.Old = value.NewObject(append(l.Put(old).Doc.Members(), value.Member{Key: document.ID, Value: value.NewString(id)}))
	}
	return r
}

// A Shape is the facts about a table on which its rows depend, such as each column's name and type. A fact is true if
// its appearing changes the rows that exist, as a new column with a default does.
type Shape map[string]bool

// Keeps reports whether rows that were copied when the table had an earlier shape are still right.
func (s Shape) Keeps(earlier Shape) bool {
	for fact := range earlier {
		if _, ok := s[fact]; !ok {
			return false
		}
	}
	for fact, changesRows := range s {
		if _, ok := earlier[fact]; changesRows && !ok {
			return false
		}
	}
	return true
}

// Differs reports whether the shapes differ in a fact that starts with one of some words.
func (s Shape) Differs(other Shape, words ...string) bool {
	for _, pair := range [...][2]Shape{{s, other}, {other, s}} {
		for fact := range pair[0] {
			word, _, _ := strings.Cut(fact, " ")
			if _, ok := pair[1][fact]; !ok && slices.Contains(words, word) {
				return true
			}
		}
	}
	return false
}

// Encode returns the shape as a position.
func (s Shape) Encode() string {
	facts := make([]string, 0, len(s))
	for fact := range s {
		facts = append(facts, fact)
	}
	slices.Sort(facts)
	return strings.Join(facts, "\n")
}

// DecodeShape reads what [Shape.Encode] wrote, as an earlier shape. No fact may have a line break.
func DecodeShape(position string) Shape {
	s := Shape{}
	for fact := range strings.SplitSeq(position, "\n") {
		s[fact] = false
	}
	return s
}

// Decimal returns a number in plain notation as a decimal, or as its text if a decimal would round it.
func Decimal(text string) value.Value {
	whole, fraction, _ := strings.Cut(text, ".")
	digits := len(strings.TrimLeft(whole, "-0")) + len(strings.TrimRight(fraction, "0"))
	if d, ok := value.ParseDecimal(text); ok && digits <= value.DecimalDigits {
		return value.NewDecimal(d)
	}
	return value.NewString(text)
}

// Temporal returns a date or time of a kind, or its text if the kind has no such value.
func Temporal(kind value.Kind, text string) value.Value {
	if word, ok := value.ParseTemporal(text, kind); ok {
		return value.NewWord(kind, word)
	}
	return value.NewString(text)
}

// JSON returns the value that a text spells, or the text if no value can hold it.
func JSON(text string) value.Value {
	if v, err := value.ParseJSON([]byte(text)); err == nil {
		return v
	}
	return value.NewString(text)
}
