package harness

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// JSON spells v so that it is read back as the same kind, which a result's timestamps, bytes and decimals are not.
func JSON(v value.Value) string {
	return spell(v, func(v value.Value) string {
		text := string(value.AppendJSON(nil, v))
		switch v.Kind() {
		case value.Decimal:
			text = `"` + text + `"`
		case value.Bytes:
			text += `, "encoding": "base64"`
		case value.Timestamp:
		default:
			return text
		}
		return `{"` + value.WrapperKey + `": "` + v.Kind().String() + `", "value": ` + text + "}"
	})
}

// Show spells v for people: as JSON, but with the kinds that JSON lacks written like date(2024-01-31).
func Show(v value.Value) string { return spell(v, showScalar) }

// ShowRow is [Show] for a row, whose fields keep their order.
func ShowRow(row []value.Member) string { return spellMembers(row, showScalar) }

func showScalar(v value.Value) string {
	if v.Kind() == value.Undefined {
		return "undefined"
	}
	text := string(value.AppendJSON(nil, v))
	if v.Kind() == value.String || v.Kind() <= value.Float && text[0] != '{' {
		return text
	}
	return v.Kind().String() + "(" + string(value.AppendText(nil, v)) + ")"
}

func spell(v value.Value, scalar func(value.Value) string) string {
	switch v.Kind() {
	case value.Object:
		return spellMembers(v.Members(), scalar)
	case value.Array:
		elems := make([]string, len(v.Elems()))
		for i, e := range v.Elems() {
			elems[i] = spell(e, scalar)
		}
		return "[" + strings.Join(elems, ", ") + "]"
	}
	return scalar(v)
}

func spellMembers(members []value.Member, scalar func(value.Value) string) string {
	fields := make([]string, len(members))
	for i, m := range members {
		fields[i] = string(value.AppendJSONString(nil, m.Key)) + ": " + spell(m.Value, scalar)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
