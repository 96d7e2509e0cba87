package function

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// These zones have half-hour changes, midnights that are skipped or repeated, and a day that never was.
var awkwardZones = []string{"UTC", "Europe/Berlin", "America/New_York", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe",
	"Asia/Kathmandu", "Pacific/Apia", "Africa/Casablanca"}

func repeating(x value.Value, n int) *vector.Vector {
	v := new(vector.Vector)
	v.SetConst(x, n)
	return v
}

func textOf(s string, n int) *vector.Vector { return repeating(value.NewString(s), n) }

func runOn(c *Call, name string, args ...*vector.Vector) (*vector.Vector, error) {
	c.N, c.Args, c.Out = args[0].N, slices.Clone(args), new(vector.Vector)
	return c.Out, LookupScalar(name).Run(c)
}

func mustRunOn(t *testing.T, name string, args ...*vector.Vector) *vector.Vector {
	out, err := runOn(new(Call), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// zonedInstants returns instants within some days of one, with their zones. Half are near a change of the clocks.
func zonedInstants(r *rand.Rand, names []string, from time.Time, days int64) (instants, zones *vector.Vector, locals []time.Time) {
	instants, zones = new(vector.Vector), new(vector.Vector)
	for range vector.Size {
		name := names[r.IntN(len(names))]
		location, _ := value.ZoneNamed(name)
		local := time.UnixMicro(from.UnixMicro() + r.Int64N(days*value.MicrosPerDay)).In(location)
		if start, _ := local.ZoneBounds(); start.After(from) && r.IntN(2) == 0 {
			local = start.Add(time.Duration(r.IntN(241)-120) * time.Minute)
		}
		instants.Push(value.NewWord(value.Timestamp, local.UnixMicro()))
		zones.Push(value.NewString(name))
		locals = append(locals, local)
	}
	return instants, zones, locals
}

func TestZonesMatchStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	periods := map[string]func(time.Time) int{
		"day":   func(t time.Time) int { return t.Year()*1000 + t.YearDay() },
		"week":  func(t time.Time) int { year, week := t.ISOWeek(); return year*100 + week },
		"month": func(t time.Time) int { return t.Year()*100 + int(t.Month()) },
		"year":  time.Time.Year,
	}
	for round := range 24 {
		names, from, days := awkwardZones, time.Date(1850, 1, 1, 0, 0, 0, 0, time.UTC), int64(400*365)
		if round%2 == 0 {
			names = names[round/2%len(names):][:1]
		}
		if round%3 != 0 {
			from, days = from.AddDate(150+r.IntN(50), 0, 0), 1+r.Int64N(900)
		}
		instants, zones, locals := zonedInstants(r, names, from, days)
		n := instants.N
		if len(names) == 1 {
			zones = textOf(names[0], n)
		}
		const format = "%a %e %b %Y %j %I:%M:%E6S %p"
		printed := mustRunOn(t, "format_timestamp", textOf(format, n), instants, zones)
		read := mustRunOn(t, "parse_timestamp", textOf(format, n), printed, zones)
		walls, weeks := mustRunOn(t, "datetime", instants, zones), mustRunOn(t, "week", instants, zones)
		for i, local := range locals {
			const layout = "Mon _2 Jan 2006 002 03:04:05.000000 PM"
			want := local.Format(layout)
			_, week := local.ISOWeek()
			if printed.Texts[i] != want || time.UnixMicro(walls.Words[i]).UTC().Format(layout) != want || weeks.Words[i] != int64(week) ||
				read.Words[i] != value.WallToInstant(walls.Words[i], local.Location()) {
				t.Fatalf("%v: printed %s, read %v, wall %v, week %v", local, printed.Texts[i], read.Value(i), walls.Value(i), weeks.Value(i))
			}
		}
		for unit, period := range periods {
			starts := mustRunOn(t, "date_trunc", textOf(unit, n), instants, zones)
			for i, local := range locals {
				start := time.UnixMicro(starts.Words[i]).In(local.Location())
				if start.After(local) || period(start) != period(local) || period(start.Add(-time.Microsecond)) == period(local) {
					t.Fatalf("the %s of %v starts at %v", unit, local, start)
				}
			}
		}
	}
}

func TestSessionZoneIsTheDefault(t *testing.T) {
	noon := repeating(value.NewWord(value.Timestamp, 12*value.MicrosPerHour), 1)
	for zone, want := range map[string]int64{"": 12, "Asia/Tokyo": 21, "-03:00": 9} {
		if out, err := runOn(&Call{Zone: zone}, "hour", noon); err != nil || out.Words[0] != want {
			t.Errorf("in %q the hour is %v, want %d: %v", zone, out.Words, want, err)
		}
	}
}

func FuzzTimeFormats(f *testing.F) {
	f.Add("%G-W%V-%u %I:%M:%E*S %p %Ez %Z %s %U", "2024-W18-3 3:04:05.6 pm +02:00 CET", int64(1714557600e6))
	f.Add(`FMDay DDth "of" Month YYYY HH24:MI:SS.US TZH:TZM J`, "Wednesday 1st of May 2024", int64(-1))
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSZZ EEEE", "", int64(0))
	f.Fuzz(func(t *testing.T, format, text string, micros int64) {
		formats, texts, instant := textOf(format, 1), textOf(text, 1), repeating(value.NewWord(value.Timestamp, micros%value.MaxMicros), 1)
		for name, args := range map[string][]*vector.Vector{
			"parse_datetime": {formats, texts}, "to_date": {texts, formats}, "to_timestamp": {texts, formats}, "date_parse": {texts, formats},
			"format_timestamp": {formats, instant}, "date_format": {instant, formats}, "format_datetime": {instant, formats},
			"to_char": {repeating(value.NewWord(value.MicroInterval, micros), 1), formats},
		} {
			out, err := runOn(new(Call), name, args...)
			if err == nil && out.Kind == value.Datetime && (out.Words[0] < value.MinMicros || out.Words[0] > value.MaxMicros) {
				t.Errorf("%s gave %v", name, out.Value(0))
			}
		}
	})
}

func BenchmarkDateTrunc(b *testing.B) {
	instants, zones, _ := zonedInstants(rand.New(rand.NewPCG(1, 1)), awkwardZones, time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC), 730)
	for name, zone := range map[string]*vector.Vector{"UTC": textOf("UTC", zones.N), "literal": textOf("America/New_York", zones.N), "column": zones} {
		b.Run(name, func(b *testing.B) {
			c, unit := &Call{N: zones.N, Out: new(vector.Vector)}, textOf("month", zones.N)
			for b.Loop() {
				c.Args = append(c.Args[:0], unit, instants, zone)
				if err := scalars["date_trunc"].Run(c); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.N), "ns/row")
		})
	}
}
