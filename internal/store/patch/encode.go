package patch

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

var escaper = strings.NewReplacer("~", "~0", "/", "~1")

// Value returns the array of operations that [Parse] makes the patch of.
func (p Patch) Value() value.Value {
	pointer := func(path []string) value.Value {
		var text strings.Builder
		for _, token := range path {
			text.WriteString("/" + escaper.Replace(token))
		}
		return value.NewString(text.String())
	}
	list := make([]value.Value, len(p))
	for i, s := range p {
		members := []value.Member{{Key: "from", Value: pointer(s.from)}, {Key: "op", Value: value.NewString(s.op)}, {Key: "path", Value: pointer(s.path)}}
		if s.value.Kind() != value.Undefined {
			members = append(members, value.Member{Key: "value", Value: s.value})
		}
		list[i] = value.NewSortedObject(members)
	}
	return value.NewArray(list)
}
