package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

func init() {
	commands["geography"] = command{
		summary: "Radius, polygon and nearest-point queries that match about 100 points",
		engines: "basalt", docs: 5_000_000, build: buildGeography,
	}
}

func buildGeography(_ context.Context, o options) (*suite.Suite, error) {
	const matches, earthRadius, degrees = 100, 6371010, 180 / math.Pi
	r := rand.New(rand.NewPCG(o.seed, 0))
	anywhere := func() (longitude, latitude float64) {
		return 360*r.Float64() - 180, degrees * math.Asin(2*r.Float64()-1)
	}
	key := fmt.Sprintf("geography-seed%d-%d", o.seed, o.docs)
	points, err := generated(o, key, "points", o.docs, func(dst []byte, i int) []byte {
		x, y := anywhere()
		return fmt.Appendf(dst, `{"id":%d,"at":{"__rockset_type":"GEOGRAPHY","value":{"type":"Point","coordinates":[%.6f,%.6f]}}}`, i, x, y)
	})
	s := &suite.Suite{Key: key, Tables: []suite.Table{points}}

	r = rand.New(rand.NewPCG(o.seed, 1))
	angle := 2 * math.Asin(math.Sqrt(min(matches/float64(o.docs), 0.01)))
	params := make([]suite.Params, 400)
	for i := range params {
		x, y := anywhere()
		side, south := angle*math.Sqrt(math.Pi)*degrees, 0.7*y
		east := math.Remainder(x+side/math.Cos(south/degrees), 360)
		params[i] = suite.Params{
			"here": fmt.Sprintf("POINT(%f %f)", x, y), "metres": int64(angle * earthRadius),
			"area": fmt.Sprintf("POLYGON((%f %f, %f %[2]f, %[3]f %f, %[1]f %[4]f, %[1]f %[2]f))", x, south, east, south+side),
		}
	}
	for _, q := range [][2]string{
		{"radius", `SELECT id FROM points WHERE ST_DISTANCE("at", :here) < :metres`},
		{"polygon", `SELECT id FROM points WHERE ST_CONTAINS(:area, "at")`},
		{"nearest 100", `SELECT id FROM points ORDER BY ST_DISTANCE("at", :here) LIMIT 100`},
	} {
		s.Queries = append(s.Queries, suite.Query{
			Name: q[0], Class: suite.Selective, Needle: true, SQL: map[suite.Engine]string{suite.Basalt: q[1]}, Warmup: params[:200], Timed: params[200:],
		})
	}
	return s, err
}
