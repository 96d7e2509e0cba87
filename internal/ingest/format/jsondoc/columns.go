package jsondoc

import (
	"bytes"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// The methods here write values to the builder's nodes as they read them. Positions and depths are as in [parser].

// add stores the value at i in a slot of n. An undefined wrapper leaves the slot empty.
func (s *Shredder) add(n *segment.Node, slot uint32, i, depth int) int {
	data := s.data
	switch at(data, i) {
	case '"':
		if end := skipPlain(data, i+1); at(data, end) == '"' {
			n.AddText(slot, value.String, value.Borrow(data[i+1:end]))
			return end + 1
		}
	case '{':
		if depth == value.MaxDepth {
			return failed
		}
		if first := skipSpace(data, i+1); !s.opensWrapper(first) {
			n.AddObject(slot)
			return s.members(n, slot, first, depth+1)
		}
	case '[':
		if depth == value.MaxDepth {
			return failed
		}
		return s.elements(n, slot, i+1, depth+1)
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		v, end := s.number(i)
		if v.Kind().IsWord() {
			n.AddWord(slot, v.Kind(), v.Word())
		} else {
			n.AddValue(slot, v)
		}
		return end
	}
	v, end := s.tree(i, depth)
	if v.Kind() != value.Undefined {
		n.AddValue(slot, v)
	}
	return end
}

// opensWrapper reports whether the first key of an object suggests a wrapper. A wrong answer costs only time.
func (s *Shredder) opensWrapper(i int) bool {
	return at(s.data, i+1) == '_' && bytes.HasPrefix(s.data[i:], []byte(`"`+value.WrapperKey)) ||
		s.lateWrappers && bytes.HasPrefix(s.data[i:], []byte(`"value"`))
}

func (s *Shredder) elements(n *segment.Node, slot uint32, i, depth int) int {
	data := s.data
	elem, first := n.Elements()
	next := first
	if i = skipSpace(data, i); at(data, i) != ']' {
		for {
			if i = s.add(elem, next, i, depth); i == failed {
				return failed
			}
			if !elem.Has(next) {
				elem.AddNull(next)
			}
			next++
			if i = skipSpace(data, i); at(data, i) != ',' {
				break
			}
			i = skipSpace(data, i+1)
		}
	}
	n.AddArray(slot, int(next-first))
	return s.expect(i, ']')
}

// members stores what is inside the object in a slot of n.
func (s *Shredder) members(n *segment.Node, slot uint32, i, depth int) int {
	data := s.data
	if i = skipSpace(data, i); at(data, i) == '}' {
		return i + 1
	}
	residue, guess := len(s.openMembers), &n.First
	for {
		child, key := *guess, ""
		if end := matchKey(data, i, child); end != failed {
			i, guess = end, &child.Next
		} else if child, key, i, guess = s.findChild(n, guess, i, depth); i == failed {
			return failed
		}
		i = skipSpace(data, i)
		var v value.Value
		switch {
		case child == nil:
			if v, i = s.tree(i, depth); depth == 1 && document.IsSpecial(key) {
				s.special.Set(key, v)
			} else {
				s.openMembers = append(s.openMembers, value.Member{Key: key, Value: v})
			}
		case child == s.id:
			s.special.ID, i = s.tree(i, depth)
		case child == s.eventTime:
			s.special.EventTime, i = s.tree(i, depth)
		case child.Has(slot):
			s.irregular = true
			return failed
		default:
			i = s.add(child, slot, i, depth)
		}
		if at(data, i) != ',' {
			if i == failed {
				return failed
			}
			if i = skipSpace(data, i); at(data, i) != ',' {
				break
			}
		}
		i = skipSpace(data, i+1)
	}
	if len(s.openMembers) > residue {
		s.addResidue(n, slot, residue)
	}
	return s.expect(i, '}')
}

// matchKey returns the position after the colon if the text at i is the key of child, quoted and without escapes.
func matchKey(data []byte, i int, child *segment.Node) int {
	if child == nil {
		return failed
	}
	key := child.Key()
	end := i + len(key) + 3
	if end > len(data) || data[i] != '"' || string(data[end-2:end]) != `":` || string(data[i+1:end-2]) != key {
		return failed
	}
	return end
}

// findChild reads a key that was not the one guessed, and returns its node, if it gets one, and the next guess.
func (s *Shredder) findChild(n *segment.Node, guess **segment.Node, i, depth int) (*segment.Node, string, int, **segment.Node) {
	if *guess != nil { // Perhaps the guess was an optional member, and is still the best for next time.
		child := (*guess).Next
		if end := matchKey(s.data, i, child); end != failed {
			return child, "", end, &child.Next
		}
	}
	unescaped := len(s.text)
	key, end := s.key(i)
	switch {
	case end == failed:
		return nil, "", failed, nil
	case key == value.WrapperKey:
		s.irregular, s.lateWrappers = true, true
		return nil, "", failed, nil
	case depth == 1 && (key == document.Meta || key == document.Op):
		return nil, key, end, guess
	}
	child := n.Child(key)
	if child == nil || len(s.text) > unescaped { // A key that needs escapes must never be matched as plain text.
		return child, key, end, guess
	}
	*guess = child
	return child, key, end, &child.Next
}

// addResidue stores the open members from the given one on as the residue of an object.
func (s *Shredder) addResidue(n *segment.Node, slot uint32, from int) {
	if rare := value.NewObject(s.openMembers[from:]); len(rare.Members()) > 0 {
		n.AddResidue(slot, rare)
	}
	s.openMembers = s.openMembers[:from]
}
