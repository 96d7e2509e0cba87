package plan

import (
	"fmt"
	"strings"
)

// Longer names are neither quoted in full nor compared, which keeps the cost of a comparison constant.
const maxSuggested = 64

// nearest finds the name that a mistyped one most likely meant.
type nearest struct {
	to       string
	best     string
	distance int
}

func (n *nearest) consider(names ...string) {
	if len(n.to) > maxSuggested {
		return
	}
	to, allowed := strings.ToLower(n.to), min(len(n.to)/3, 3)
	for _, name := range names {
		if name == n.to || len(name) > len(to)+allowed || len(name) < len(to)-allowed {
			continue
		}
		d := editDistance(to, strings.ToLower(name))
		if d <= allowed && (n.best == "" || d < n.distance || d == n.distance && name < n.best) {
			n.best, n.distance = name, d
		}
	}
}

// suggestion returns the end of a message, which is empty if no name was near.
func (n *nearest) suggestion() string {
	if n.best == "" {
		return ""
	}
	return "; did you mean " + quote(n.best) + "?"
}

func quote(name string) string { return fmt.Sprintf("%.*q", maxSuggested, name) }

// editDistance counts the bytes to insert, delete, replace or swap with a neighbour to turn a into b.
func editDistance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, last, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			replace := last[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, row[j]+1, last[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
