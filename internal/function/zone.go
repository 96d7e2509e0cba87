package function

import (
	"math"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// zone is a time zone with the stretch of time last looked up in it, which nearly always serves the next row too.
type zone struct {
	stretch
	location *time.Location
	recent   []stretch
}

// stretch is a range of instants during which a zone's clocks keep one offset, all in microseconds.
type stretch struct{ start, end, offset int64 }

// zoneCache is the zones that one call has met.
type zoneCache struct {
	name   string
	last   *zone
	byName map[string]*zone
	byLead map[int64]*zone
}

const (
	maxZones     = 1024
	maxStretches = 64
)

var (
	zoneParam = param{kind: vector.Mixed, exact: 1<<value.String | 1<<value.MicroInterval}
	utc       = value.NewString("UTC")
)

// zone returns the zone with a TZ name, or the one ahead of UTC by an interval or by an offset such as +05:30.
func (c *Call) zone(z value.Value) (*zone, error) {
	if c.zones == nil || len(c.zones.byName)+len(c.zones.byLead) > maxZones {
		c.zones = &zoneCache{byName: map[string]*zone{}, byLead: map[int64]*zone{}}
	}
	cache := c.zones
	switch {
	case z.Kind() == value.MicroInterval:
		return cache.fixed(z.Word())
	case z.Kind() != value.String:
		return nil, problemf("a time zone is a name or an interval, not a value of type %s", z.Kind())
	case cache.last != nil && cache.name == z.Text():
		return cache.last, nil
	}
	found := cache.byName[z.Text()]
	if found == nil {
		var err error
		if found, err = cache.named(z.Text()); err != nil {
			return nil, err
		}
		name := strings.Clone(z.Text())
		cache.byName[name], cache.name, cache.last = found, name, found
	}
	return found, nil
}

func (cache *zoneCache) named(name string) (*zone, error) {
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		if instant, ok := value.ParseTimestamp("1970-01-01T00:00:00" + name); ok {
			return cache.fixed(-instant)
		}
	} else if location, ok := value.ZoneNamed(name); ok {
		return &zone{location: location}, nil
	}
	return nil, problemf("there is no time zone %s", brief(name))
}

func (cache *zoneCache) fixed(lead int64) (*zone, error) {
	if lead <= -value.MicrosPerDay || lead >= value.MicrosPerDay || lead%value.MicrosPerSecond != 0 {
		return nil, problem("a time zone's offset must be whole seconds, and less than a day")
	}
	if cache.byLead[lead] == nil {
		cache.byLead[lead] = &zone{location: time.FixedZone("", int(lead/value.MicrosPerSecond))}
	}
	return cache.byLead[lead], nil
}

// wall returns what the zone's clocks show at an instant.
func (z *zone) wall(t int64) int64 {
	if t < z.start || t >= z.end {
		z.seek(t)
	}
	return t + z.offset
}

func (z *zone) seek(t int64) {
	for _, s := range z.recent {
		if t >= s.start && t < s.end {
			z.stretch = s
			return
		}
	}
	local := time.UnixMicro(t).In(z.location)
	_, seconds := local.Zone()
	z.stretch = stretch{math.MinInt64, math.MaxInt64, int64(seconds) * value.MicrosPerSecond}
	start, end := local.ZoneBounds()
	if !start.IsZero() {
		z.start = start.UnixMicro()
	}
	if !end.IsZero() {
		z.end = end.UnixMicro()
	}
	if len(z.recent) == maxStretches {
		z.recent = z.recent[:0]
	}
	z.recent = append(z.recent, z.stretch)
}

// instant is [value.WallToInstant]. More than a day from any change of the clocks, there is only one answer.
func (z *zone) instant(wall int64) int64 {
	t := wall - z.offset
	if !z.settled(t) {
		z.seek(t)
		if t = wall - z.offset; !z.settled(t) {
			return value.WallToInstant(wall, z.location)
		}
	}
	return t
}

func (z *zone) settled(t int64) bool {
	return t-value.MicrosPerDay >= z.start && t+value.MicrosPerDay < z.end
}
