package function

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

const arrayFamily family = "Arrays"

func init() {
	const f = arrayFamily
	size := func(a array) int64 { return int64(len(a.Elems())) }
	f.scalar("cardinality", "(a)", "The number of elements of an array, or of members of an object.", "CARDINALITY([1, [2, 3]])", "2",
		pure1(size), pure1(func(o object) int64 { return int64(len(o.Members())) }))
	f.scalar("array_length array_upper", "(a[, dimension])",
		"The number of elements. With a dimension, that of the first array so deep, or null if it is empty.",
		"ARRAY_LENGTH([[1, 2, 3]], 2)", "3", pure1(size), fn2(dimensionLength))
	f.scalar("array_lower", "(a, dimension)", "1, or null where ARRAY_LENGTH is.", "ARRAY_LOWER([5], 1)", "1",
		fn2(func(c *Call, a array, dimension int64) (int64, error) {
			_, err := dimensionLength(c, a, dimension)
			return 1, err
		}))
	f.scalar("element_at", "(a, position), ELEMENT_AT(o, key)", "An element or member, or null. A negative position counts from the end.",
		"ELEMENT_AT([1, 2, 3], -1)", "3",
		pure2(func(a array, position int64) value.Value {
			if position < 0 {
				position += size(a) + 1
			}
			return defined(a.Element(position))
		}),
		pure2(func(o object, key string) value.Value { return defined(o.Field(key)) }))
	f.scalar("slice array_slice", "(a, start[, length])", "Part of an array. A negative start counts from the end.",
		"SLICE([1, 2, 3, 4], -3, 2)", "[2,3]", fn3(slice).or(value.NewInt(MaxValueSize)))
	f.scalar("subarray", "a[from:to]", "The elements from one position through another. Either may be left out.", "[1, 2, 3, 4][2:3]", "[2,3]",
		fn3(func(_ *Call, a array, from, to int64) (array, error) { return part(a, max(from, 1)-1, to), nil }))
	f.scalar("trim_array", "(a, n)", "All but the last n elements.", "TRIM_ARRAY([1, 2, 3], 1)", "[1,2]",
		fn2(func(_ *Call, a array, n int64) (array, error) {
			if n < 0 || n > size(a) {
				return a, problemf("TRIM_ARRAY cannot take %d elements from %d", n, size(a))
			}
			return part(a, 0, size(a)-n), nil
		}))

	f.scalar("array_contains contains", "(a, x)", "Whether some element equals x; null if a is no array.", "ARRAY_CONTAINS([1, 'a'], 'a')", "true",
		fn2(func(_ *Call, a, x value.Value) (truth, error) {
			if a.Kind() != value.Array {
				return 0, errNull
			}
			return truthOf(slices.ContainsFunc(a.Elems(), func(e value.Value) bool { return equals(e, x) })), nil
		})).infallible()
	f.scalar("array_contains_prefix", "(a, prefix)", "Whether some element is a string that starts so.", "ARRAY_CONTAINS_PREFIX(['abc'], 'ab')", "true",
		pure2(func(a array, prefix string) truth {
			return truthOf(slices.ContainsFunc(a.Elems(), func(e value.Value) bool {
				return e.Kind() == value.String && strings.HasPrefix(e.Text(), prefix)
			}))
		}))
	f.scalar("array_position index_of", "(a, x[, start])", "The first position of x, which may be null, or 0.", "ARRAY_POSITION([5, null], null)", "2",
		ofArray(2, 3, firstPosition)).takesNulls()
	f.scalar("array_last_position", "(a, x)", "The last position of x, or 0.", "ARRAY_LAST_POSITION([5, 6, 5], 5)", "3",
		ofArray(2, 2, func(_ *Call, elems, args []value.Value) (int64, error) {
			at := len(elems)
			for at > 0 && !same(elems[at-1], args[0]) {
				at--
			}
			return int64(at), nil
		})).takesNulls()
	f.scalar("array_positions", "(a, x)", "Every position of x.", "ARRAY_POSITIONS([5, 6, 5], 5)", "[1,3]",
		rewriting(2, func(list []value.Value, i int, e value.Value, args []value.Value) []value.Value {
			return appendIf(list, value.NewInt(int64(i+1)), same(e, args[0]))
		})).takesNulls()
	f.scalar("array_remove", "(a, x)", "The elements other than x, which may be null.", "ARRAY_REMOVE([1, 2, 1], 1)", "[2]",
		rewriting(2, func(list []value.Value, _ int, e value.Value, args []value.Value) []value.Value {
			return appendIf(list, e, !same(e, args[0]))
		})).takesNulls()
	f.scalar("array_replace", "(a, old, new)", "The array with each old made new.", "ARRAY_REPLACE([1, null], null, 0)", "[1,0]",
		rewriting(3, func(list []value.Value, _ int, e value.Value, args []value.Value) []value.Value {
			if same(e, args[0]) {
				e = args[1]
			}
			return append(list, e)
		})).takesNulls()

	f.scalar("array_concat", "(a, ...)", "The arrays end to end.", "ARRAY_CONCAT([1], [2, 3])", "[1,2,3]",
		fnRow(joinArrays, paramFor(value.Array)).repeated(1))
	f.scalar("array_cat", "(a, b)", "As ARRAY_CONCAT, but a null counts as empty unless both are.", "ARRAY_CAT([1], null)", "[1]",
		fnRow(func(c *Call, args []value.Value) (array, error) {
			if args[0].IsNull() && args[1].IsNull() {
				return array{}, errNull
			}
			return joinArrays(c, args)
		}, anyParam, anyParam)).takesNulls()
	f.scalar("array_append", "(a, x)", "The array with x at its end. A null array counts as empty.", "ARRAY_APPEND([1], 2)", "[1,2]",
		extended(1)).takesNulls()
	f.scalar("array_prepend", "(x, a)", "The array with x at its start.", "ARRAY_PREPEND(0, [1])", "[0,1]", extended(0)).takesNulls()
	f.scalar("array_flatten flatten", "(a)", "The elements of the arrays in a. Nulls are left out, and other elements kept.",
		"ARRAY_FLATTEN([[1], [2, [3]]])", "[1,2,[3]]", fn1(flatten))
	f.scalar("array_reverse", "(a)", "The elements, last first.", "ARRAY_REVERSE([1, 2])", "[2,1]", reordered(slices.Reverse))
	f.scalar("array_shuffle shuffle", "(a)", "The elements in a random order.", "ARRAY_SORT(ARRAY_SHUFFLE([1, 2]))", "[1,2]",
		reordered(func(list []value.Value) {
			rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		})).volatile()
	f.scalar("array_join array_to_string", "(a, separator[, null_text])", "The elements as one string. Nulls are left out unless they have a text.",
		"ARRAY_JOIN([1, null, 'a'], '-')", `"1-a"`, ofArray(2, 3, joinText)).takesNulls()
	f.scalar("sequence", "(from, to[, step])", "The ints, dates or times from one through another. The step is 1 or -1, or a day, unless given.",
		"SEQUENCE(1, 7, 3)", "[1,4,7]", fnRow(sequence, anyParam, anyParam), fnRow(sequence, anyParam, anyParam, anyParam))
	f.scalar("array_enumerate", "(a)", "The positions of the elements.", "ARRAY_ENUMERATE(['a', 'b'])", "[1,2]",
		rewriting(1, func(list []value.Value, i int, _ value.Value, _ []value.Value) []value.Value {
			return append(list, value.NewInt(int64(i+1)))
		}))
	f.scalar("zip", "(pairs), ZIP(a, b, ...)", "The object of some [key, value] pairs; or the rows of several arrays, padded with nulls.",
		"ZIP([1, 2], ['a'])", `[[1,"a"],[2,null]]`, fn1(objectOfEntries), fnRow(zipArrays, paramFor(value.Array)).repeated(2))
}

