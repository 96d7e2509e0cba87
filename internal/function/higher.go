package function

import "strings"

const lambdaFamily family = "Functions that take a lambda"

// HigherOrder is a function that takes lambdas besides values. It is immutable.
type HigherOrder struct {
	Name, Signature string
	Infallible      bool // It fails only where its lambda does.
	// Values and Lambdas are the least and most arguments of each sort; -1 is no limit. Where a lambda may be left out,
	// the elements of the one array stand for its results.
	Values, Lambdas [2]int
	// Params says how many parameters a lambda takes in a call with so many values. See also [HigherOrder.Accepts].
	Params func(lambda, values int) int
	// InStep says that all the values are arrays walked in step, one parameter each, and that their elements reach the
	// result only through the lambda.
	InStep bool
	// Spread and Finish define a function in terms of TRANSFORM. Spread has, for each parameter, the function of the
	// values that gives its array; without it the values are the arrays. Finish is given the values, unless InStep,
	// and then the array of the lambda's results.
	Spread []*Scalar
	Finish *Scalar

	compares bool // Over one array, the lambda may instead compare two elements.
}

// Accepts reports whether a lambda may have so many parameters: those of Params, or two for a sort's comparator.
func (h *HigherOrder) Accepts(lambda, values, params int) bool {
	return params == h.Params(lambda, values) || h.compares && values == 1 && params == 2
}

var higherOrders = map[string]*HigherOrder{}

// LookupHigherOrder returns the function of lambdas with a name, in any case, or nil. A [Scalar] may have the same
// name, for calls without a lambda.
func LookupHigherOrder(name string) *HigherOrder { return higherOrders[strings.ToLower(name)] }

// higher registers a function of one lambda and any number of arrays, each of which gives the lambda a parameter.
func (f family) higher(names, signature, description, example, result string) *HigherOrder {
	list := strings.Fields(names)
	entries = append(entries, Entry{string(f), list, strings.ToUpper(list[0]) + signature, description, example, result})
	h := &HigherOrder{Name: list[0], Signature: strings.ToUpper(list[0]) + signature, Values: [2]int{1, -1}, Lambdas: [2]int{1, 1}, Params: func(_, values int) int { return values }}
	for _, name := range list {
		higherOrders[name] = h
	}
	return h
}

func (h *HigherOrder) inStep() *HigherOrder    { h.InStep = true; return h }
func (h *HigherOrder) optional() *HigherOrder  { h.Lambdas[0] = 0; return h }
func (h *HigherOrder) comparing() *HigherOrder { h.compares = true; return h }

func (h *HigherOrder) infallible() *HigherOrder { h.Infallible = true; return h }

func (h *HigherOrder) composed(finish overload, spread ...overload) *HigherOrder {
	h.Finish = newScalar(h.Name, finish)
	for _, o := range spread {
		h.Spread = append(h.Spread, newScalar(h.Name, o))
	}
	return h
}

// takes fixes the number of values, and of the parameters of each lambda. Lambdas after the first may be left out.
func (h *HigherOrder) takes(values int, params ...int) *HigherOrder {
	h.Values, h.Lambdas[1] = [2]int{values, values}, len(params)
	h.Params = func(lambda, _ int) int { return params[lambda] }
	return h
}

