package db

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	defaultNodes    = 2
	defaultAutoStop = 20 * time.Minute
	defaultScaleOut = 15 * time.Second
	defaultScaleIn  = 5 * time.Minute

	mostNodes    = 128
	mostClusters = 32
	longestWait  = 365 * 24 * time.Hour
)

// engineSizes gives the size of a node of each type, as a multiple of the smallest.
var engineSizes = map[string]int{"S": 1, "M": 2, "L": 4, "XL": 8}

// sizeLadder is Rockset's sizes, each twice the one before: one node of each type, and then several of the largest.
var sizeLadder = []string{"SMALL", "MEDIUM", "LARGE", "XLARGE", "XLARGE2", "XLARGE4", "XLARGE8", "XLARGE16"}

var ladderTypes = []string{"S", "M", "L", "XL"}

// Size returns the nearest of Rockset's sizes.
func (e *Engine) Size() string {
	size := sizeLadder[slices.Index(ladderTypes, e.Type)]
	if several := size + strconv.Itoa(e.Nodes); slices.Contains(sizeLadder, several) {
		return several
	}
	return size
}

func (e *Engine) setSize(size string) {
	step := slices.Index(sizeLadder, size)
	typed := min(step, len(ladderTypes)-1)
	e.Type, e.Nodes = ladderTypes[typed], 1<<(step-typed)
}

func engineSize(set func(e *Engine, size string)) engineSetting {
	return engineSetting{want: "a size, such as SMALL, MEDIUM, LARGE, XLARGE or XLARGE2", set: func(e *Engine, v value.Value) bool {
		size := strings.ToUpper(string(value.AppendText(nil, v)))
		if slices.Contains([]string{"FREE", "NANO", "SHARED", "MILLI", "XSMALL"}, size) {
			size = sizeLadder[0]
		}
		known := slices.Contains(sizeLadder, size)
		if known {
			set(e, size)
		}
		return known
	}}
}

// engineSetting writes one part of an engine's definition.
type engineSetting struct {
	want    string
	set     func(e *Engine, v value.Value) (ok bool)
	initial bool // Only a new engine takes it.
}

var engineSettings = map[string]engineSetting{
	"description": {want: "a string", set: func(e *Engine, v value.Value) bool {
		if e.Description = ""; v.Kind() == value.String {
			e.Description = strings.Clone(v.Text())
		}
		return v.Kind() == value.String
	}},
	"type": {want: "S, M, L or XL", set: func(e *Engine, v value.Value) bool {
		e.Type = strings.ToUpper(string(value.AppendText(nil, v)))
		return engineSizes[e.Type] > 0
	}},
	"family": {want: "STORAGE_OPTIMIZED or COMPUTE_OPTIMIZED", set: func(_ *Engine, v value.Value) bool {
		_, ok := among("STORAGE_OPTIMIZED", "COMPUTE_OPTIMIZED")(string(value.AppendText(nil, v)))
		return ok // There is one kind of node.
	}},
	"default_database": {want: "a name", set: func(_ *Engine, v value.Value) bool {
		return v.Kind() == value.String // There is one database, which answers to any name.
	}},
	"mount_type": {want: "LIVE or STATIC", set: func(e *Engine, v value.Value) bool {
		kind := strings.ToUpper(string(value.AppendText(nil, v)))
		if e.Static = kind == "STATIC"; !e.Static {
			e.Refresh = 0
		}
		return e.Static || kind == "LIVE"
	}},
	"mount_refresh":   engineWait("seconds", time.Second, func(e *Engine) *time.Duration { return &e.Refresh }),
	"keep_mounts":     engineFlag(false, func(e *Engine, on bool) { e.ForgetMounts = !on }),
	"size":            engineSize((*Engine).setSize),
	"min_size":        engineSize(func(e *Engine, size string) { e.MinSize = size }),
	"max_size":        engineSize(func(e *Engine, size string) { e.MaxSize = size }),
	"auto_size":       engineFlag(false, func(e *Engine, on bool) { e.AutoSize = on }),
	"nodes":           engineCount(func(e *Engine, n int) { e.Nodes = n }),
	"clusters":        engineCount(func(e *Engine, n int) { e.MinClusters, e.MaxClusters = n, n }),
	"min_clusters":    engineCount(func(e *Engine, n int) { e.MinClusters = n }),
	"max_clusters":    engineCount(func(e *Engine, n int) { e.MaxClusters = n }),
	"auto_stop":       engineWait("minutes", time.Minute, func(e *Engine) *time.Duration { return &e.AutoStop }),
	"scale_out_after": engineWait("seconds", time.Second, func(e *Engine) *time.Duration { return &e.ScaleOutAfter }),
	"scale_in_after":  engineWait("seconds", time.Second, func(e *Engine) *time.Duration { return &e.ScaleInAfter }),
	"auto_start":      engineFlag(false, func(e *Engine, on bool) { e.AutoStart = on }),
	"mount_all": engineFlag(false, func(e *Engine, on bool) {
		if on || e.MountAll {
			e.MountAll, e.Listed = on, nil
		}
	}),
	"initially_stopped": engineFlag(true, func(e *Engine, on bool) { e.Clusters = map[bool]int{false: 1}[on] }),
	"start_immediately": engineFlag(true, func(e *Engine, on bool) { e.Clusters = map[bool]int{true: 1}[on] }),
}

