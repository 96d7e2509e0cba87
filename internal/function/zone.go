package function

import (
	"encoding/binary"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// zone is a time zone laid out so that finding an offset takes two loads and a comparison. It is immutable.
type zone struct {
	location *time.Location // Nil if the offset never changes.
	lead     int64          // That offset.

	stretches []stretch
	first     []uint16 // For each slice of the tabled years, the stretch in which it starts.
}

// stretch is a run of instants during which a zone's clocks keep one offset, in microseconds.
type stretch struct{ end, offset int64 }

// The table covers the years 1900 to 2185 in slices of 51 days. Other years are left to the standard library.
const (
	zoneTableStart = -25567 * value.MicrosPerDay
	zoneSliceBits  = 42
	zoneSlices     = 2048
	zoneTableEnd   = zoneTableStart + zoneSlices<<zoneSliceBits
)

var (
	zoneParam   = param{kind: vector.Mixed, exact: 1<<value.String | 1<<value.MicroInterval}
	utcZone     = new(zone)
	tabledZones sync.Map // From a *time.Location to its *zone.
)

func tabulateZone(location *time.Location) *zone {
	if location == time.UTC {
		return utcZone
	}
	if z, ok := tabledZones.Load(location); ok {
		return z.(*zone)
	}
	z := &zone{location: location, first: make([]uint16, zoneSlices)}
	for t := int64(zoneTableStart); t < zoneTableEnd; {
		s := stretch{math.MaxInt64 / 2, value.ZoneOffset(t, location)}
		if _, end := time.UnixMicro(t).In(location).ZoneBounds(); !end.IsZero() {
			s.end = end.UnixMicro()
		}
		if s.end <= t { // Where a rule gives the changes, ZoneBounds ends a leap year one day early.
			s.end = t + value.MicrosPerDay
		}
		z.stretches, t = append(z.stretches, s), s.end
	}
	i := uint16(0)
	for slice := range z.first {
		for z.stretches[i].end <= zoneTableStart+int64(slice)<<zoneSliceBits {
			i++
		}
		z.first[slice] = i
	}
	tabledZones.Store(location, z)
	return z
}

// stretchAt returns the stretch that holds an instant, or nil outside the table. It is small enough to be inlined.
func (z *zone) stretchAt(t int64) *stretch {
	slice := uint64(t-zoneTableStart) >> zoneSliceBits
	if slice >= uint64(len(z.first)) {
		return nil
	}
	i := int64(z.first[slice])
	i -= (z.stretches[i].end - 1 - t) >> 63 // Too common to be a branch that times in no order would mispredict.
	for t >= z.stretches[i].end {
		i++
	}
	return &z.stretches[i]
}

// offset returns how far the zone's clocks are ahead of UTC at an instant.
func (z *zone) offset(t int64) int64 {
	if s := z.stretchAt(t); s != nil {
		return s.offset
	}
	if z.location == nil {
		return z.lead
	}
	return value.ZoneOffset(t, z.location)
}

// instant is [value.WallToInstant].
func (z *zone) instant(wall int64) int64 { return value.ResolveWall(wall, z.offset) }

// earliest is like instant, but takes the first of a repeated time: a day starts at its first midnight.
func (z *zone) earliest(wall int64) int64 {
	if before := z.offset(wall - value.MicrosPerDay); z.offset(wall-before) == before {
		return wall - before
	}
	return z.instant(wall)
}

// abbreviation returns a name such as CET, or nothing for a bare offset.
func (z *zone) abbreviation(t int64) (name string) {
	if z.location != nil {
		name, _ = time.UnixMicro(t).In(z.location).Zone()
	} else if z.lead == 0 {
		name = "UTC"
	}
	return name
}

// zoneCache is the zones that one call has met.
type zoneCache struct {
	byName map[string]*zone
	byLead map[int64]*zone
	rows   []*zone
	recent *[1 << recentZoneBits]namedZone // In front of byName when the zone is a column.
}

type namedZone struct {
	name string
	zone *zone
}

const (
	maxZones       = 4096
	recentZoneBits = 10
)

func (c *Call) zoneCache() *zoneCache {
	if c.zones == nil {
		c.zones = &zoneCache{byName: map[string]*zone{}, byLead: map[int64]*zone{}}
	}
	return c.zones
}

// sessionZone is the zone of every function that is given none.
func (c *Call) sessionZone() (*zone, error) {
	if c.Zone == "" {
		return utcZone, nil
	}
	return c.zoneCache().find(value.NewString(c.Zone))
}

// zonesAt returns the zone of each row: argument i, or the session's if there is no such argument.
func (c *Call) zonesAt(i int) (column[*zone], error) {
	cache := c.zoneCache()
	if i >= len(c.Args) || c.Args[i].Const {
		z, err := c.sessionZone()
		if i < len(c.Args) {
			z, err = cache.find(c.Args[i].Value(0))
		}
		cache.rows = append(cache.rows[:0], z)
		return column[*zone]{rows: cache.rows}, err
	}
	if cache.recent == nil {
		cache.recent = new([1 << recentZoneBits]namedZone)
	}
	v := c.Args[i]
	cache.rows = vector.Resize(cache.rows, c.N)
	for row := range cache.rows {
		var recent *namedZone
		if v.Kind == value.String {
			if recent = &cache.recent[zoneSlot(v.Texts[row])]; recent.zone != nil && recent.name == v.Texts[row] {
				cache.rows[row] = recent.zone
				continue
			}
		}
		z, err := cache.find(v.Value(row))
		if err != nil {
			if z, err = utcZone, c.fail(row, err); err != nil {
				return column[*zone]{}, err
			}
		} else if recent != nil && recent.zone == nil {
			*recent = namedZone{strings.Clone(v.Texts[row]), z}
		}
		cache.rows[row] = z
	}
	return column[*zone]{cache.rows, -1}, nil
}

// zoneSlot hashes the end of a name, which is where names differ.
func zoneSlot(name string) uint64 {
	h := uint64(len(name))
	if len(name) >= 8 {
		h += binary.LittleEndian.Uint64(bytesOf(name[len(name)-8:]))
	} else {
		for i := range len(name) {
			h = h<<8 | uint64(name[i])
		}
	}
	return h * 0x9e3779b97f4a7c15 >> (64 - recentZoneBits)
}

// find returns the zone with a TZ name, or the one ahead of UTC by an interval or by an offset such as +05:30.
func (cache *zoneCache) find(z value.Value) (found *zone, err error) {
	if len(cache.byName)+len(cache.byLead) > maxZones {
		clear(cache.byName)
		clear(cache.byLead)
	}
	if z.Kind() == value.MicroInterval {
		return cache.fixed(z.Word())
	}
	if found = cache.byName[z.Text()]; found == nil {
		if found, err = cache.named(z.Text()); err == nil {
			cache.byName[strings.Clone(z.Text())] = found
		}
	}
	return found, err
}

func (cache *zoneCache) named(name string) (*zone, error) {
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		if instant, ok := value.ParseTimestamp("1970-01-01T00:00:00" + name); ok {
			return cache.fixed(-instant)
		}
	} else if location, ok := value.ZoneNamed(name); ok {
		return tabulateZone(location), nil
	}
	return nil, problemf("there is no time zone %s", brief(name))
}

