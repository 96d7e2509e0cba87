package csvdoc

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// The two ways to read numbers, and the two ways to read dates.
const (
	point, monthFirst = 0, 0
	comma, dayFirst   = 1, 1
)

var (
	marks      = [2]byte{point: '.', comma: ','}
	markNames  = []string{point: "point", comma: "comma"}
	orderNames = []string{monthFirst: "mdy", dayFirst: "dmy"}
)

// kinds is a set.
type kinds uint32

func (k kinds) has(kind value.Kind) bool { return k&(1<<kind) != 0 }

// temporal returns the type that holds all of some moments, or string.
func (k kinds) temporal() value.Kind {
	switch k {
	case 1 << value.Date:
		return value.Date
	case 1 << value.Time:
		return value.Time
	case 1 << value.Datetime, 1<<value.Datetime | 1<<value.Date:
		return value.Datetime
	case 1 << value.Timestamp:
		return value.Timestamp
	}
	return value.String
}

// evidence is what the cells of a column have ruled out. Adding it up gives the same in any order.
type evidence struct {
	text            bool // Nothing else is possible, so there is no need to look further.
	filled, notBool bool
	numbers         [2]traits
	moments         [2]kinds
	unformatted     bool   // Some cell fits none of the [formats].
	twofold         string // The first cell that can be read in two ways,
	line            int64  // and where it is.
}

func isNullWord(s string) bool {
	switch s {
	case "", "NA", "N/A", "n/a", "NULL", "null", "Null", "None", "#N/A", `\N`:
		return true
	}
	return false
}

func readBool(s string) (b, ok bool) {
	b = strings.EqualFold(s, "true")
	return b, b || strings.EqualFold(s, "false")
}

// knows is a quick test for most of the cells that would add nothing.
func (e *evidence) knows(s string) bool {
	if e.moments[0] == 1<<value.Date && e.moments[1] == 1<<value.Date {
		_, ok := isoDate(s)
		return ok && len(s) == isoLength
	}
	t := e.numbers[point]
	if t&(hasDigits|notNumber) != hasDigits {
		return false
	}
	digits, scale, ok := plainNumber(s, '.')
	return ok && (digits >= 0 || t&e.numbers[comma]&minus != 0) && (scale == 0 || t&fractional != 0 && e.numbers[comma]&notNumber != 0)
}

// add notes a cell, and reports whether it is the first that can be read in two ways.
func (e *evidence) add(s string, c calendar) (twofold bool) {
	if c.formats == nil && e.knows(s) {
		return false
	} else if s = trim(s); s == "" || s[0]-'0' > 9 && isNullWord(s) {
		return false
	}
	if e.filled = true; !e.notBool {
		_, ok := readBool(s)
		e.notBool = !ok
	}
	t := notNumber
	if e.numbers[point]&notNumber == 0 {
		t = numberTraits(s, '.')
		e.numbers[point] |= t
	}
	if e.numbers[comma]&notNumber == 0 {
		if t&(notNumber|fractional|grouped) != 0 {
			other := numberTraits(s, ',')
			t, twofold = other, (t|other)&notNumber == 0 && t&grouped != other&grouped
		}
		e.numbers[comma] |= t
	}
	m := c.formats.read(s)
	e.unformatted, c.formats = e.unformatted || m.kind == value.Undefined, nil
	for order, seen := range e.moments {
		if seen.has(value.Undefined) {
			continue
		} else if m.kind == value.Undefined || m.ordered {
			c.dayFirst = order == dayFirst
			m = c.read(s)
		}
		e.moments[order], twofold = seen|1<<m.kind, twofold || m.ordered
	}
	e.text = e.notBool && e.numbers[point]&e.numbers[comma]&notNumber != 0 && (e.moments[0] & e.moments[1]).has(value.Undefined)
	return twofold && e.twofold == ""
}

func (e *evidence) merge(o *evidence) {
	e.text, e.filled, e.notBool = e.text || o.text, e.filled || o.filled, e.notBool || o.notBool
	e.unformatted = e.unformatted || o.unformatted
	for i := range 2 {
		e.numbers[i] |= o.numbers[i]
		e.moments[i] |= o.moments[i]
	}
	if o.twofold != "" && (e.twofold == "" || o.line < e.line) {
		e.twofold, e.line = o.twofold, o.line
	}
}

func (e *evidence) isNumber(mark int) bool { return e.numbers[mark].kind() != value.String }

func (e *evidence) isMoment(order int) bool { return e.moments[order].temporal() != value.String }

// typed reports whether the cells are anything but text.
func (e *evidence) typed() bool {
	return e.filled && !e.notBool || e.isNumber(point) || e.isNumber(comma) || e.isMoment(monthFirst) || e.isMoment(dayFirst)
}

// declare sets the types that the options give.
func (f *File) declare() error {
	rest := value.Undefined
	for i, item := range f.opts.Types {
		at := strings.LastIndexByte(item, '=')
		typeName := strings.TrimSpace(item[at+1:])
		kind, ok := value.KindNamed(typeName)
		if auto := typeName == "" || strings.EqualFold(typeName, "unknown"); auto {
			kind = value.Undefined
		} else if !ok || kind.IsNull() {
			return fault.New(fault.Invalid, "the option types has %.40q, which is not a type", typeName)
		}
		if at >= 0 && item[:at] == "*" {
			rest = kind
			continue
		} else if at >= 0 {
			i = slices.Index(f.names, item[:at])
		}
		if i < 0 || i >= len(f.columns) {
			return fault.New(fault.Invalid, "the option types has %.60q, but the columns are %.300s", item, strings.Join(f.names, ", "))
		}
		f.columns[i].kind = kind
	}
	for i := range f.columns {
		if c := &f.columns[i]; c.kind == value.Undefined && f.names[i] == document.ID {
			c.kind = value.String
		} else if c.kind == value.Undefined {
			c.kind = rest
		}
	}
	return nil
}

