package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/geography"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// shapeParam takes a geography, a GeoJSON geometry or well-known text.
var shapeParam = param{kind: vector.Mixed, exact: 1<<value.Geography | 1<<value.Object | 1<<value.String}

// Touching lists the predicates of two shapes that are false unless the shapes share a point.
var Touching = []string{"st_contains", "st_within", "st_covers", "st_coveredby", "st_intersects", "st_equals"}

func init() {
	f := family("Geography")
	const square = "'POLYGON((0 0, 2 0, 2 2, 0 2, 0 0))'"
	f.scalar("st_geogpoint st_point st_makepoint", "(longitude, latitude)", "A point. A position that is out of range goes on around the Earth.",
		"ST_ASTEXT(ST_GEOGPOINT(190, 45.5))", `"POINT(-170 45.5)"`, fn2(geogPoint))
	f.scalar("st_geogfromtext st_geogfromgeojson st_geomfromtext st_geomfromgeojson", "(text or object)",
		"The point, line, polygon or multipolygon in well-known text or GeoJSON. The other functions take those forms too.",
		"ST_X(ST_GEOGFROMTEXT('POINT(10.75 59.9)'))", "10.75", ofGeography(func(_ *Call, g value.Value) (value.Value, error) { return g, nil }))
	f.scalar("st_astext", "(g)", "As well-known text.", "ST_ASTEXT({'type': 'Point', 'coordinates': [1, 2]})", `"POINT(1 2)"`,
		ofGeography(func(c *Call, g value.Value) (string, error) { return c.text(value.AppendWKT(c.buffer(), g)) }))
	f.scalar("st_asgeojson", "(g)", "As GeoJSON text.", "JSON_PARSE(ST_ASGEOJSON('POINT(1 2)')).type", `"Point"`,
		ofGeography(func(_ *Call, g value.Value) (string, error) { return g.Text(), nil }))
	f.scalar("st_x", "(point)", "The longitude.", "ST_X('POINT(1 2)')", "1.0", coordinate(0))
	f.scalar("st_y", "(point)", "The latitude.", "ST_Y('POINT(1 2)')", "2.0", coordinate(1))

	f.scalar("st_distance", "(a, b)", "The metres between the nearest points of two shapes.", "ROUND(ST_DISTANCE('POINT(0 0)', 'POINT(0 1)'))", "111195.0",
		ofShapes(2, func(_ *Call, _ int, s [2]*geography.Shape) float64 { return geography.Distance(s[0], s[1]) }))
	within := ofShapes(2, func(c *Call, i int, s [2]*geography.Shape) truth {
		return truthOf(geography.Distance(s[0], s[1]) <= c.Args[2].Value(i).Float())
	}, paramFor(value.Float))
	f.scalar("st_dwithin", "(a, b, metres)", "Whether the distance is at most that.", "ST_DWITHIN('POINT(179.9 0)', 'POINT(-179.9 0)', 25000)", "true", within)
	for _, r := range []struct {
		name, description, result string
		holds                     func(a, b *geography.Shape) bool
	}{
		{"st_intersects", "Whether they share a point.", "true", geography.Intersects},
		{"st_disjoint", "Whether they share none.", "false", func(a, b *geography.Shape) bool { return !geography.Intersects(a, b) }},
		{"st_covers", "Whether every point of `b` is one of `a`.", "true", geography.Covers},
		{"st_coveredby", "`ST_COVERS(b, a)`.", "false", func(a, b *geography.Shape) bool { return geography.Covers(b, a) }},
		{"st_contains", "Whether `a` covers `b`, and not with its boundary alone.", "true", geography.Contains},
		{"st_within", "`ST_CONTAINS(b, a)`.", "false", func(a, b *geography.Shape) bool { return geography.Contains(b, a) }},
		{"st_equals", "Whether each covers the other.", "false", func(a, b *geography.Shape) bool { return geography.Covers(a, b) && geography.Covers(b, a) }},
	} {
		f.scalar(r.name, "(a, b)", r.description, strings.ToUpper(r.name)+"("+square+", 'POINT(1 1)')", r.result,
			ofShapes(2, func(_ *Call, _ int, s [2]*geography.Shape) truth { return truthOf(r.holds(s[0], s[1])) }))
	}
	f.scalar("st_area", "(g)", "The square metres of polygons; zero for other shapes.", "ROUND(ST_AREA("+square+") / 1e6)", "49452.0",
		ofShapes(1, func(_ *Call, _ int, s [2]*geography.Shape) float64 { return s[0].Area() }))
	f.scalar("st_length", "(g)", "The metres of a line; zero for other shapes.", "ROUND(ST_LENGTH('LINESTRING(0 0, 0 1)'))", "111195.0",
		ofShapes(1, func(_ *Call, _ int, s [2]*geography.Shape) float64 { return s[0].Length(1) }))
	f.scalar("st_perimeter", "(g)", "The metres of the rings of polygons; zero for other shapes.", "ROUND(ST_PERIMETER("+square+") / 1000)", "889.0",
		ofShapes(1, func(_ *Call, _ int, s [2]*geography.Shape) float64 { return s[0].Length(2) }))
}

