package text

import (
	"strings"
	"unicode/utf8"
)

// Word is one word of a query. It stands for one token, for all that start with it, or for all that are near it.
type Word struct {
	Text   string
	Prefix bool
	Edits  int // Characters that may be added, dropped, changed or swapped with the next.

	Weight float64 // In the score. Zero if the query only excludes it.
	Placed bool    // It is in a phrase, so its positions matter.

	runes []rune // Of a fuzzy word.
}

// Exact reports whether the word stands for just one token.
func (w *Word) Exact() bool { return !w.Prefix && w.Edits == 0 }

// Same reports whether two words stand for the same tokens.
func (w *Word) Same(other Word) bool {
	return w.Text == other.Text && w.Prefix == other.Prefix && w.Edits == other.Edits
}

// Matches reports whether the word stands for a token.
func (w *Word) Matches(token string) bool {
	switch {
	case w.Prefix:
		return strings.HasPrefix(token, w.Text)
	case w.Edits == 0:
		return token == w.Text
	}
	near, _ := w.Near(token)
	return near
}

// Near is Matches for a fuzzy word. If hopeless is not zero, no token that starts with that many of these bytes is near.
func (w *Word) Near(token string) (near bool, hopeless int) {
	// Three rows of the table of edit distances between prefixes of the token and of the word.
	var rows [3][maxFuzzy + 1]uint8
	older, old, row := rows[0][:len(w.runes)+1], rows[1][:len(w.runes)+1], rows[2][:len(w.runes)+1]
	for j := range old {
		old[j] = uint8(j)
	}
	previous := rune(-1)
	for i, r := range token {
		row[0] = old[0] + 1
		least := row[0]
		for j, want := range w.runes {
			distance := old[j]
			if r != want {
				if distance = min(distance, old[j+1], row[j]); j > 0 && previous == want && r == w.runes[j-1] {
					distance = min(distance, older[j-1])
				}
				distance++
			}
			row[j+1], least = distance, min(least, distance)
		}
		if int(least) > w.Edits {
			_, size := utf8.DecodeRuneInString(token[i:])
			return false, i + size
		}
		older, old, row, previous = old, row, older, r
	}
	return int(old[len(w.runes)]) <= w.Edits, 0
}

// FindPhrase looks for one position from each list, in order, with at most slop others among them. The lists ascend,
// and it uses them up. It stops at the first such place, unless found is set: that is called for each, with every list
// starting at its position.
func FindPhrase(lists [][]uint32, slop int, found func()) (ok bool) {
	for ; len(lists[0]) > 0; lists[0] = lists[0][1:] {
		at := lists[0][0]
		for i := 1; i < len(lists); i++ {
			list := lists[i]
			for len(list) > 0 && list[0] <= at {
				list = list[1:]
			}
			if lists[i] = list; len(list) == 0 {
				return ok
			}
			at = list[0]
		}
		if int(at-lists[0][0]) < len(lists)+slop {
			if ok = true; found == nil {
				break
			}
			found()
		}
	}
	return ok
}
