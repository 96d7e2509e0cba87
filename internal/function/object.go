package function

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f family = "Objects"
	f.scalar("object map", "(keys, values)", "The object of two arrays of one length. The last of a repeated key wins.",
		"OBJECT(['a', 'b'], [1, 2])", `{"a":1,"b":2}`,
		constant(func(*Call) value.Value { return value.NewSortedObject(nil) }), fn2(objectOfArrays))
	f.scalar("map_from_entries", "(pairs)", "The object of some [key, value] pairs.", "MAP_FROM_ENTRIES([['a', 1]])", `{"a":1}`, fn1(objectOfEntries))
	f.scalar("keys map_keys object_keys", "(o)", "The keys, in order.", "KEYS({'b': 1, 'a': 2})", `["a","b"]`, fn1(objectKeys))
	f.scalar("values map_values", "(o)", "The values, in the order of their keys.", "MAP_VALUES({'b': 1, 'a': 2})", "[2,1]", fn1(objectValues))
	f.scalar("items map_entries", "(o)", "The [key, value] pairs, in that order.", "ITEMS({'a': 1})", `[["a",1]]`, fn1(objectItems))
	f.scalar("merge map_concat", "(o, ...)", "The members of all the objects. The last that has a key wins.",
		"MERGE({'a': 1, 'b': 1}, {'b': 2})", `{"a":1,"b":2}`, fnRow(mergeObjects, paramFor(value.Object)).repeated(1))
	f.scalar("erase", "(o, key or keys)", "The object without those members.", "ERASE({'a': 1, 'b': 2}, ['a', 'c'])", `{"b":2}`,
		fn2(func(c *Call, o object, key string) (object, error) {
			return withoutMembers(c, o, func(m value.Member) bool { return m.Key == key })
		}),
		fn2(func(c *Call, o object, keys array) (object, error) {
			s := c.setOf(keys.Elems(), 0)
			return withoutMembers(c, o, func(m value.Member) bool { return s.holds(value.NewString(m.Key)) })
		}))
}

func memberOf(key, x value.Value) (value.Member, error) {
	if key.Kind() != value.String {
		return value.Member{}, problemf("an object's key must be a string, not %s", key.Kind())
	}
	return value.Member{Key: key.Text(), Value: x}, nil
}

func buildObject(c *Call, n int, member func(i int) (value.Member, error)) (object, error) {
	members, err := c.newMembers(n)
	for i := 0; i < n && err == nil; i++ {
		var m value.Member
		m, err = member(i)
		members = append(members, m)
	}
	return object{value.NewObject(members)}, err
}

func objectOfArrays(c *Call, keys, values array) (object, error) {
	k, v := keys.Elems(), values.Elems()
	if len(k) != len(v) {
		return object{}, problemf("an object cannot be made of %d keys and %d values", len(k), len(v))
	}
	return buildObject(c, len(k), func(i int) (value.Member, error) { return memberOf(k[i], v[i]) })
}

func objectOfEntries(c *Call, pairs array) (object, error) {
	return buildObject(c, len(pairs.Elems()), func(i int) (value.Member, error) {
		pair := pairs.Elems()[i]
		if pair.Kind() != value.Array || len(pair.Elems()) != 2 {
			return value.Member{}, problemf("expected a [key, value] pair, but met %s", pair.Brief())
		}
		return memberOf(pair.Element(1), pair.Element(2))
	})
}

func listMembers(c *Call, o object, element func(value.Member) value.Value) (array, error) {
	list := c.elements()
	for _, m := range o.Members() {
		list = append(list, element(m))
	}
	return c.array(list)
}

func objectKeys(c *Call, o object) (array, error) {
	return listMembers(c, o, func(m value.Member) value.Value { return value.NewString(m.Key) })
}

func objectValues(c *Call, o object) (array, error) {
	return listMembers(c, o, func(m value.Member) value.Value { return m.Value })
}

func objectItems(c *Call, o object) (array, error) {
	if err := c.spend(2 * len(o.Members()) * valueSize); err != nil {
		return array{}, err
	}
	return listMembers(c, o, func(m value.Member) value.Value {
		return value.NewArray(append(c.values.take(2)[:0], value.NewString(m.Key), m.Value))
	})
}

// zipMembers visits the keys of two objects in order, with undefined for the value that one lacks.
func zipMembers(a, b []value.Member, visit func(key string, x, y value.Value)) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Key < b[0].Key:
			visit(a[0].Key, a[0].Value, value.Value{})
			a = a[1:]
		case len(a) == 0 || b[0].Key < a[0].Key:
			visit(b[0].Key, value.Value{}, b[0].Value)
			b = b[1:]
		default:
			visit(a[0].Key, a[0].Value, b[0].Value)
			a, b = a[1:], b[1:]
		}
	}
}

func mergeObjects(c *Call, objects []value.Value) (object, error) {
	total := 0
	for _, o := range objects {
		total += len(o.Members())
	}
	members, err := c.newMembers(total)
	for i := 0; i < len(objects) && err == nil; i++ {
		members = append(members, objects[i].Members()...)
	}
	return object{value.NewObject(members)}, err
}

func withoutMembers(c *Call, o object, unwanted func(value.Member) bool) (object, error) {
	members, err := c.newMembers(len(o.Members()))
	return object{value.NewSortedObject(slices.DeleteFunc(append(members, o.Members()...), unwanted))}, err
}