// decide gives each column its type. Where a column can be read in two ways, the others may show which is meant.
func (f *File) decide(seen []evidence) error {
	var onlyMark, onlyOrder [2]bool
	for i := range seen {
		for this, e := 0, &seen[i]; this < 2 && !e.text; this++ {
			// Dots alone, as in 192.168.100.200, do not show that the decimal mark is a comma.
			convincing := this == point || e.numbers[comma]&fractional != 0 || f.separator == ';'
			onlyMark[this] = onlyMark[this] || e.isNumber(this) && !e.isNumber(1-this) && convincing
			onlyOrder[this] = onlyOrder[this] || e.isMoment(this) && !e.isMoment(1-this)
		}
	}
	mark, markKnown := slices.Index(markNames, f.opts.Decimal), true
	if mark < 0 {
		if mark, markKnown = point, onlyMark[point] || onlyMark[comma]; onlyMark[comma] && (!onlyMark[point] || f.separator == ';') {
			mark = comma
		}
	}
	fileOrder := slices.Index(orderNames, f.opts.DateOrder)
	if fileOrder < 0 && onlyOrder[monthFirst] != onlyOrder[dayFirst] {
		fileOrder = slices.Index(onlyOrder[:], true)
	}
	if f.mark = marks[mark]; markKnown {
		f.replay.Decimal = markNames[mark]
	}
	if fileOrder >= 0 {
		f.replay.DateOrder = orderNames[fileOrder]
	}
	for i := range seen {
		e, c, order := &seen[i], &f.columns[i], max(fileOrder, 0)
		if f.opts.DateOrder == "" && !e.isMoment(order) && e.isMoment(1-order) {
			order = 1 - order
		}
		c.calendar = calendar{order == dayFirst, f.opts.DateOrder != "", f.formats}
		switch {
		case c.kind != value.Undefined:
		case e.filled && !e.notBool:
			c.kind = value.Bool
		case e.isNumber(mark) && (e.unformatted || !e.isMoment(order)):
			c.kind = e.numbers[mark].kind()
		default:
			c.kind = e.moments[order].temporal()
		}
		ambiguous := func(readings string) error {
			return fault.New(fault.Invalid, "line %d: %q in column %.60q %s, or keep it as text with --types %.70s",
				e.line, e.twofold, f.names[i], readings, strconv.Quote(f.names[i]+"=string"))
		}
		switch {
		case e.twofold == "":
		case c.kind.IsTemporal() && fileOrder < 0 && e.isMoment(monthFirst) && e.isMoment(dayFirst):
			return ambiguous("may have the day or the month first; give --date-order dmy or mdy")
		case c.kind.IsNumber() && !markKnown && e.isNumber(comma) && (f.separator == ';' || e.numbers[point]&grouped != 0):
			return ambiguous("may have a decimal mark or one for thousands; give --decimal point or comma")
		}
	}
	return nil
}

// column is how to read the cells of one.
type column struct {
	kind value.Kind
	calendar
}

// store adds a cell of the usual spelling to a node, and reports whether it was one. Others need [File.read].
func (f *File) store(n *segment.Node, slot uint32, kind value.Kind, s string) bool {
	switch kind {
	case value.String:
		if s != "" {
			n.AddText(slot, kind, s)
			return true
		}
	case value.Int, value.Float:
		if digits, scale, ok := plainNumber(s, f.mark); ok && kind == value.Float {
			n.AddWord(slot, kind, scaled(digits, scale).Word())
			return true
		} else if ok && scale == 0 {
			n.AddWord(slot, kind, digits)
			return true
		}
	case value.Date:
		if days, ok := isoDate(s); ok && len(s) == isoLength {
			n.AddWord(slot, kind, days)
			return true
		}
	}
	return false
}

// read returns the value of a cell.
func (f *File) read(c *column, in cell) (v value.Value, ok bool) {
	s := in.text
	if f.padded && !in.quoted {
		s = strings.TrimPrefix(s, " ")
	}
	if f.opts.Null != nil && s == *f.opts.Null && !in.quoted {
		return value.NewNull(), true
	} else if c.kind == value.String {
		if s == "" && !f.opts.KeepEmpty && (!in.quoted || f.allQuoted) {
			return value.NewNull(), true
		}
		return value.NewString(s), true
	} else if s = trim(s); s == "" || s[0]-'0' > 9 && isNullWord(s) {
		return value.NewNull(), true
	}
	switch c.kind {
	case value.Int, value.Float, value.Decimal:
		if c.kind == value.Int {
			s = withoutZeros(s, f.mark)
		}
		return readNumber(s, f.mark, c.kind)
	case value.Bool:
		if b, ok := readBool(s); ok {
			return value.NewBool(b), true
		}
	case value.Date, value.Time, value.Datetime, value.Timestamp:
		if m := c.read(s); m.kind == value.Date && c.kind == value.Date {
			return value.NewWord(value.Date, m.micros/value.MicrosPerDay), true
		} else if m.kind == c.kind || m.kind != value.Undefined && m.kind != value.Time && c.kind >= value.Datetime {
			return value.NewWord(c.kind, m.micros), true
		} else if v, ok := fromSerial(s, f.mark, c.kind); ok {
			return v, true
		}
	case value.Array, value.Object:
		v, err := value.ParseJSON([]byte(s))
		return v, err == nil && v.Kind() == c.kind
	}
	return value.TryCast(value.NewString(s), c.kind)
}