func needsArray(x value.Value) error {
	if x.IsNull() {
		return errNull
	}
	return problemf("expected an array, but met a value of type %s", x.Kind())
}

// ofArray makes an overload of a function of an array's elements and further arguments, which may be null.
func ofArray[R sqlType](least, most int, f func(c *Call, elems, args []value.Value) (R, error)) overload {
	o := fnRow(func(c *Call, args []value.Value) (none R, _ error) {
		if args[0].Kind() != value.Array {
			return none, needsArray(args[0])
		}
		return f(c, args[0].Elems(), args[1:])
	}, slices.Repeat([]param{anyParam}, most)...)
	o.least = least
	return o
}

// rewriting makes an overload that builds an array by appending for each element in turn.
func rewriting(arity int, each func(list []value.Value, i int, e value.Value, args []value.Value) []value.Value) overload {
	return ofArray(arity, arity, func(c *Call, elems, args []value.Value) (array, error) {
		list := c.elements()
		for i, e := range elems {
			list = each(list, i, e, args)
		}
		return c.array(list)
	})
}

func appendIf(list []value.Value, x value.Value, wanted bool) []value.Value {
	if wanted {
		return append(list, x)
	}
	return list
}

func reordered(reorder func([]value.Value)) overload {
	return fn1(func(c *Call, a array) (array, error) {
		list := append(c.elements(), a.Elems()...)
		reorder(list)
		return c.array(list)
	})
}

