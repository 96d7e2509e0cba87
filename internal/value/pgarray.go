package value

import "strings"

// maxDimensions is PostgreSQL's limit on arrays inside one another.
const maxDimensions = 6

// ParseBraces reads an array as PostgreSQL spells it, {a,"b c",NULL}. Its elements are strings, nulls or arrays.
func ParseBraces(text string) (Value, bool) {
	v, rest, ok := braces(strings.TrimSpace(text), maxDimensions)
	return v, ok && rest == ""
}

func braces(s string, depth int) (_ Value, rest string, ok bool) {
	const space = " \t\r\n"
	if s, ok = strings.CutPrefix(s, "{"); !ok || depth == 0 {
		return Value{}, "", false
	}
	var elems []Value
	for s = strings.TrimLeft(s, space); elems != nil || !strings.HasPrefix(s, "}"); s = strings.TrimLeft(s[1:], space) {
		var elem Value
		if strings.HasPrefix(s, "{") {
			elem, s, ok = braces(s, depth-1)
		} else {
			elem, s, ok = bracedElement(s)
		}
		if s, elems = strings.TrimLeft(s, space), append(elems, elem); !ok || s == "" || s[0] != ',' && s[0] != '}' {
			return Value{}, "", false
		}
		if s[0] == '}' {
			break
		}
	}
	return NewArray(elems), s[1:], true
}

func bracedElement(s string) (_ Value, rest string, ok bool) {
	s, quoted := strings.CutPrefix(s, `"`)
	var text []byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			i++
			text = append(text, s[i])
		case c == '"':
			return NewString(Borrow(text)), s[i+1:], quoted
		case !quoted && (c == ',' || c == '}' || c == '{'):
			bare := strings.TrimSpace(Borrow(text))
			if strings.EqualFold(bare, "null") {
				return NewNull(), s[i:], true
			}
			return NewString(bare), s[i:], bare != ""
		default:
			text = append(text, c)
		}
	}
	return Value{}, "", false
}
