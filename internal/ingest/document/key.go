package document

import "github.com/basalt-db/basalt/internal/value"

// Key returns the _id of the row with a primary key: the text of its one part, or a JSON array of several. The result
// may borrow from the parts.
func Key(parts ...value.Value) string {
	if len(parts) == 1 && parts[0].Kind() == value.String {
		return parts[0].Text()
	} else if len(parts) == 1 {
		return value.Borrow(value.AppendText(nil, canonical(parts[0])))
	}
	spelt := make([]value.Value, len(parts))
	for i, v := range parts {
		spelt[i] = canonical(v)
	}
	return value.Borrow(value.AppendJSON(nil, value.NewArray(spelt)))
}

// canonical spells equal values alike.
func canonical(v value.Value) value.Value {
	switch {
	case v.Kind() == value.Float && v.Float() == 0:
		return value.NewFloat(0)
	case v.Kind() == value.Decimal:
		for d := v.Dec(); d.Scale() > 0 && d.Trunc(d.Scale()-1).Cmp(d) == 0; d = v.Dec() {
			v = value.NewDecimal(d.Trunc(d.Scale() - 1))
		}
	}
	return v
}
