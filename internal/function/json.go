package function

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

const jsonFamily family = "JSON"

func init() {
	const f = jsonFamily
	f.scalar("json_parse", "(s)", "The value that JSON text spells. There is no JSON type: the functions below take ordinary values.",
		`JSON_PARSE('{"a": [1]}')`, `{"a":[1]}`, fn1(parseJSON))
	f.scalar("to_json_value", "(x), CAST(x AS jsonb)", "Parses a string, and keeps anything else.", `TO_JSON_VALUE('[1]')`, "[1]",
		fn1(parseJSON), fn1(func(_ *Call, x value.Value) (value.Value, error) { return x, nil })).KeepsUndefined = true
	f.scalar("json_format", "(x)", "x as JSON text. Null gives the text `null`, and undefined `undefined`.", "JSON_FORMAT({'a': NULL})", `"{\"a\":null}"`,
		fn1(func(c *Call, x value.Value) (string, error) {
			if x.Kind() == value.Undefined {
				return x.Kind().String(), nil
			}
			return c.text(value.AppendJSON(c.buffer(), x))
		})).infallible().takesNulls()
	f.scalar("jsonb_pretty", "(x)", "x as indented JSON text.", "JSONB_PRETTY([1])", `"[\n    1\n]"`,
		fn1(func(c *Call, x value.Value) (string, error) { return c.text(appendPretty(c.buffer(), x, 0)) })).infallible()
	f.scalar("json_valid", "(s)", "Whether s is JSON.", "JSON_VALID('{')", "false", fn1(func(_ *Call, s string) (truth, error) {
		_, err := value.ParseJSON(bytesOf(s))
		return truthOf(err == nil), nil
	}))
	f.scalar("to_jsonb to_json row_to_json array_to_json", "(x)", "x with the types that JSON lacks turned into strings.", "TO_JSONB([DATE '2024-01-31'])", `["2024-01-31"]`,
		fn1(func(c *Call, x value.Value) (value.Value, error) { return c.plainJSON(x, false) })).infallible()
	f.scalar("jsonb_strip_nulls json_strip_nulls", "(x)", "The same, without the null members of objects at any depth.", "JSONB_STRIP_NULLS({'a': NULL, 'b': [NULL]})", `{"b":[null]}`,
		fn1(func(c *Call, x value.Value) (value.Value, error) { return c.plainJSON(x, true) })).infallible()
	f.scalar("jsonb_build_object json_build_object", "(key, x, ...)", "An object. Keys become text, and undefined becomes null.", "JSONB_BUILD_OBJECT('a', 1, 2, NULL)", `{"2":null,"a":1}`,
		fnRow(func(c *Call, args []value.Value) (_ object, err error) {
			for i := 0; i < len(args) && err == nil; i++ {
				if args[i] = defined(args[i]); i%2 == 0 && !args[i].Kind().IsNested() {
					args[i], err = c.asText(args[i])
				}
			}
			if err != nil {
				return object{}, err
			}
			return objectOfPairs(c, args)
		}, anyParam).repeated(0)).takesNulls()
	f.scalar("jsonb_typeof json_typeof", "(x)", "object, array, string, number, boolean or null, as text; null for undefined.", "JSONB_TYPEOF(1.5)", `"number"`,
		fn1(jsonType)).infallible().takesNulls()

	f.scalar("@> jsonb_contains", "a @> b", "Whether the array or object a holds all that b does, at every depth. Text in brackets or braces is parsed first.",
		`{'a': [1, 2], 'b': 3} @> '{"a": [2]}'`, "true", fn2(holdsAll)).infallible()
	f.scalar("<@", "a <@ b", "b @> a.", "[1] <@ [1, 2]", "true",
		fn2(func(c *Call, a, b value.Value) (truth, error) { return holdsAll(c, c.spelled(b), a) })).infallible()
	f.scalar("&&", "a && b", "Whether two arrays have an element in common.", "[1, 2] && [2, 3]", "true", fn2(func(c *Call, a, b value.Value) (truth, error) {
		if b = c.spelled(b); a.Kind() != value.Array || b.Kind() != value.Array {
			return 0, errNull
		}
		hay := newHaystack(a.Elems(), len(b.Elems()))
		return truthOf(slices.ContainsFunc(b.Elems(), func(x value.Value) bool { return !x.IsNull() && hay.has(x) })), nil
	})).infallible()
	f.scalar("? jsonb_exists", "x ? key", "Whether an object has the key, or an array the string.", "JSONB_EXISTS({'a': NULL}, 'a')", "true",
		pure2(func(x value.Value, key string) truth { return truthOf(hasKey(x, value.NewString(key))) }))
	f.scalar("?| jsonb_exists_any", "x ?| keys", "Whether it has any of them.", "{'a': 1} ?| ['a', 'b']", "true", hasKeys(true))
	f.scalar("?& jsonb_exists_all", "x ?& keys", "Whether it has all of them.", "{'a': 1} ?& ['a', 'b']", "false", hasKeys(false))
	f.scalar("string_to_array", "(s, separator[, null])", "Like SPLIT, but an empty s gives no parts, an empty separator one, and parts equal to the third argument are null.",
		"STRING_TO_ARRAY('a,-', ',', '-')", `["a",null]`, fnRow(stringToArray, anyParam, anyParam, anyParam).or(value.NewNull())).takesNulls()
}

