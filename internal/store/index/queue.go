package index

// Queue gives up its rows in order of cost. It is for a caller that wants only the first few of many.
type Queue []Costed

// Order is called between appending to a queue and the first Pop.
func (q Queue) Order() {
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
}

// Pop removes the row of least cost, which is q[0].
func (q *Queue) Pop() Costed {
	first, last := (*q)[0], len(*q)-1
	(*q)[0] = (*q)[last]
	*q = (*q)[:last]
	q.sink(0)
	return first
}

func (q Queue) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].Cost < q[child].Cost {
			child++
		}
		if q[i].Cost <= q[child].Cost {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}