func dimensionLength(_ *Call, a array, dimension int64) (int64, error) {
	x := a.Value
	for ; dimension > 1 && x.Kind() == value.Array; dimension-- {
		x = x.Element(1)
	}
	if dimension != 1 || x.Kind() != value.Array || len(x.Elems()) == 0 {
		return 0, errNull
	}
	return int64(len(x.Elems())), nil
}

// part returns the elements from one offset up to another, as far as there are any.
func part(a array, from, to int64) array {
	to = max(min(to, int64(len(a.Elems()))), 0)
	return array{value.NewArray(a.Elems()[min(from, to):to])}
}

func slice(_ *Call, a array, start, length int64) (array, error) {
	size := int64(len(a.Elems()))
	switch {
	case start == 0 || length < 0:
		return a, problem("SLICE needs a start other than 0 and a length that is not negative")
	case start < -size || start > size:
		return part(a, 0, 0), nil
	case start < 0:
		start += size + 1
	}
	return part(a, start-1, start-1+min(length, size)), nil
}

func firstPosition(_ *Call, elems, args []value.Value) (int64, error) {
	start, ok := int64(1), true
	if len(args) > 1 {
		start, ok = args[1].ExactInt()
	}
	if !ok {
		return 0, problem("the start of ARRAY_POSITION must be an int")
	}
	for at := max(start, 1); at <= int64(len(elems)); at++ {
		if same(elems[at-1], args[0]) {
			return at, nil
		}
	}
	return 0, nil
}

// appendElems appends an array's elements, within the limit. A null has none.
func appendElems(list []value.Value, a value.Value) ([]value.Value, error) {
	switch {
	case a.IsNull():
		return list, nil
	case a.Kind() != value.Array:
		return list, needsArray(a)
	}
	if err := fits(int64(len(list)+len(a.Elems())), valueSize); err != nil {
		return list, err
	}
	return append(list, a.Elems()...), nil
}

func joinArrays(c *Call, arrays []value.Value) (_ array, err error) {
	list := c.elements()
	for _, a := range arrays {
		if list, err = appendElems(list, a); err != nil {
			return array{}, err
		}
	}
	return c.array(list)
}

// extended joins an array and, as the argument at the given index, one element.
func extended(element int) overload {
	return fnRow(func(c *Call, args []value.Value) (array, error) {
		list, err := appendElems(appendIf(c.elements(), args[0], element == 0), args[1-element])
		if err != nil {
			return array{}, err
		}
		return c.array(appendIf(list, args[1], element == 1))
	}, anyParam, anyParam)
}