func parseJSON(c *Call, s string) (value.Value, error) {
	v, err := value.ParseJSON(bytesOf(s))
	if err == nil {
		err = c.spend(footprint(v))
	}
	return v, err
}

// asText is a cast to string that keeps nulls.
func (c *Call) asText(x value.Value) (value.Value, error) {
	if x.IsNull() || x.Kind() == value.String {
		return x, nil
	}
	s, err := c.text(value.AppendText(c.buffer(), x))
	return value.NewString(s), err
}

func jsonType(_ *Call, x value.Value) (string, error) {
	switch kind := x.Kind(); {
	case kind == value.Undefined:
		return "", errNull
	case kind == value.Null || kind.IsNested():
		return kind.String(), nil
	case kind == value.Bool:
		return "boolean", nil
	case kind.IsNumber():
		return "number", nil
	}
	return "string", nil
}

// plainJSON copies x in the types that JSON has.
func (c *Call) plainJSON(x value.Value, stripNulls bool) (_ value.Value, err error) {
	switch kind := x.Kind(); {
	case kind == value.Array:
		elems, err := c.newElements(len(x.Elems()))
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = c.plainJSON(x.Elems()[i], stripNulls)
		}
		return value.NewArray(elems), err
	case kind == value.Object:
		members, err := c.newMembers(len(x.Members()))
		for _, m := range x.Members() {
			if err == nil && (!stripNulls || !m.Value.IsNull()) {
				m.Value, err = c.plainJSON(m.Value, stripNulls)
				members = append(members, m)
			}
		}
		return value.NewSortedObject(members), err
	case kind <= value.Decimal && (kind != value.Float || finite(x.Float())):
		return x, nil
	}
	return c.asText(x)
}

// newElements returns n elements to set, which live until Release.
func (c *Call) newElements(n int) ([]value.Value, error) {
	if err := c.spend(n * valueSize); err != nil {
		return nil, err
	}
	return c.values.take(n), nil
}

// appendPretty stops early once dst is past the limit, since indentation can multiply a value's size.
func appendPretty(dst []byte, x value.Value, depth int) []byte {
	const indent = 4
	if !x.Kind().IsNested() {
		return value.AppendJSON(dst, x)
	}
	brackets := "[]"
	if x.Kind() == value.Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := 0; i < int(x.Word()) && len(dst) <= MaxValueSize; i++ {
		dst = appendCycle(append(dst, ",\n"[bit(i == 0):]...), " ", indent*(depth+1))
		if x.Kind() == value.Array {
			dst = appendPretty(dst, x.Elems()[i], depth+1)
		} else {
			m := x.Members()[i]
			dst = appendPretty(append(value.AppendJSONString(dst, m.Key), ": "...), m.Value, depth+1)
		}
	}
	return append(appendCycle(append(dst, '\n'), " ", indent*depth), brackets[1])
}

// spelled reads the quoted literals that PostgreSQL would take as JSON or as an array, such as '{"a": 1}' and '{a,b}'.
// Anything else stays as it is.
func (c *Call) spelled(x value.Value) value.Value {
	if x.Kind() != value.String || x.Text() == "" || x.Text()[0] != '{' && x.Text()[0] != '[' {
		return x
	}
	v, _ := remember(c, x.Text(), func(s string) (value.Value, error) {
		if v, err := value.ParseJSON(bytesOf(s)); err == nil {
			return v, nil
		} else if list, ok := parseList(s); ok {
			return list, nil
		}
		return value.NewString(s), nil
	})
	return v
}

