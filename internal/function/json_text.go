package function

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/value"
)

// followText is follow for JSON text, of which it builds only the part that it must. Text that is not JSON has nothing
// at any path.
func followText(text string, steps []value.Value) value.Value {
	// Without escapes a key is as it is written, and a wrapper cannot hide.
	if len(steps) > 0 && !strings.Contains(text, `\`) && !strings.Contains(text, value.WrapperKey) {
		if !jsontext.Value(bytesOf(text)).IsValid(jsontext.AllowDuplicateNames(true)) {
			return value.Value{}
		}
		for text = strings.TrimSpace(text); len(steps) > 0 && strings.HasPrefix(text, "{"); steps = steps[1:] {
			text = memberText(text, steps[0].Text())
		}
		if text == "" {
			return value.Value{}
		} else if text[0] == '"' {
			return follow(value.NewString(text[1:len(text)-1]), steps)
		}
	}
	x, _ := value.ParseJSON(bytesOf(text))
	return follow(x, steps)
}

// memberText returns the last value of a key in a valid object with no escapes, or "".
func memberText(object, key string) (found string) {
	depth, start, last := 0, -1, ""
	for i := 0; i < len(object); i++ {
		switch c := object[i]; c {
		case '"':
			end := i + 1 + index(object[i+1:], `"`)
			last, i = object[i+1:end], end
		case ':':
			if depth == 1 && last == key {
				start = i + 1
			}
		case '{', '[':
			depth++
		case '}', ']', ',':
			if depth == 1 && start >= 0 {
				found, start = strings.TrimSpace(object[start:i]), -1
			}
			depth -= int(bit(c != ','))
		}
	}
	return found
}
