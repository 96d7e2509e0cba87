package value

import "testing"

// Whatever is read as a geography is written as well-known text, and as GeoJSON, that read back the same.
func FuzzParseGeography(f *testing.F) {
	for _, text := range []string{
		"POINT(1 2)", "srid=4326;point z ( -1.5e-9 2 300 )", "LINESTRING(0 0,180 90)", "POLYGON((0 0,1 0,1 1,0 0),(0 0,1 0,1 1,0 0))",
		"MULTIPOLYGON(((0 0,1 0,1 1,0 0)),((0 0,1 0,1 1,0 0)))", `{"type":"Point","coordinates":[1,2]}`, "POINT(1 2", "POINT EMPTY", "(", "POINT(nan 1)",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, err := ParseGeography(text)
		if err != nil {
			return
		}
		for _, spelt := range []string{string(AppendWKT(nil, g)), g.Text()} {
			if again, err := ParseGeography(spelt); err != nil || again.Text() != g.Text() {
				t.Fatalf("%q is spelled %q, which gives %v, %v", text, spelt, again, err)
			}
		}
	})
}
