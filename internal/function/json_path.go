package function

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f = jsonFamily
	arrow := func(_ *Call, x, step value.Value) (value.Value, error) {
		if x.Kind() == value.Array == (step.Kind() == value.String) {
			return value.Value{}, nil
		}
		return inside(x, step), nil
	}
	hashArrow := func(c *Call, x, path value.Value) (value.Value, error) {
		steps, err := c.listOf(path)
		return follow(x, steps), err
	}
	f.scalar("->", "x -> key, x -> n", "A member, or an element counted from 0, or from the end if n is negative; undefined if there is none.",
		"[10, 20] -> (-1)", "20", fn2(arrow)).infallible().KeepsUndefined = true
	f.scalar("->>", "x ->> key", "The same as text.", "{'a': 1} ->> 'a'", `"1"`, fn2(thenText(arrow))).infallible().KeepsUndefined = true
	f.scalar("#>", "x #> path", "The value at a path, which is an array of such steps or text like `'{a,0}'`.", "{'a': [7]} #> '{a,0}'", "7", fn2(hashArrow)).KeepsUndefined = true
	f.scalar("#>>", "x #>> path", "The same as text.", "{'a': [7]} #>> ['a', 0]", `"7"`, fn2(thenText(hashArrow))).KeepsUndefined = true
	f.scalar("jsonb_extract_path json_extract_path", "(x, step, ...)", "x #> the steps.", "JSONB_EXTRACT_PATH({'a': [7]}, 'a', '0')", "7",
		fnRow(func(_ *Call, args []value.Value) (value.Value, error) { return follow(args[0], args[1:]), nil }, anyParam).repeated(1)).infallible()
	f.scalar("jsonb_extract_path_text json_extract_path_text", "(x, step, ...)", "x #>> the steps.", "JSONB_EXTRACT_PATH_TEXT({'a': TRUE}, 'a')", `"true"`,
		fnRow(func(c *Call, args []value.Value) (value.Value, error) { return c.asText(follow(args[0], args[1:])) }, anyParam).repeated(1)).infallible()

	f.scalar("json_extract", "(x, path)", "The value at a path such as `$.a[0][\"b c\"]`, or null. A string is parsed first.",
		`JSON_EXTRACT('{"a": [1, 2]}', '$.a[1]')`, "2", atJSONPath(func(_ *Call, x value.Value) (value.Value, error) { return x, nil }))
	f.scalar("json_extract_scalar", "(x, path)", "The same as text; null for an array or object.", "JSON_EXTRACT_SCALAR({'a': 1}, '$.a')", `"1"`,
		atJSONPath(func(c *Call, x value.Value) (value.Value, error) {
			if x.Kind().IsNested() {
				return value.NewNull(), nil
			}
			return c.asText(x)
		}))
	f.scalar("json_size", "(x, path)", "Counts the elements or members there; 0 for a scalar.", "JSON_SIZE({'a': [1, 2]}, '$.a')", "2",
		atJSONPath(func(_ *Call, x value.Value) (value.Value, error) {
			return value.NewInt(x.Word() * bit(x.Kind().IsNested())), nil
		}))

	f.scalar("jsonb_set", "(x, path, new[, create])", "x with a new value at a path. A missing last step is added unless create is false. A string that is JSON is parsed first.",
		"JSONB_SET({'a': [1]}, '{a,0}', 2)", `{"a":[2]}`, fn4(func(c *Call, x, path, with value.Value, create truth) (value.Value, error) {
			return c.editAt(x, path, edit{with: with, replaces: true, creates: create != 0})
		}).or(value.NewBool(true)))
	f.scalar("jsonb_insert", "(x, path, new[, after])", "x with a new member, or a new element before or after the one at the path.",
		"JSONB_INSERT([1, 3], '{1}', 2)", "[1,2,3]", fn4(func(c *Call, x, path, with value.Value, after truth) (value.Value, error) {
			return c.editAt(x, path, edit{with: with, creates: true, after: after != 0})
		}).or(value.NewBool(false)))
	without := func(c *Call, x, path value.Value) (value.Value, error) {
		return c.editAt(x, path, edit{replaces: true})
	}
	f.scalar("#-", "x #- path", "x without the value at a path.", "{'a': [1, 2], 'b': 3} #- '{a,-1}'", `{"a":[1],"b":3}`, fn2(without))
	f.scalar("jsonb_delete_path", "(x, path)", "x #- path.", "JSONB_DELETE_PATH({'a': [1, 2]}, '{a,0}')", `{"a":[2]}`, fn2(without))
	f.scalar("-", "x - key, x - keys, x - n", "An object without those keys, or an array without those strings or the element counted from 0.",
		"{'a': 1, 'b': 2} - 'a'", `{"b":2}`,
		fn2(func(c *Call, x object, keys value.Value) (value.Value, error) { return c.withoutKeys(x.Value, keys) }),
		fn2(func(c *Call, x array, n int64) (value.Value, error) {
			return c.edited(x.Value, []value.Value{value.NewInt(n)}, edit{replaces: true})
		}),
		fn2(func(c *Call, x array, keys value.Value) (value.Value, error) { return c.withoutKeys(x.Value, keys) }))
}

func thenText(f func(*Call, value.Value, value.Value) (value.Value, error)) func(*Call, value.Value, value.Value) (value.Value, error) {
	return func(c *Call, a, b value.Value) (value.Value, error) {
		x, err := f(c, a, b)
		if err != nil {
			return x, err
		}
		return c.asText(x)
	}
}

