package value

import (
	"strconv"
	"strings"
	"unicode"
)

// Step leads from a value to one inside it: an object's member when Index is zero, else an array's element.
type Step struct {
	Key   string
	Index int // A position from 1, or [AnyElement].
}

// AnyElement is the [Step.Index] that stands for every element of an array.
const AnyElement = -1

// Path leads from a document to a value. The empty path is the document itself.
type Path []Step

// At follows a path without [AnyElement] steps, and returns undefined where it leads nowhere.
func (v Value) At(path Path) Value {
	for _, s := range path {
		if s.Index == 0 {
			v = v.Field(s.Key)
		} else {
			v = v.Element(int64(s.Index))
		}
	}
	return v
}

// String spells the path as SQL does.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p {
		switch {
		case s.Index == AnyElement:
			b.WriteString("[*]")
		case s.Index != 0:
			b.WriteString("[" + strconv.Itoa(s.Index) + "]")
		default:
			if i > 0 {
				b.WriteByte('.')
			}
			b.WriteString(quoteKey(s.Key))
		}
	}
	return b.String()
}

func quoteKey(key string) string {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if key != "" && !unicode.IsDigit(rune(key[0])) && !strings.ContainsFunc(key, odd) {
		return key
	}
	return `"` + strings.ReplaceAll(key, `"`, `""`) + `"`
}

// Each visits what a path leads to, taking any subscript for every element.
func (v Value) Each(path Path, visit func(Value)) {
	switch {
	case len(path) == 0:
		visit(v)
	case path[0].Index == 0:
		v.Field(path[0].Key).Each(path[1:], visit)
	case v.kind == Array:
		for _, elem := range v.Elems() {
			elem.Each(path[1:], visit)
		}
	}
}
