// Package patch computes a document's next value: by a JSON Patch (RFC 6902, with INCREMENT added), or by merging
// fields into it. Values are never changed in place, so a result shares memory with its inputs.
package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// MaxSteps is the most operations in one patch. Each copies the objects and arrays on its path.
const MaxSteps = 1000

// A Patch is a list of operations that apply to one document, all or none.
type Patch []step

type step struct {
	op         string // In upper case.
	pointer    string // The path as it was written.
	path, from []string
	value      value.Value
}

// Parse reads an array of operations. It refuses those that would change a top-level field for which fixed is true.
func Parse(list value.Value, fixed func(field string) bool) (Patch, error) {
	if list.Kind() != value.Array {
		return nil, fault.New(fault.Invalid, `"patch" must be an array of operations, not %s`, list.Brief())
	}
	if n := len(list.Elems()); n > MaxSteps {
		return nil, fault.New(fault.TooLarge, "the patch has %d operations; the limit is %d", n, MaxSteps)
	}
	p := make(Patch, len(list.Elems()))
	for i, v := range list.Elems() {
		if err := p[i].parse(v, fixed); err != nil {
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return p, nil
}

func (s *step) parse(v value.Value, fixed func(string) bool) (err error) {
	if op := v.Field("op"); op.Kind() == value.String {
		s.op = strings.ToUpper(op.Text())
	}
	switch s.value = v.Field("value"); s.op {
	case "ADD", "REPLACE", "TEST":
		if s.value.Kind() == value.Undefined {
			return invalid(`%s needs a "value"`, s.op)
		}
	case "INCREMENT":
		if !s.value.Kind().IsNumber() {
			return invalid(`INCREMENT needs a number as its "value"`)
		}
	case "COPY", "MOVE":
		if s.from, err = parsePointer(v, "from"); err != nil {
			return err
		}
	case "REMOVE":
	default:
		return invalid(`"op" must be ADD, REPLACE, REMOVE, COPY, MOVE, TEST or INCREMENT, not %s`, v.Field("op").Brief())
	}
	if s.path, err = parsePointer(v, "path"); err != nil {
		return err
	}
	s.pointer = v.Field("path").Brief()
	var changed [][]string
	switch s.op {
	case "TEST":
	case "MOVE":
		if len(s.from) < len(s.path) && slices.Equal(s.from, s.path[:len(s.from)]) {
			return invalid("a value cannot be moved into itself")
		}
		changed = append(changed, s.from, s.path)
	default:
		changed = append(changed, s.path)
	}
	for _, path := range changed {
		if len(path) == 0 {
			return invalid("a patch cannot replace the whole document; write it instead")
		} else if fixed(path[0]) {
			return invalid("%s cannot be patched", path[0])
		}
	}
	return nil
}

var (
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
	escapes   = strings.NewReplacer("~1", "", "~0", "")
)

// parsePointer reads the JSON Pointer (RFC 6901) in a member of an operation.
func parsePointer(operation value.Value, member string) ([]string, error) {
	v := operation.Field(member)
	if v.Kind() != value.String || v.Text() != "" && v.Text()[0] != '/' || strings.Contains(escapes.Replace(v.Text()), "~") {
		return nil, invalid(`%q must be a JSON Pointer such as "/address/lines/0", not %s`, member, v.Brief())
	}
	if strings.Count(v.Text(), "/") > value.MaxDepth {
		return nil, errTooDeep
	}
	path := strings.Split(v.Text(), "/")[1:]
	for i, token := range path {
		path[i] = unescaper.Replace(token)
	}
	return path, nil
}

// AppendFields appends the top-level fields that the patch reads or writes. It returns nil if it needs the whole document.
func (p Patch) AppendFields(fields []string) []string {
	for _, s := range p {
		copies := s.op == "COPY" || s.op == "MOVE"
		if len(s.path) == 0 || copies && len(s.from) == 0 {
			return nil
		}
		if fields = append(fields, s.path[0]); copies {
			fields = append(fields, s.from[0])
		}
	}
	return fields
}

// Apply returns the patched document. The values that it copies may weigh up to room; see [Weigh].
func (p Patch) Apply(doc value.Value, room int) (value.Value, error) {
	for i := range p {
		var err error
		if doc, err = p[i].apply(doc, &room); err != nil {
			return value.Value{}, fmt.Errorf("operation %d (%s %s): %w", i+1, p[i].op, p[i].pointer, err)
		}
	}
	return doc, nil
}

var errMissing = invalid("nothing is at that path")

func (s *step) apply(doc value.Value, room *int) (_ value.Value, err error) {
	v := s.value
	switch s.op {
	case "TEST":
		found := get(doc, s.path)
		if found.Kind() == value.Undefined || value.Compare(found, v) != 0 {
			return doc, invalid("the test failed: the value is %s, not %s", found.Brief(), v.Brief())
		}
		return doc, nil
	case "REPLACE", "REMOVE":
		if get(doc, s.path).Kind() == value.Undefined {
			return doc, errMissing
		} else if s.op == "REMOVE" {
			v = value.Value{}
		}
		return put(doc, s.path, v, false)
	case "INCREMENT":
		found := get(doc, s.path)
		if !found.IsNull() {
			if v, err = add(found, v); err != nil {
				return doc, err
			}
		}
		return put(doc, s.path, v, found.Kind() == value.Undefined)
	case "COPY", "MOVE":
		if v = get(doc, s.from); v.Kind() == value.Undefined {
			return doc, invalid(`nothing is at the path in "from"`)
		}
		if s.op == "MOVE" {
			doc, err = put(doc, s.from, value.Value{}, false)
		} else { // Copies share memory, so a few could otherwise stand for more than any disk holds.
			var weight int
			weight, err = Weigh(v, *room)
			*room -= weight
		}
		if err != nil {
			return doc, err
		}
	}
	return put(doc, s.path, v, true)
}

// index reads an array position, which has no sign and no leading zero.
func index(token string) (int, bool) {
	i, err := strconv.Atoi(token)
	return i, err == nil && i >= 0 && strconv.Itoa(i) == token
}

// get returns the value at a path, which is undefined if there is none.
func get(v value.Value, path []string) value.Value {
	for _, token := range path {
		if v.Kind() != value.Array {
			v = v.Field(token)
		} else if i, ok := index(token); ok && i < len(v.Elems()) {
			v = v.Elems()[i]
		} else {
			return value.Value{}
		}
	}
	return v
}

// put returns in with v at a path, or without what is there if v is undefined. In an array, insert moves the later
// elements up.
func put(in value.Value, path []string, v value.Value, insert bool) (_ value.Value, err error) {
	if len(path) > 1 {
		if v, err = put(get(in, path[:1]), path[1:], v, insert); err != nil {
			return in, err
		}
		insert = false
	}
	switch in.Kind() {
	case value.Object:
		return With(in, path[0], v), nil
	case value.Array:
		elems := in.Elems()
		i, ok := index(path[0])
		if path[0] == "-" {
			i, ok = len(elems), true
		}
		if !ok || i > len(elems) {
			return in, invalid("an array of %d has no position %q", len(elems), path[0])
		}
		return value.NewArray(splice(elems, i, !insert, v, v.Kind() != value.Undefined)), nil
	}
	return in, invalid("no object or array is there to hold %q", path[0])
}

// With returns an object with one member set, or removed if v is undefined.
func With(object value.Value, key string, v value.Value) value.Value {
	members := object.Members()
	i, found := slices.BinarySearchFunc(members, key, func(m value.Member, key string) int { return strings.Compare(m.Key, key) })
	return value.NewSortedObject(splice(members, i, found, value.Member{Key: key, Value: v}, v.Kind() != value.Undefined))
}

// splice returns a copy of list that at position i drops what is there, gains item, or both.
func splice[T any](list []T, i int, drop bool, item T, gain bool) []T {
	next := append(make([]T, 0, len(list)+1), list[:i]...)
	if gain {
		next = append(next, item)
	}
	if drop {
		i++
	}
	return append(next, list[i:]...)
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }
