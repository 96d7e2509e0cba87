package group

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// values numbers the distinct values of one column.
type values struct {
	distinct vector.Vector // By number.

	words   [value.Kinds]*wordTable // A whole number of any kind is filed as an int.
	strings stringTable
	others  map[string]uint32 // By value.AppendKey.
	null    uint32            // Its number plus one.
	key     []byte
	frozen  bool // The tables are shared, and only read.
	// otherBytes is about what others and the bytes of strings take.
	otherBytes int

	dictionary *vector.Vector
	byCode     []uint32
	unknown    []uint32
	numbers    []uint32
	entries    vector.Vector

	scratch
	admitted vector.Vector

	filled []int64
	nulls  []uint32
	byKind *[value.Kinds]part
}

// part is the rows of a batch that are of one kind.
type part struct {
	rows, numbers []uint32
	words         []int64
	texts         []string
}

func (t *values) number(v *vector.Vector, numbers []uint32) {
	switch {
	case v.Const:
		t.entries.Blank(1)
		t.entries.Set(0, v.Value(0))
		t.numberMixed(&t.entries, numbers[:1])
		for i := range numbers {
			numbers[i] = numbers[0]
		}
	case v.Dict != nil:
		t.numberCodes(v, numbers)
	case v.Tags == nil && v.Kind == value.String:
		t.numberStrings(v.Texts, numbers)
	case v.Tags == nil && v.Kind.IsWord() && v.Kind != value.Float:
		t.numberWords(v.Kind, v.Words, numbers)
	case v.Kind.IsWord() && v.Kind != value.Float:
		t.numberNullable(v, numbers)
	default:
		t.numberMixed(v, numbers)
	}
}

// numberCodes looks each dictionary entry up only the first time a row uses it.
func (t *values) numberCodes(v *vector.Vector, numbers []uint32) {
	if t.dictionary != v.Dict {
		t.dictionary, t.byCode = v.Dict, kernel.Enlarge(t.byCode[:0], v.Dict.N)[:v.Dict.N]
		window(t.byCode).clear()
		if t.frozen {
			t.number(v.Dict, t.byCode)
		}
	}
	kernel.Lookup32(numbers, t.byCode, v.Codes)
	if t.frozen {
		return
	}
	rows := window(t.byCode).add(v.Codes, numbers, 0, &t.scratch)
	if len(rows) == 0 {
		return
	}
	t.unknown = vector.Gather(t.unknown, v.Codes, rows)
	t.entries.Take(v.Dict, t.unknown)
	t.entries.Hoist()
	t.numbers = vector.Resize(t.numbers, len(t.unknown))
	t.number(&t.entries, t.numbers)
	for i, code := range t.unknown {
		t.byCode[code] = t.numbers[i]
	}
	kernel.Lookup32(numbers, t.byCode, v.Codes)
}

func (t *values) numberStrings(texts []string, numbers []uint32) {
	t.codes = hashStrings(t.codes, texts, t.strings.large())
	t.strings.number(texts, t.codes, numbers, t, t.frozen)
}

func (t *values) len() int { return t.distinct.N }

func (t *values) at(number uint32) string { return t.distinct.Texts[number] }

func (t *values) keep(texts []string) {
	for _, text := range texts {
		t.otherBytes += len(text)
	}
	t.distinct.Append(&vector.Vector{N: len(texts), Kind: value.String, Texts: texts})
}

// numberNull returns the number of null and undefined.
func (t *values) numberNull() uint32 {
	if t.null == 0 && !t.frozen {
		t.distinct.Push(value.NewNull())
		t.null = uint32(t.distinct.N)
	}
	return t.null - 1
}

// numberNullable numbers words of one kind among nulls, for which a neighbour stands in until the end.
func (t *values) numberNullable(v *vector.Vector, numbers []uint32) {
	first := slices.Index(v.Tags, v.Kind)
	t.filled, t.nulls = append(t.filled[:0], v.Words...), t.nulls[:0]
	for i, tag := range v.Tags {
		if tag != v.Kind {
			t.filled[i], t.nulls = v.Words[max(first, 0)], append(t.nulls, uint32(i))
		}
	}
	if first >= 0 {
		t.numberWords(v.Kind, t.filled, numbers)
	}
	for _, row := range t.nulls {
		numbers[row] = t.numberNull()
	}
}

// numberMixed splits the rows of a flat vector by the table that they are filed in.
func (t *values) numberMixed(v *vector.Vector, numbers []uint32) {
	if t.byKind == nil {
		t.byKind = new([value.Kinds]part)
	}
	for i := range v.N {
		kind, word := v.KindAt(i), int64(0)
		switch {
		case kind.IsNull():
			numbers[i] = t.numberNull()
			continue
		case kind == value.String:
			t.byKind[kind].texts = append(t.byKind[kind].texts, v.Texts[i])
		case kind.IsWord() && kind != value.Float:
			word = v.Words[i]
		default:
			var ok bool
			if kind, word, ok = asWord(v.Value(i)); !ok {
				numbers[i] = t.numberOther(v.Value(i))
				continue
			}
		}
		p := &t.byKind[kind]
		p.rows, p.words = append(p.rows, uint32(i)), append(p.words, word)
	}
	for kind := range value.Kinds {
		p := &t.byKind[kind]
		if len(p.rows) == 0 {
			continue
		}
		if p.numbers = vector.Resize(p.numbers, len(p.rows)); kind == value.String {
			t.numberStrings(p.texts, p.numbers)
		} else {
			t.numberWords(kind, p.words, p.numbers)
		}
		for i, row := range p.rows {
			numbers[row] = p.numbers[i]
		}
		p.rows, p.words, p.texts = p.rows[:0], p.words[:0], p.texts[:0]
	}
}

// asWord returns the int or float that equals v, if there is one.
func asWord(v value.Value) (kind value.Kind, word int64, ok bool) {
	if !v.Kind().IsNumber() {
		return kind, 0, false
	}
	if n, ok := v.ExactInt(); ok {
		return value.Int, n, true
	}
	if v.Kind() != value.Float {
		f, err := value.Cast(v, value.Float)
		return value.Float, f.Word(), err == nil && value.Compare(f, v) == 0
	}
	if math.IsNaN(v.Float()) {
		v = value.NewFloat(math.NaN())
	}
	return value.Float, v.Word(), true
}

func (t *values) numberOther(v value.Value) uint32 {
	t.key = value.AppendKey(t.key[:0], v)
	number, ok := t.others[string(t.key)]
	if !ok {
		if t.frozen {
			return Missing
		}
		t.otherBytes += 64 + 4*len(t.key)
		if t.others == nil {
			t.others = map[string]uint32{}
		}
		number = uint32(t.distinct.N)
		t.others[string(t.key)] = number
		t.distinct.Push(v)
	}
	return number
}

func (t *values) clear() {
	t.distinct.Reset(value.Undefined, 0)
	for _, table := range t.words {
		if table != nil {
			table.clear()
		}
	}
	t.strings.index.clear()
	t.others, t.otherBytes, t.null, t.dictionary = nil, 0, 0, nil
}

func (t *values) free() {
	for _, table := range t.words {
		if table != nil {
			kernel.GiveBack(table.window)
			table.index.slots.Free()
		}
	}
	t.strings.index.slots.Free()
	kernel.GiveBack(t.distinct.Words)
	kernel.GiveBack(t.byCode)
	*t = values{}
}

func (t *values) bytes() int {
	n := 8*cap(t.distinct.Words) + 16*cap(t.distinct.Texts) + 24*cap(t.distinct.Nested) +
		t.strings.index.bytes() + t.otherBytes
	for _, table := range t.words {
		if table != nil {
			n += 4*len(table.window) + table.index.bytes()
		}
	}
	return n
}
