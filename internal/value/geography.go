package value

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// shapes lists the kinds of geography, by how deeply their positions are nested in arrays.
var shapes = [...]string{"Point", "LineString", "Polygon", "MultiPolygon"}

var positionLimits = [...]float64{180, 90, math.MaxFloat64}

// NewGeography checks a GeoJSON geometry and returns it as a geography, whose [Value.Text] is GeoJSON in one fixed
// spelling. A position is a longitude, a latitude and perhaps an altitude.
func NewGeography(geoJSON Value) (Value, error) {
	name := geoJSON.Field("type")
	for depth, shape := range shapes {
		if name.kind != String || !strings.EqualFold(name.Text(), shape) {
			continue
		}
		v, problem := geographyOf(depth, geoJSON.Field("coordinates"))
		if problem != "" {
			return Value{}, fault.New(fault.Query, "%s is not a geography: %s", geoJSON.Brief(), problem)
		}
		return v, nil
	}
	return Value{}, fault.New(fault.Query, "%s is not a geography: its type must be one of %s",
		geoJSON.Brief(), strings.Join(shapes[:], ", "))
}

func geographyOf(depth int, coordinates Value) (_ Value, problem string) {
	text, problem := appendCoordinates([]byte(`{"type":"`+shapes[depth]+`","coordinates":`), coordinates, depth, depth >= 2)
	return NewText(Geography, Borrow(append(text, '}'))), problem
}

// AppendPoint appends the text of a point whose position is in range.
func AppendPoint(dst []byte, longitude, latitude float64) []byte {
	dst = appendJSONFloat(append(dst, `{"type":"Point","coordinates":[`...), longitude+0)
	return append(appendJSONFloat(append(dst, ','), latitude+0), "]}"...)
}

func appendCoordinates(dst []byte, v Value, depth int, rings bool) (text []byte, problem string) {
	if v.kind != Array || v.word == 0 {
		return nil, "coordinates are missing, or nested wrongly for its type"
	}
	switch elems := v.Elems(); {
	case depth == 0:
		separator := byte('[')
		for i, e := range elems {
			x, ok := e.AsFloat()
			if len(elems) < 2 || len(elems) > len(positionLimits) || !ok || !(math.Abs(x) <= positionLimits[i]) {
				return nil, "a position is a longitude within ±180 and a latitude within ±90"
			}
			dst, separator = appendJSONFloat(append(dst, separator), x+0), ',' // Adding zero turns -0 into 0.
		}
		return append(dst, ']'), ""
	case depth == 1 && rings && (len(elems) < 4 || Compare(elems[0], elems[len(elems)-1]) != 0):
		return nil, "a ring has at least four positions and ends where it starts"
	case depth == 1 && len(elems) < 2:
		return nil, "a line has at least two positions"
	}
	separator := byte('[')
	for _, e := range v.Elems() {
		if dst, problem = appendCoordinates(append(dst, separator), e, depth-1, rings); problem != "" {
			return nil, problem
		}
		separator = ','
	}
	return append(dst, ']'), ""
}

// ParseGeography reads well-known text, or GeoJSON.
func ParseGeography(text string) (Value, error) {
	rest := strings.TrimSpace(text)
	if strings.HasPrefix(rest, "{") {
		v, err := ParseJSON(borrowBytes(text))
		if err != nil || v.kind == Geography {
			return v, err
		}
		return NewGeography(v)
	}
	const srid = "SRID=4326;"
	if len(rest) > len(srid) && strings.EqualFold(rest[:len(srid)], srid) {
		rest = rest[len(srid):]
	}
	name, _, _ := strings.Cut(rest, "(")
	r := wktReader(rest[len(name):])
	name = strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(name)), "Z"))
	depth := slices.IndexFunc(shapes[:], func(shape string) bool { return strings.EqualFold(shape, name) })
	problem := "expected POINT, LINESTRING, POLYGON or MULTIPOLYGON, and then positions in brackets"
	if coordinates, ok := r.list(max(depth, 1)); depth >= 0 && ok && r == "" && (depth > 0 || coordinates.word == 1) {
		if depth == 0 {
			coordinates = coordinates.Element(1)
		}
		var v Value
		if v, problem = geographyOf(depth, coordinates); problem == "" {
			return v, nil
		}
	}
	return Value{}, fault.New(fault.Query, "%s is not a geography: %s", NewString(text).Brief(), problem)
}

// wktReader is what is left of well-known text.
type wktReader string

func (r *wktReader) accept(symbol string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSpace(string(*r)), symbol)
	*r = wktReader(rest)
	return ok
}

// list reads positions nested in so many brackets.
func (r *wktReader) list(depth int) (Value, bool) {
	var elems []Value
	if depth == 0 {
		end := strings.IndexAny(string(*r), ",)")
		for field := range strings.FieldsSeq(string(*r)[:max(end, 0)]) {
			x, err := strconv.ParseFloat(field, 64)
			if err != nil || strings.ContainsAny(field, "xX") {
				return Value{}, false
			}
			elems = append(elems, NewFloat(x))
		}
		*r = (*r)[max(end, 0):]
		return NewArray(elems), end > 0
	}
	for more := r.accept("("); more; more = r.accept(",") {
		elem, ok := r.list(depth - 1)
		if !ok {
			return Value{}, false
		}
		elems = append(elems, elem)
	}
	return NewArray(elems), elems != nil && r.accept(")")
}

// Coordinates returns a geography's positions as JSON, and how deeply they are nested: from 0 for a point to 3 for a
// multipolygon.
func (v Value) Coordinates() (text string, depth int) {
	text = v.Text()
	text = text[strings.IndexByte(text, '[') : len(text)-1]
	return text, len(text) - len(strings.TrimLeft(text, "[")) - 1
}

// AppendWKT appends a geography as well-known text.
func AppendWKT(dst []byte, v Value) []byte {
	text, depth := v.Coordinates()
	dst = append(dst, strings.ToUpper(shapes[depth])...)
	for level := -1; text != ""; text = text[1:] {
		switch c := text[0]; {
		case c == '[':
			if level++; level < max(depth, 1) {
				dst = append(dst, '(')
			}
		case c == ']':
			if level--; level+1 < max(depth, 1) {
				dst = append(dst, ')')
			}
		case c == ',' && level == depth:
			dst = append(dst, ' ')
		case c == ',':
			dst = append(dst, ", "...)
		default:
			number := text[:strings.IndexAny(text, ",]")]
			dst, text = append(dst, strings.TrimSuffix(number, ".0")...), text[len(number)-1:]
		}
	}
	return dst
}