func init() {
	f := lambdaFamily
	f.higher("transform array_transform array_map", "(array, ..., x -> result)", "The array of the lambda's results. ARRAY_MAP also takes the name of a function in place of the lambda.",
		"TRANSFORM([1, 2], x -> x * 10)", "[10,20]").inStep().infallible()
	f.higher("zip_with", "(a, b, (x, y) -> result)", "The lambda's results for the pairs of two arrays; the shorter is padded with nulls.",
		"ZIP_WITH([1, 2], [10], (x, y) -> x + y)", "[11,null]").takes(2, 2).infallible().composed(fnRow(lastArgument, anyParam).repeated(1), padded(0), padded(1))
	f.higher("filter array_filter", "(array, ..., x -> condition)", "The elements of the first array that meet the condition.",
		"FILTER([1, 2, 3], x -> x <> 2)", "[1,3]").infallible()
	f.higher("any_match array_any_match", "(array, ...[, x -> condition])", "Whether some element meets the condition; null if none does and it is null for some.",
		"ANY_MATCH([1, 2], x -> x > 1)", "true").inStep().optional().infallible()
	f.higher("all_match array_all_match", "(array, ...[, x -> condition])", "Whether every element meets the condition; null if none fails it and it is null for some.",
		"ALL_MATCH([1, 2], x -> x > 1)", "false").inStep().optional().infallible()
	f.higher("none_match", "(array, ...[, x -> condition])", "The opposite of ANY_MATCH.",
		"NONE_MATCH([1, 2], x -> x > 2)", "true").inStep().optional().infallible()
	f.higher("array_first find_first", "(array, ..., x -> condition)", "The first element that meets the condition, or null.",
		"ARRAY_FIRST(x -> x > 1, [1, 2, 3])", "2").infallible()
	f.higher("array_first_index find_first_index", "(array, ..., x -> condition)", "The position of that element, or null.",
		"ARRAY_FIRST_INDEX(x -> x > 10, [10, 20, 30])", "2").infallible()
	f.higher("array_count", "(array, ...[, x -> condition])", "How many elements meet the condition.",
		"ARRAY_COUNT(x -> x > 1, [1, 2, 3])", "2").inStep().optional().infallible()
	f.higher("array_count_distinct", "(array, ...[, x -> result])", "How many different results there are, null aside.",
		"ARRAY_COUNT_DISTINCT(x -> x % 2, [1, 2, 3])", "2").inStep().optional().infallible().composed(fn1(countDistinct))
	f.higher("array_sum", "(array, ...[, x -> number])", "The sum of the results, as SUM gives it, but 0 if there are none.",
		"ARRAY_SUM((p, q) -> p * q, [2, 3], [10, 100])", "320").inStep().optional()
	f.higher("array_avg array_average", "(array, ...[, x -> number])", "The mean of the results that are not null.",
		"ARRAY_AVG([1, 2, null])", "1.5").inStep().optional().composed(fn1(arrayMean))
	f.higher("array_min", "(array, ...[, x -> result])", "The least result, null aside.",
		"ARRAY_MIN([3, 1, null])", "1").inStep().optional().infallible().composed(arrayExtreme(-1))
	f.higher("array_max", "(array, ...[, x -> result])", "The greatest result, null aside.",
		"ARRAY_MAX(['a', 'bc'], s -> LENGTH(s))", "2").inStep().optional().infallible().composed(arrayExtreme(1))
	f.higher("reduce", "(array, start, (state, x) -> state[, state -> result])", "Folds the elements into a state, first to last.",
		"REDUCE([1, 2, 3], 0, (s, x) -> s + x, s -> s * 10)", "60").takes(2, 2, 1).infallible()
	f.higher("array_sort", "(array, ...[, x -> key]), ARRAY_SORT(array, (x, y) -> order)",
		"The first array sorted by key, nulls last, or by a number that is negative where x comes before y. Ties keep their order.",
		"ARRAY_SORT(x -> -x, [1, 3, 2])", "[3,2,1]").comparing().optional().composed(sortedBy(1))
	f.higher("array_reverse_sort", "(array, ...[, x -> key])", "As ARRAY_SORT, but descending. Null keys still come last.",
		"ARRAY_REVERSE_SORT(x -> x % 3, [1, 3, 2])", "[2,1,3]").comparing().optional().composed(sortedBy(-1))
	f.higher("map_filter", "(object, (key, value) -> condition)", "The members that meet the condition.",
		"MAP_FILTER({'a': 1, 'b': 2}, (k, v) -> v > 1)", `{"b":2}`).takes(1, 2).infallible().composed(remade(filterMember), eachKey, eachValue)
	f.higher("transform_keys", "(object, (key, value) -> key)", "The object with new keys, which must be different strings.",
		"TRANSFORM_KEYS({'a': 1}, (k, v) -> k || 'x')", `{"ax":1}`).takes(1, 2).composed(remade(renameMember), eachKey, eachValue)
	f.higher("transform_values", "(object, (key, value) -> value)", "The object with new values.",
		"TRANSFORM_VALUES({'a': 1}, (k, v) -> v + 1)", `{"a":2}`).takes(1, 2).infallible().composed(remade(revalueMember), eachKey, eachValue)
	f.higher("map_zip_with", "(a, b, (key, x, y) -> value)", "An object with the keys of both; a value that one lacks is null.",
		"MAP_ZIP_WITH({'a': 1, 'b': 2}, {'a': 10}, (k, x, y) -> x + y)", `{"a":11,"b":null}`).takes(2, 3).infallible().
		composed(fn3(zippedObject), zipped(0), zipped(1), zipped(2))
	f.higher("regexp_replace", "(string, pattern, groups -> string)", "Replaces each match by the lambda's result for the array of its groups.",
		`REGEXP_REPLACE('ab cd', '(\w)(\w)', g -> g[2] || g[1])`, `"ba dc"`).takes(2, 1).composed(fn3(spliceMatches), fn2(matchGroups))
}