func engineCount(set func(*Engine, int)) engineSetting {
	return engineSetting{want: "a whole number", set: func(e *Engine, v value.Value) bool {
		n, whole := v.ExactInt()
		set(e, int(min(n, mostNodes+1)))
		return whole && n >= 0
	}}
}

func engineFlag(initial bool, set func(*Engine, bool)) engineSetting {
	return engineSetting{"true or false", func(e *Engine, v value.Value) bool {
		set(e, v.Kind() == value.Bool && v.Bool())
		return v.Kind() == value.Bool
	}, initial}
}

func engineWait(units string, unit time.Duration, field func(*Engine) *time.Duration) engineSetting {
	return engineSetting{want: "a number of " + units + " or an interval, up to a year", set: func(e *Engine, v value.Value) bool {
		n, whole := v.ExactInt()
		each := unit
		if v.Kind() == value.MicroInterval {
			n, whole, each = v.Word(), true, time.Microsecond
		}
		*field(e) = time.Duration(n) * each
		return whole && n >= 0 && n <= int64(longestWait/each)
	}}
}

func (e *Engine) configure(with []Setting, isNew bool) error {
	for _, given := range with {
		switch s, known := engineSettings[given.Key]; {
		case !known:
			return fault.New(fault.Invalid, "an engine has no setting %.100q; it has %s", given.Key, strings.Join(slices.Sorted(maps.Keys(engineSettings)), ", "))
		case s.initial && !isNew:
			return fault.New(fault.Invalid, "%s is for a new engine; use START ENGINE or STOP ENGINE", given.Key)
		case !s.set(e, given.Value):
			return fault.New(fault.Invalid, "%s must be %s, not %s", given.Key, s.want, given.Value.Brief())
		}
	}
	if !hasSetting(with, "max_clusters") {
		e.MaxClusters = max(e.MaxClusters, e.MinClusters)
	}
	if e.Clusters > 0 {
		e.Clusters = min(max(e.Clusters, e.MinClusters), e.MaxClusters)
	} else if isNew {
		e.ResumedAt = time.Time{}
	}
	if !e.AutoSize {
		return nil
	}
	least, most := slices.Index(sizeLadder, e.MinSize), slices.Index(sizeLadder, e.MaxSize)
	if least < 0 || least > most {
		return fault.New(fault.Invalid, "scaling by size needs min_size and max_size, in that order")
	} else if hasSetting(with, "type", "nodes") {
		return fault.New(fault.Invalid, "an engine that scales by size takes a size, and not a type or a number of nodes")
	}
	e.setSize(sizeLadder[min(max(slices.Index(sizeLadder, e.Size()), least), most)])
	if e.Size() != e.MaxSize { // Clusters are added only at the largest size.
		e.Clusters = min(e.Clusters, e.MinClusters)
	}
	return nil
}

func hasSetting(with []Setting, keys ...string) bool {
	return slices.ContainsFunc(with, func(s Setting) bool { return slices.Contains(keys, s.Key) })
}

func (e *Engine) check() error {
	switch {
	case e.Nodes > mostNodes:
		return fault.New(fault.Invalid, "nodes may be at most %d", mostNodes)
	case e.MinClusters < 1 || e.MinClusters > e.MaxClusters || e.MaxClusters > mostClusters:
		return fault.New(fault.Invalid, "min_clusters and max_clusters must be from 1 to %d, and in that order", mostClusters)
	case e.Name == MainEngine && (e.Clusters == 0 || e.AutoStop > 0):
		return fault.New(fault.Conflict, "engine main cannot be stopped")
	case e.Name == MainEngine && (!e.MountAll || len(e.Listed) > 0):
		return fault.New(fault.Conflict, "every collection is mounted on engine main")
	case e.Name == MainEngine && e.Static:
		return fault.New(fault.Conflict, "the mounts of engine main are always LIVE")
	case e.Refresh > 0 && !e.Static:
		return fault.New(fault.Invalid, "only STATIC mounts are refreshed")
	case e.Refresh > 0 && e.Refresh < time.Second:
		return fault.New(fault.Invalid, "mounts can be refreshed at most once a second")
	}
	return e.Check("engine")
}