// indexIn reads a step as an index from 0 into an array, which may lie outside it.
func indexIn(a, step value.Value) (int64, bool) {
	n, ok := step.Word(), step.Kind() == value.Int
	if step.Kind() == value.String {
		step, ok = value.TryCast(step, value.Int)
		n = step.Word()
	}
	return n + a.Word()*bit(n < 0), ok
}

func keyOf(step value.Value) string {
	text, _ := value.TryCast(step, value.String)
	return text.Text()
}

// inside takes one step of a path, as a key or an index according to what it meets.
func inside(x, step value.Value) value.Value {
	if x.Kind() == value.Object && !step.IsNull() {
		return x.Field(keyOf(step))
	} else if n, ok := indexIn(x, step); ok {
		return x.Element(n + 1)
	}
	return value.Value{}
}

func follow(x value.Value, steps []value.Value) value.Value {
	for _, step := range steps {
		x = inside(x, step)
	}
	return x
}

// parseJSONPath reads the paths of Presto's functions, which have no wildcards or filters.
func parseJSONPath(path string) (steps []value.Value, _ error) {
	s, ok := strings.CutPrefix(path, "$")
	for ok && s != "" {
		var step string
		switch {
		case strings.HasPrefix(s, `["`), strings.HasPrefix(s, `['`):
			step, s, ok = strings.Cut(s[2:], s[1:2]+"]")
		case strings.HasPrefix(s, `."`):
			step, s, ok = strings.Cut(s[2:], `"`)
		case s[0] == '[':
			step, s, ok = strings.Cut(s[1:], "]")
			_, err := strconv.Atoi(step)
			ok = ok && err == nil
		default:
			end := 1 + strings.IndexAny(s[1:]+".", ".[")
			step, s, ok = s[1:end], s[end:], s[0] == '.' && end > 1 && s[1:end] != "*"
		}
		steps = append(steps, value.NewString(step))
	}
	if !ok {
		return nil, problemf("%s is not a JSON path such as $.a[0]", brief(path))
	}
	return steps, nil
}

func atJSONPath(f func(*Call, value.Value) (value.Value, error)) overload {
	return fn2(func(c *Call, x value.Value, path string) (value.Value, error) {
		steps, err := remember(c, path, parseJSONPath)
		if err != nil {
			return x, err
		}
		if x.Kind() == value.String {
			x, steps = followText(x.Text(), steps), nil
		}
		if x = follow(x, steps); x.IsNull() {
			return value.NewNull(), nil
		}
		return f(c, x)
	})
}

// edit is a change at the end of a path.
type edit struct {
	with     value.Value // Undefined to delete.
	replaces bool        // Else it inserts.
	creates  bool        // The last step may be missing.
	after    bool
}

func (c *Call) editAt(x, path value.Value, e edit) (value.Value, error) {
	steps, err := c.listOf(path)
	if err != nil {
		return x, err
	}
	if e.with.Kind() == value.String {
		if parsed, err := value.ParseJSON(bytesOf(e.with.Text())); err == nil {
			e.with = parsed
		}
	}
	return c.edited(x, steps, e)
}

// edited copies the arrays and objects along a path, and shares the rest.
func (c *Call) edited(x value.Value, steps []value.Value, e edit) (_ value.Value, err error) {
	if len(steps) == 0 || !x.Kind().IsNested() {
		return x, nil
	}
	old := inside(x, steps[0])
	exists := old.Kind() != value.Undefined
	switch {
	case !exists && (len(steps) > 1 || !e.creates):
		return x, nil
	case len(steps) > 1:
		if old, err = c.edited(old, steps[1:], e); err != nil {
			return x, err
		}
		e = edit{with: old, replaces: true}
	}
	if x.Kind() == value.Object {
		if exists && !e.replaces {
			return x, problemf("the key %s exists already", steps[0].Brief())
		}
		members, err := c.newMembers(len(x.Members()) + 1)
		return value.NewObject(append(append(members, x.Members()...), value.Member{Key: keyOf(steps[0]), Value: e.with})), err
	}
	at, ok := indexIn(x, steps[0])
	if !ok {
		return x, problemf("%s is not a position in an array", steps[0].Brief())
	}
	at = min(max(at+bit(exists && e.after), 0), x.Word())
	list := append(c.elements(), x.Elems()[:at]...)
	if e.with.Kind() != value.Undefined {
		list = append(list, e.with)
	}
	result, err := c.array(append(list, x.Elems()[at+bit(exists && e.replaces):]...))
	return result.Value, err
}

func (c *Call) withoutKeys(x, keys value.Value) (value.Value, error) {
	list := []value.Value{keys}
	if keys.Kind() == value.Array {
		list = keys.Elems()
	} else if keys.Kind() != value.String {
		return x, problemf("- cannot be applied to (%s, %s)", x.Kind(), keys.Kind())
	}
	listed := newHaystack(list, int(x.Word())).has
	if x.Kind() == value.Array {
		kept, err := c.array(slices.DeleteFunc(append(c.elements(), x.Elems()...), listed))
		return kept.Value, err
	}
	members, err := c.newMembers(len(x.Members()))
	return value.NewSortedObject(slices.DeleteFunc(append(members, x.Members()...), func(m value.Member) bool {
		return listed(value.NewString(m.Key))
	})), err
}
