package suite

import "fmt"

// runs is how many parameter sets a query of each class gets.
var runs = map[Class]struct{ warmup, timed int }{
	Selective: {warmup: 50, timed: 101},
	Scan:      {warmup: 2, timed: 9},
}

// Draw gives q distinct parameter sets from a sample of documents. params is nil for a document that does not suit.
func Draw[D any](q Query, documents []D, params func(D) Params) (Query, error) {
	count := runs[q.Class]
	var sets []Params
	seen := map[string]bool{}
	for _, d := range documents {
		set := params(d)
		key := fmt.Sprint(set)
		if set == nil || seen[key] {
			continue
		}
		seen[key] = true
		if sets = append(sets, set); len(sets) == count.warmup+count.timed {
			q.Timed, q.Warmup = sets[:count.timed], sets[count.timed:]
			return q, nil
		}
	}
	return q, fmt.Errorf("query %s: the data has only %d distinct parameter sets", q.Name, len(sets))
}

// Repeated makes q, which has no parameters, run once to warm and five times to be timed.
func Repeated(q Query) Query {
	q.Warmup, q.Timed = make([]Params, 1), make([]Params, 5)
	return q
}