// parseList reads a flat array in PostgreSQL's spelling. Unquoted numbers are numbers.
func parseList(s string) (_ value.Value, ok bool) {
	if len(s) < 2 || s[0] != '{' || s[len(s)-1] != '}' {
		return value.Value{}, false
	}
	var (
		list           []value.Value
		item           []byte
		quoted, inside bool
	)
	for i := 1; i < len(s); i++ {
		switch b := s[i]; {
		case b == '\\' && i+2 < len(s):
			item, i = append(item, s[i+1]), i+1
		case b == '"':
			if !quoted {
				item = item[:0]
			}
			quoted, inside = true, !inside
		case inside || b != ',' && i < len(s)-1:
			if inside || !quoted {
				item = append(item, b)
			}
		default:
			v := value.NewString(string(item))
			if text := strings.TrimSpace(v.Text()); !quoted {
				v = value.NewString(text)
				if n, err := value.ParseNumber(text); err == nil && n.String() == text {
					v = n
				} else if strings.EqualFold(text, "null") {
					v = value.NewNull()
				}
			}
			list, item, quoted = append(list, v), item[:0], false
		}
	}
	return value.NewArray(list), !inside
}

// listOf reads an argument that must be an array, or the text of one.
func (c *Call) listOf(x value.Value) ([]value.Value, error) {
	if x = c.spelled(x); x.Kind() == value.Array {
		return x.Elems(), nil
	} else if x.Kind() == value.Object && len(x.Members()) == 0 { // The text {} is also the empty list.
		return nil, nil
	}
	return nil, problemf("expected an array, or text such as '{a,b}', not %s", x.Brief())
}

func holdsAll(c *Call, a, b value.Value) (truth, error) {
	b = c.spelled(b)
	switch {
	case !a.Kind().IsNested():
		return 0, errNull
	case a.Kind() == value.Array && !b.Kind().IsNested():
		return truthOf(newHaystack(a.Elems(), 1).has(b)), nil
	}
	return truthOf(includes(a, b)), nil
}

func includes(a, b value.Value) bool {
	switch {
	case !b.Kind().IsNested():
		return a.Kind() != value.Undefined && value.Compare(a, b) == 0
	case a.Kind() != b.Kind():
		return false
	case b.Kind() == value.Object:
		return !slices.ContainsFunc(b.Members(), func(m value.Member) bool { return !includes(a.Field(m.Key), m.Value) })
	}
	hay := newHaystack(a.Elems(), len(b.Elems()))
	return !slices.ContainsFunc(b.Elems(), func(want value.Value) bool {
		return !hay.has(want) && (!want.Kind().IsNested() || !slices.ContainsFunc(a.Elems(), func(e value.Value) bool { return includes(e, want) }))
	})
}

// haystack is a list in which to look for equal elements.
type haystack struct {
	list   []value.Value
	sorted bool
}

// newHaystack sorts a copy of the list if there will be many searches.
func newHaystack(list []value.Value, searches int) haystack {
	if min(len(list), searches) <= 32 {
		return haystack{list, false}
	}
	list = slices.Clone(list)
	slices.SortFunc(list, value.Compare)
	return haystack{list, true}
}

func (h haystack) has(x value.Value) bool {
	if h.sorted {
		_, found := slices.BinarySearchFunc(h.list, x, value.Compare)
		return found
	}
	return slices.ContainsFunc(h.list, func(e value.Value) bool { return value.Compare(e, x) == 0 })
}

func hasKey(x, key value.Value) bool {
	if key.Kind() != value.String {
		key, _ = value.TryCast(key, value.String)
	}
	same := func(e value.Value) bool { return e.Kind() == value.String && e.Text() == key.Text() }
	return same(x) || x.Field(key.Text()).Kind() != value.Undefined || x.Kind() == value.Array && slices.ContainsFunc(x.Elems(), same)
}

// hasKeys looks for a key whose presence is decisive.
func hasKeys(decisive bool) overload {
	return fn2(func(c *Call, x, list value.Value) (truth, error) {
		keys, err := c.listOf(list)
		found := slices.ContainsFunc(keys, func(key value.Value) bool { return !key.IsNull() && hasKey(x, key) == decisive })
		return truthOf(found == decisive), err
	})
}

func stringToArray(c *Call, args []value.Value) (array, error) {
	for _, x := range args {
		if !x.IsNull() && x.Kind() != value.String {
			return array{}, problemf("STRING_TO_ARRAY needs strings, not %s", x.Kind())
		}
	}
	s, separator, limit := args[0].Text(), args[1].Text(), int64(MaxValueSize)
	switch {
	case args[0].IsNull():
		return array{}, errNull
	case s == "":
		return c.array(c.elements())
	case separator == "" && !args[1].IsNull():
		limit = 1
	}
	parts, err := split(c, s, separator, limit)
	for i, part := range parts.Elems() {
		if value.Compare(part, args[2]) == 0 {
			parts.Elems()[i] = value.NewNull()
		}
	}
	return parts, err
}