func geogPoint(c *Call, longitude, latitude float64) (value.Value, error) {
	if sum := longitude*0 + latitude*0; math.IsNaN(sum) {
		return value.Value{}, problem("a position must be finite")
	}
	if latitude = math.Remainder(latitude, 360); math.Abs(latitude) > 90 { // Over a pole, and down the other side.
		longitude, latitude = longitude+180, math.Copysign(180, latitude)-latitude
	}
	text, err := c.text(value.AppendPoint(c.buffer(), math.Remainder(longitude, 360), latitude))
	return value.NewText(value.Geography, text), err
}

func ofGeography[R sqlType](f func(*Call, value.Value) (R, error)) overload {
	o := fn1(func(c *Call, v value.Value) (result R, err error) {
		if v, err = geography.Convert(v); err != nil {
			return result, err
		}
		return f(c, v)
	})
	o.params[0] = shapeParam
	return o
}

func coordinate(axis int) overload {
	return ofGeography(func(_ *Call, g value.Value) (float64, error) {
		text, depth := g.Coordinates()
		if depth > 0 {
			return 0, problem("only a point has a longitude and a latitude")
		}
		longitude, latitude, _ := geography.Position(text)
		return [...]float64{longitude, latitude}[axis], nil
	})
}

// ofShapes makes an overload whose first one or two arguments are shapes.
func ofShapes[R sqlType](n int, f func(c *Call, row int, shapes [2]*geography.Shape) R, more ...param) overload {
	o := fnRow(func(*Call, []value.Value) (result R, err error) { return result, nil }, append([]param{shapeParam, shapeParam}[:n], more...)...)
	o.run = func(c *Call) error {
		cache, _ := remember(c, "", func(string) (*shapeCache, error) { return &shapeCache{all: map[string]*geography.Shape{}}, nil })
		var shapes [2]*geography.Shape
		return eachRow(c, func(i int) (result R, err error) {
			for k, arg := range c.Args[:n] {
				if shapes[k] == nil || !arg.Const {
					if shapes[k], err = cache.get(k, arg.Value(i)); err != nil {
						return result, err
					}
				}
			}
			return f(c, i, shapes), nil
		})
	}
	return o
}

// shapeCache keeps the lines and polygons that a call has met, since a join brings the same ones again and again.
type shapeCache struct {
	all    map[string]*geography.Shape
	bytes  int
	key    []byte
	points [2]geography.Shape // For each argument.
}

const maxShapeBytes = 32 << 20

func (c *shapeCache) get(arg int, v value.Value) (*geography.Shape, error) {
	s := &c.points[arg]
	if v.Kind() == value.Geography {
		if _, depth := v.Coordinates(); depth == 0 {
			return s, s.Set(v)
		}
	}
	c.key = value.AppendBinary(c.key[:0], v)
	if known := c.all[string(c.key)]; known != nil {
		return known, nil
	}
	if err := s.Set(v); err != nil {
		return nil, err
	} else if s.IsPoint() {
		return s, nil
	}
	if c.bytes += len(c.key) + s.Size(); c.bytes > maxShapeBytes {
		clear(c.all)
		c.bytes = 0
	}
	s = new(*s)
	c.all[string(c.key)] = s
	return s, nil
}
