package function

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	lister := func(keepNulls bool, build func(*collector, []uint32) (value.Value, error)) func() Accumulator {
		return func() Accumulator { return &listing{collector{keepNulls: keepNulls}, build} }
	}
	f.aggregate("array_agg json_agg jsonb_agg", "(x [ORDER BY ...] [LIMIT n] [OFFSET n])", "An array of the values, nulls included.",
		"ARRAY_AGG(x) FROM UNNEST([3, NULL, 1] AS x)", "[3,null,1]", 1, 1, lister(true, collectArray))
	f.aggregate("string_agg listagg", "(x[, separator] [ORDER BY ...])", "The values that are not null, joined as text.",
		"STRING_AGG(x, ', ') FROM UNNEST(['a', NULL, 'b'] AS x)", `"a, b"`, 1, 2, lister(false, collectText))
	f.aggregate("object_agg map_agg json_object_agg jsonb_object_agg", "(key, x [ORDER BY ...])",
		"An object with a member for each key that is not null, as text. Of a repeated key the last wins.",
		"OBJECT_AGG(x, LENGTH(x)) FROM UNNEST(['a', 'bc'] AS x)", `{"a":1,"bc":2}`, 2, 2, lister(false, collectObject))
	f.aggregate("multimap_agg", "(key, x [ORDER BY ...])", "An object with an array of the values of each key.",
		"MULTIMAP_AGG(x % 2, x) FROM UNNEST([1, 2, 3] AS x)", `{"0":[2],"1":[1,3]}`, 2, 2, lister(false, collectMultimap))
	f.aggregate("histogram", "(x)", "An object that counts the rows with each value, as text.",
		"HISTOGRAM(x) FROM UNNEST(['a', 'b', 'a'] AS x)", `{"a":2,"b":1}`, 1, 1, lister(false, collectCounts))
	f.aggregate("map_union", "(object [ORDER BY ...])", "An object with the members of all. Of a repeated key the last wins.",
		"MAP_UNION(x) FROM UNNEST([{'a': 1}, {'b': 2}] AS x)", `{"a":1,"b":2}`, 1, 1, lister(false, collectUnion))
}

// listing is an aggregate whose result is built from all of a group's rows, in order. With no rows it is null.
type listing struct {
	collector
	build func(c *collector, rows []uint32) (value.Value, error)
}

func (l *listing) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		rows := l.rowsOf(g)
		if len(rows) == 0 {
			return value.NewNull(), nil
		}
		x, err := l.build(&l.collector, rows)
		if err == nil && footprint(x) > MaxValueSize {
			err = tooLarge()
		}
		return x, err
	})
}

func collectArray(c *collector, rows []uint32) (value.Value, error) {
	return value.NewArray(c.valuesOf(0, rows)), nil
}

func collectText(c *collector, rows []uint32) (value.Value, error) {
	var text []byte
	kind := value.String
	if c.columns[0].KindAt(int(rows[0])) == value.Bytes {
		kind = value.Bytes
	}
	write := func(x value.Value) {
		if x.Kind() == kind {
			text = append(text, x.Text()...)
		} else if !x.IsNull() {
			text = value.AppendText(text, x)
		}
	}
	for i, row := range rows {
		if i > 0 && len(c.columns) > 1 {
			write(c.columns[1].Value(int(row)))
		}
		if write(c.columns[0].Value(int(row))); len(text) > MaxValueSize {
			return value.Value{}, tooLarge()
		}
	}
	return value.NewText(kind, value.Borrow(text)), nil
}

// keyText spells a value as an object's key.
func keyText(x value.Value) string {
	if x.Kind() == value.String {
		return x.Text()
	}
	return value.Borrow(value.AppendText(nil, x))
}

func collectObject(c *collector, rows []uint32) (value.Value, error) {
	members := make([]value.Member, len(rows))
	for i, row := range rows {
		members[i] = value.Member{Key: keyText(c.columns[0].Value(int(row))), Value: c.columns[1].Value(int(row))}
	}
	return value.NewObject(members), nil
}

func collectMultimap(c *collector, rows []uint32) (value.Value, error) {
	lists := map[string][]value.Value{}
	for _, row := range rows {
		key := keyText(c.columns[0].Value(int(row)))
		lists[key] = append(lists[key], c.columns[1].Value(int(row)))
	}
	members := make([]value.Member, 0, len(lists))
	for key, list := range lists {
		members = append(members, value.Member{Key: key, Value: value.NewArray(list)})
	}
	return value.NewObject(members), nil
}

func collectUnion(c *collector, rows []uint32) (value.Value, error) {
	var members []value.Member
	for _, x := range c.valuesOf(0, rows) {
		if x.Kind() != value.Object {
			return x, wrongKind("map_union", "objects", x.Kind())
		}
		members = append(members, x.Members()...)
	}
	return value.NewObject(members), nil
}

func collectCounts(c *collector, rows []uint32) (value.Value, error) {
	counts := map[string]int64{}
	for _, row := range rows {
		counts[keyText(c.columns[0].Value(int(row)))]++
	}
	members := make([]value.Member, 0, len(counts))
	for key, n := range counts {
		members = append(members, value.Member{Key: key, Value: value.NewInt(n)})
	}
	return value.NewObject(members), nil
}