func (cache *zoneCache) fixed(lead int64) (*zone, error) {
	if lead <= -value.MicrosPerDay || lead >= value.MicrosPerDay || lead%value.MicrosPerSecond != 0 {
		return nil, problem("a time zone's offset must be whole seconds, and less than a day")
	}
	if cache.byLead[lead] == nil {
		cache.byLead[lead] = &zone{lead: lead}
	}
	return cache.byLead[lead], nil
}

// allUTC reports whether no row needs converting.
func allUTC(zones column[*zone]) bool { return zones.mask == 0 && zones.rows[0] == utcZone }

// toWalls turns instants into what their zones' clocks show.
func toWalls(times []int64, zones column[*zone]) {
	if allUTC(zones) {
		return
	}
	if zones.mask == 0 {
		first, last := kernel.MinMaxInt64(times)
		if s := zones.rows[0].stretchAt(first); s != nil && last < min(s.end, zoneTableEnd) {
			offset := s.offset
			mapTimes(times, func(t int64) int64 { return t + offset })
			return
		}
	}
	for i, t := range times {
		if s := zones.at(i).stretchAt(t); s != nil {
			times[i] = t + s.offset
		} else {
			times[i] = t + zones.at(i).offset(t)
		}
	}
}

// toDayStarts turns midnights into the instants at which those days start.
func toDayStarts(midnights []int64, zones column[*zone]) {
	for i, wall := range midnights {
		if s := zones.at(i).stretchAt(wall - value.MicrosPerDay); s != nil && wall-s.offset < s.end {
			midnights[i] = wall - s.offset
		} else {
			midnights[i] = zones.at(i).earliest(wall)
		}
	}
}