func flatten(c *Call, a array) (_ array, err error) {
	list := c.elements()
	for _, e := range a.Elems() {
		if e.Kind() != value.Array {
			list = appendIf(list, e, !e.IsNull())
		} else if list, err = appendElems(list, e); err != nil {
			return a, err
		}
	}
	return c.array(list)
}

func joinText(c *Call, elems, args []value.Value) (string, error) {
	if args[0].IsNull() {
		return "", errNull
	}
	buf, started := c.buffer(), false
	for _, e := range elems {
		if e.IsNull() && len(args) > 1 {
			e = args[1]
		}
		if e.IsNull() {
			continue
		}
		if started {
			buf = value.AppendText(buf, args[0])
		}
		if buf, started = value.AppendText(buf, e), true; len(buf) > MaxValueSize {
			return "", tooLarge()
		}
	}
	return c.text(buf)
}

func zipArrays(c *Call, arrays []value.Value) (array, error) {
	longest := 0
	for _, a := range arrays {
		longest = max(longest, len(a.Elems()))
	}
	if err := c.spend(longest * (len(arrays) + 1) * valueSize); err != nil {
		return array{}, err
	}
	rows := c.values.take(longest)
	for i := range rows {
		row := c.values.take(len(arrays))
		for j, a := range arrays {
			row[j] = defined(a.Element(int64(i + 1)))
		}
		rows[i] = value.NewArray(row)
	}
	return array{value.NewArray(rows)}, nil
}

func sequence(c *Call, args []value.Value) (array, error) {
	from, to, kind := args[0].Word(), args[1].Word(), args[0].Kind()
	if kind != args[1].Kind() || kind != value.Int && (!kind.IsTemporal() || kind == value.Time) {
		return array{}, problemf("SEQUENCE cannot run from %s to %s", kind, args[1].Kind())
	}
	step, inMonths, err := sequenceStep(kind, from <= to, args[2:])
	if err != nil {
		return array{}, err
	}
	if step == 0 || from != to && step > 0 != (from < to) {
		return array{}, problem("the step of SEQUENCE must lead from its start toward its end")
	}
	list := c.elements()
	if inMonths {
		return monthSequence(c, args[0], to, step)
	}
	distance, stride := uint64(to-from), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	if distance/stride >= MaxValueSize/valueSize {
		return array{}, tooLarge()
	}
	for i := range int64(distance/stride) + 1 {
		list = append(list, value.NewWord(kind, from+i*step))
	}
	return c.array(list)
}

// sequenceStep returns the step in the units of a kind's word, or in months.
func sequenceStep(kind value.Kind, ascends bool, given []value.Value) (step int64, inMonths bool, err error) {
	if len(given) == 0 {
		if step = 2*bit(ascends) - 1; kind != value.Int && kind != value.Date {
			step *= value.MicrosPerDay
		}
		return step, false, nil
	}
	switch by, step := given[0].Kind(), given[0].Word(); {
	case by == value.Int && (kind == value.Int || kind == value.Date):
		return step, false, nil
	case by == value.MonthInterval && kind != value.Int:
		return step, true, nil
	case by == value.MicroInterval && kind == value.Date && step%value.MicrosPerDay == 0:
		return step / value.MicrosPerDay, false, nil
	case by == value.MicroInterval && kind != value.Date && kind != value.Int:
		return step, false, nil
	}
	return 0, false, problemf("SEQUENCE cannot step through values of type %s by %s", kind, given[0].Brief())
}

// monthSequence counts each step from the start, so that a short month does not shorten the later ones.
func monthSequence(c *Call, start value.Value, to, step int64) (array, error) {
	unit, list := int64(1), c.elements()
	if start.Kind() == value.Date {
		unit = value.MicrosPerDay
	}
	for n := int64(0); ; n += step {
		t, err := shiftMonths(c, start.Word()*unit, months(n))
		if at := floorDiv(t, unit); err == nil && (at == to || at < to == (step > 0)) {
			list = append(list, value.NewWord(start.Kind(), at))
		} else {
			return c.array(list)
		}
	}
}
