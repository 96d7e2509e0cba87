package value

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// shapes lists the kinds of geography, by how deeply their positions are nested in arrays.
var shapes = [...]string{"Point", "LineString", "Polygon", "MultiPolygon"}

// NewGeography checks a GeoJSON geometry and returns it as a geography, whose [Value.Text] is GeoJSON in one fixed
// spelling. Positions are longitude then latitude.
func NewGeography(geoJSON Value) (Value, error) {
	name := geoJSON.Field("type")
	for depth, shape := range shapes {
		if name.kind != String || !strings.EqualFold(name.Text(), shape) {
			continue
		}
		text := []byte(`{"type":"` + shape + `","coordinates":`)
		text, problem := appendCoordinates(text, geoJSON.Field("coordinates"), depth, depth >= 2)
		if problem != "" {
			return Value{}, fault.New(fault.Query, "%s is not a geography: %s", geoJSON.Brief(), problem)
		}
		return NewText(Geography, Borrow(append(text, '}'))), nil
	}
	return Value{}, fault.New(fault.Query, "%s is not a geography: its type must be one of %s",
		geoJSON.Brief(), strings.Join(shapes[:], ", "))
}

func appendCoordinates(dst []byte, v Value, depth int, rings bool) (text []byte, problem string) {
	if v.kind != Array || v.word == 0 {
		return nil, "coordinates are missing, or nested wrongly for its type"
	}
	switch elems := v.Elems(); {
	case depth == 0:
		longitude, isLongitude := v.Element(1).AsFloat()
		latitude, isLatitude := v.Element(2).AsFloat()
		if len(elems) != 2 || !isLongitude || !isLatitude || !(math.Abs(longitude) <= 180 && math.Abs(latitude) <= 90) {
			return nil, "a position is a longitude within ±180 and a latitude within ±90"
		}
		dst = appendJSONFloat(append(dst, '['), longitude+0) // Adding zero turns -0 into 0.
		return append(appendJSONFloat(append(dst, ','), latitude+0), ']'), ""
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
