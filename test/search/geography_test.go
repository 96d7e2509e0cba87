package search

import (
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// agree fails unless a query gives the same rows with the part in «» as it is, and hidden from indexes and joins. It
// returns the number of rows, and the indexes used.
func agree(t *testing.T, d *harness.DB, sql string) (int, []string) {
	t.Helper()
	got, used := rowsOf(t, d, strings.NewReplacer("«", "", "»", "").Replace(sql), nil)
	want, _ := rowsOf(t, d, strings.NewReplacer("«", "COALESCE(", "»", ", NULL)").Replace(sql), nil)
	if !slices.Equal(got, want) {
		t.Fatalf("%s gives\n%v\nbut brute force gives\n%v", sql, got, want)
	}
	return len(got), used
}

// churn writes, replaces and deletes documents, and calls check on sealed, mixed and merged rows.
func churn(d *harness.DB, r *rand.Rand, n int, fields func() string, check func()) {
	write := func(ids []int) {
		docs := make([]string, len(ids))
		for i, id := range ids {
			docs[i] = fmt.Sprintf(`{"_id": "%d", "n": %d, %s}`, id, r.IntN(100), fields())
		}
		d.Write("docs", docs)
	}
	write(r.Perm(n))
	d.Seal("docs")
	check()
	write(r.Perm(n)[:n/3])
	d.Seal("docs")
	write(r.Perm(n)[:n/50])
	d.Delete("docs", strings.Fields(strings.Trim(fmt.Sprint(r.Perm(n)[:n/10]), "[]")))
	check()
	d.Seal("docs")
	d.Merge("docs")
	d.Reopen()
	check()
}

// randomShape returns well-known text near a pole, the date line, a corner of S2's cube, or anywhere.
func randomShape(r *rand.Rand, points int) string {
	centre := [][2]float64{{0, 90}, {0, -90}, {180, 0}, {45, 35.26}, {360 * r.Float64(), 180*r.Float64() - 90}}[r.IntN(5)]
	move := func(from [2]float64, degrees, bearing float64) [2]float64 {
		const rad = math.Pi / 180
		sinLat, cosLat := math.Sincos(from[1] * rad)
		sin, cos := math.Sincos(degrees * rad)
		up, out := sinLat*cos+cosLat*sin*math.Cos(bearing), cosLat*cos-sinLat*sin*math.Cos(bearing)
		east := sin * math.Sin(bearing)
		return [2]float64{math.Remainder(from[0]+math.Atan2(east, out)/rad, 360), math.Atan2(up, math.Hypot(out, east)) / rad}
	}
	centre = move(centre, float64(r.IntN(8))*r.Float64(), 7*r.Float64())
	size, corners := 40*math.Pow(r.Float64(), 4)+1e-4, make([]string, 4+r.IntN(20))
	for i := range corners {
		p := move(centre, size*(0.3+r.Float64()), 2*math.Pi*float64(i)/float64(len(corners)))
		corners[i] = fmt.Sprint(p[0], " ", p[1])
	}
	switch r.IntN(2 + points) {
	case 0:
		return "POLYGON((" + strings.Join(append(corners, corners[0]), ", ") + "))"
	case 1:
		return "LINESTRING(" + strings.Join(corners[:3], ", ") + ")"
	}
	return fmt.Sprint("POINT(", centre[0], " ", centre[1], ")")
}

func TestGeographyIndex(t *testing.T) {
	r, d, matches := rand.New(rand.NewPCG(3, 4)), harness.Open(t), 0
	churn(d, r, 800, func() string {
		g, err := value.ParseGeography(randomShape(r, 12))
		if err != nil {
			t.Fatal(err)
		}
		return `"g": ` + string(value.AppendJSON(nil, g))
	}, func() {
		for range 8 {
			shape, metres := randomShape(r, 1), math.Pow(10, 3+4.3*r.Float64())
			for _, clauses := range []string{
				"WHERE «ST_CONTAINS('%[1]s', g)» ORDER BY _id", "WHERE «ST_INTERSECTS(g, '%[1]s')» ORDER BY _id",
				"WHERE «ST_DWITHIN(g, '%s', %v)» AND n < 50 ORDER BY _id", "WHERE %[2]v > «ST_DISTANCE('%[1]s', g)» ORDER BY _id",
				"WHERE n < 70 ORDER BY «ST_DISTANCE(g, '%[1]s')», _id LIMIT 7",
			} {
				n, used := agree(t, d, fmt.Sprintf("SELECT _id FROM docs "+clauses, shape, metres))
				if matches += n; !slices.Contains(used, "geography(g)") {
					t.Fatalf("%s used only %v", clauses, used)
				}
			}
		}
		for _, on := range []string{
			"«ST_INTERSECTS(a.g, b.g)»", "«ST_WITHIN(a.g, b.g)»", "«ST_DWITHIN(a.g, b.g, 2e5)»",
			"«ST_DISTANCE(b.g, a.g)» < 5000 * a.n", "b.n * 1e5 >= «ST_DISTANCE(b.g, a.g)»",
		} {
			n, _ := agree(t, d, "SELECT a._id, b._id AS b FROM (SELECT * FROM docs WHERE n > 80) a FULL JOIN (SELECT * FROM docs WHERE n < 8) b ON "+on+" ORDER BY 1, 2")
			matches += n
		}
	})
	if matches < 5000 {
		t.Errorf("only %d rows matched", matches)
	}
}

func TestAddressIndex(t *testing.T) {
	r, d, matches := rand.New(rand.NewPCG(5, 6)), harness.Open(t), 0
	network := func(whole bool) string {
		bytes := make([]byte, []int{4, 16}[r.IntN(2)])
		for i := range bytes {
			bytes[i] = []byte{0, 255, byte(r.Uint32())}[r.IntN(3)]
		}
		address, _ := netip.AddrFromSlice(bytes)
		if whole {
			return address.String()
		}
		return netip.PrefixFrom(address, r.IntN(address.BitLen()+1)/(1+r.IntN(4))).String()
	}
	churn(d, r, 15000, func() string { return fmt.Sprintf(`"ip": %q`, network(r.IntN(10) > 0)) }, func() {
		for _, operator := range []string{"<<=", "<<", ">>=", ">>"} {
			for range 5 {
				n, used := agree(t, d, fmt.Sprintf("SELECT _id FROM docs WHERE «ip %s '%s'» AND n = 7 ORDER BY _id", operator, network(false)))
				if matches += n; !slices.Contains(used, "ip(ip)") {
					t.Fatalf("%s used only %v", operator, used)
				}
			}
			agree(t, d, "SELECT a._id, b._id AS b FROM docs a JOIN docs b ON «a.ip "+operator+" b.ip» WHERE a.n < 2 AND b.n = 9 ORDER BY 1, 2")
		}
	})
	if matches < 100 {
		t.Errorf("only %d rows matched", matches)
	}
}

// features returns those of a file of public test data.
func features(t *testing.T, name string) []value.Value {
	file, err := os.Open("../../../shared/data/geojson/" + name + ".geojson.gz")
	if err != nil {
		t.Skip("the public test data is absent")
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	var text []byte
	if err == nil {
		text, err = io.ReadAll(unzipped)
	}
	all, parseErr := value.ParseJSON(text)
	if err != nil || parseErr != nil {
		t.Fatal(err, parseErr)
	}
	return all.Field("features").Elems()
}

// inRings counts the edges that the meridian crosses north of a position. It shares no code with the product.
func inRings(position, rings value.Value) (inside bool) {
	radians := func(p value.Value) (longitude, latitude float64) {
		longitude, _ = p.Element(1).AsFloat()
		latitude, _ = p.Element(2).AsFloat()
		return longitude * math.Pi / 180, latitude * math.Pi / 180
	}
	x, y := radians(position)
	for _, ring := range rings.Elems() {
		for i, to := range ring.Elems()[1:] {
			x1, y1 := radians(ring.Elems()[i])
			x2, y2 := radians(to)
			x1, x2 = math.Remainder(x1-x, 2*math.Pi), math.Remainder(x2-x, 2*math.Pi)
			if x1 > 0 != (x2 > 0) && math.Abs(x1-x2) < math.Pi &&
				math.Atan((math.Tan(y1)*math.Sin(x2)-math.Tan(y2)*math.Sin(x1))/math.Sin(x2-x1)) > y {
				inside = !inside
			}
		}
	}
	return inside
}

func TestPlacesJoinTheirCountries(t *testing.T) {
	d, places, countries := harness.Open(t), features(t, "ne_50m_populated_places"), features(t, "ne_110m_countries")
	for name, all := range map[string][]value.Value{"places": places, "countries": countries} {
		var docs []string
		for i, feature := range all {
			docs = append(docs, fmt.Sprintf(`{"i": %d, "geometry": %s}`, i, value.AppendJSON(nil, feature.Field("geometry"))))
		}
		d.Write(name, docs)
		d.Seal(name)
	}
	var want []string
	for p, place := range places {
		for c, country := range countries {
			polygons := []value.Value{country.Field("geometry").Field("coordinates")}
			if country.Field("geometry").Field("type").Text() == "MultiPolygon" {
				polygons = polygons[0].Elems()
			}
			if slices.ContainsFunc(polygons, func(rings value.Value) bool { return inRings(place.Field("geometry").Field("coordinates"), rings) }) {
				want = append(want, fmt.Sprintf(`{"p": %d, "c": %d}`, p, c))
			}
		}
	}
	got, _ := rowsOf(t, d, "SELECT p.i AS p, c.i AS c FROM places p JOIN countries c ON ST_CONTAINS(c.geometry, p.geometry) ORDER BY 1, 2", nil)
	if len(want) < 1000 || !slices.Equal(got, want) {
		t.Errorf("got %d pairs, want %d; missing %v", len(got), len(want), slices.DeleteFunc(want, func(pair string) bool { return slices.Contains(got, pair) }))
	}
}
