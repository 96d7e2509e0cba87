package function

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// This file has the plain functions that come before and after the lambda of a [HigherOrder] function.

func lastArgument(_ *Call, args []value.Value) (value.Value, error) { return args[len(args)-1], nil }

// padded gives one of two arrays, lengthened with nulls to match the other.
func padded(which int) overload {
	return fnRow(func(c *Call, args []value.Value) (array, error) {
		if args[0].Kind() != value.Array || args[1].Kind() != value.Array {
			return array{}, errNull
		}
		list := append(c.elements(), args[which].Elems()...)
		for len(list) < len(args[1-which].Elems()) {
			list = append(list, value.NewNull())
		}
		return c.array(list)
	}, anyParam, anyParam)
}

func countDistinct(c *Call, a array) (n int64, _ error) {
	seen := c.emptySet(len(a.Elems()))
	for _, x := range a.Elems() {
		n += bit(!x.IsNull() && seen.add(x))
	}
	return n, nil
}

func arrayMean(_ *Call, a array) (float64, error) {
	sum, n := 0.0, 0.0
	for _, x := range a.Elems() {
		if f, ok := x.AsFloat(); ok {
			sum, n = sum+f, n+1
		} else if !x.IsNull() {
			return 0, needsNumbers("ARRAY_AVG", x)
		}
	}
	if n == 0 {
		return 0, errNull
	}
	return sum / n, nil
}

func needsNumbers(name string, x value.Value) error {
	return problemf("%s needs numbers, but met a value of type %s", name, x.Kind())
}

func arrayExtreme(sign int) overload {
	return pure1(func(a array) value.Value {
		best := value.NewNull()
		for _, x := range a.Elems() {
			if x.Kind() == value.Int && best.Kind() == value.Int {
				flip := int64(sign) >> 63
				best = value.NewInt(max(x.Word()^flip, best.Word()^flip) ^ flip)
			} else if !x.IsNull() && (best.IsNull() || value.Compare(x, best)*sign > 0) {
				best = x
			}
		}
		return best
	})
}

// sortedBy orders its first argument by the keys in its last.
func sortedBy(sign int) overload {
	return fnRow(func(c *Call, args []value.Value) (array, error) {
		elems, keys := args[0].Elems(), args[len(args)-1].Elems()
		if len(keys) != len(elems) { // The row has failed under TRY.
			return array{}, errNull
		}
		order, _ := remember(c, "", func(string) (*[]uint32, error) { return new([]uint32), nil })
		*order = vector.Sequence(*order, 0, len(keys))
		if len(keys) <= smallSet && !slices.ContainsFunc(keys, func(x value.Value) bool { return x.Kind() != value.Int }) {
			rankInts(*order, keys, sign)
			return c.array(vector.Gather(c.elements(), elems, *order))
		}
		slices.SortFunc(*order, func(i, j uint32) int {
			o := value.Compare(keys[i], keys[j])
			switch {
			case o == 0:
				return int(i) - int(j)
			case keys[i].IsNull() || keys[j].IsNull():
				return o
			}
			return o * sign
		})
		return c.array(vector.Gather(c.elements(), elems, *order))
	}, anyParam).repeated(2)
}

// rankInts orders a few ints by counting those that come before each, which has no branch to mispredict.
func rankInts(order []uint32, keys []value.Value, sign int) {
	flip := int64(sign) >> 63
	for i, key := range keys {
		x, before := key.Word()^flip, int64(0)
		for j, other := range keys {
			y := other.Word() ^ flip
			before += bit(y < x) | bit(y == x)&bit(j < i)
		}
		order[before] = uint32(i)
	}
}

var (
	eachKey   = fn1(ofObjects(objectKeys))
	eachValue = fn1(ofObjects(objectValues))
)

// ofObjects makes a function give null for whatever is not an object.
func ofObjects(f func(*Call, object) (array, error)) func(*Call, value.Value) (array, error) {
	return func(c *Call, x value.Value) (array, error) {
		if x.Kind() != value.Object {
			return array{}, errNull
		}
		return f(c, object{x})
	}
}

// remade makes an object of each member as changed by the lambda's result for it.
func remade(change func(m value.Member, result value.Value) (value.Member, error)) overload {
	return fn2(func(c *Call, o object, results array) (object, error) {
		members, err := c.newMembers(len(o.Members()))
		for i := 0; i < len(o.Members()) && err == nil; i++ {
			var m value.Member
			if m, err = change(o.Members()[i], results.Elems()[i]); m.Value.Kind() != value.Undefined {
				members = append(members, m)
			}
		}
		if err != nil {
			return object{}, err
		}
		made := value.NewObject(members)
		if len(made.Members()) < len(members) {
			return object{}, problem("TRANSFORM_KEYS gave two members the same key")
		}
		return object{made}, nil
	})
}

func filterMember(m value.Member, keep value.Value) (value.Member, error) {
	if keep.Kind() == value.Bool && keep.Bool() {
		return m, nil
	}
	return value.Member{}, nil
}

func renameMember(m value.Member, key value.Value) (value.Member, error) {
	return memberOf(key, m.Value)
}

func revalueMember(m value.Member, x value.Value) (value.Member, error) {
	return value.Member{Key: m.Key, Value: x}, nil
}

// zipped gives, for each key that either of two objects has, the key (0) or its value in the first (1) or second (2).
func zipped(part int) overload {
	return fn2(func(c *Call, a, b value.Value) (array, error) {
		if a.Kind() != value.Object || b.Kind() != value.Object {
			return array{}, errNull
		}
		list := c.elements()
		zipMembers(a.Members(), b.Members(), func(key string, x, y value.Value) {
			list = append(list, [...]value.Value{value.NewString(key), x, y}[part])
		})
		return c.array(list)
	})
}

func zippedObject(c *Call, a, b object, results array) (object, error) {
	members, err := c.newMembers(len(results.Elems()))
	zipMembers(a.Members(), b.Members(), func(key string, _, _ value.Value) {
		members = append(members, value.Member{Key: key, Value: results.Elems()[len(members)]})
	})
	return object{value.NewSortedObject(members)}, err
}

// matchGroups gives the array of the groups of each match.
func matchGroups(c *Call, s, pattern string) (array, error) {
	m, found, err := c.findPattern(s, pattern)
	if err != nil {
		return array{}, err
	}
	all := c.values.take(len(found) / (2 * m.Groups()))
	for i := range all {
		groups := c.elements()
		for group := 1; group < m.Groups(); group++ {
			groups = append(groups, groupOf(s, found[2*m.Groups()*i:], group))
		}
		kept, err := c.array(groups)
		if err != nil {
			return kept, err
		}
		all[i] = kept.Value
	}
	return array{value.NewArray(all)}, c.spend(len(all) * valueSize)
}

func (c *Call) findPattern(s, pattern string) (m *matcher, found []int, err error) {
	if m, err = remember(c, pattern, compileRegexp); err == nil {
		found, err = findAll(m, s)
	}
	return m, found, err
}

func spliceMatches(c *Call, s, pattern string, results array) (string, error) {
	m, found, err := c.findPattern(s, pattern)
	if err != nil {
		return "", err
	}
	buf, done := c.buffer(), 0
	for i, with := range results.Elems() {
		if with.IsNull() {
			return "", errNull
		}
		match := found[2*m.Groups()*i:]
		buf, done = value.AppendText(append(buf, s[done:match[0]]...), with), match[1]
	}
	return c.text(append(buf, s[done:]...))
}
