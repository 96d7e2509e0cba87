package db

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

// Setting is one of [CollectionSettings] with its value, which is the same in SQL and in REST. Null restores the default.
type Setting = value.Member

// CollectionSettings lists the names of a collection's settings.
var CollectionSettings = slices.Sorted(maps.Keys(settings))

// setting reads and writes one part of a collection's definition. A default reads as null.
type setting struct {
	want string
	get  func(c *catalog.Collection) value.Value
	set  func(c *catalog.Collection, v value.Value) (ok bool)
}

var settings = map[string]setting{
	"field_mapping_query": transformationSetting,
	"shards":              shardsSetting,
	"unindexed":           unindexedSetting,
	"description":         textSetting(func(c *catalog.Collection) *string { return &c.Description }),
	"version_field":       textSetting(func(c *catalog.Collection) *string { return &c.Rules.Version }),
	"keep_first": {
		want: "true or false",
		get:  func(c *catalog.Collection) value.Value { return orNull(value.NewBool(true), c.Rules.KeepFirst) },
		set: func(c *catalog.Collection, v value.Value) bool {
			c.Rules.KeepFirst = v.Kind() == value.Bool && v.Bool()
			return v.IsNull() || v.Kind() == value.Bool
		},
	},
	"primary_index": {
		want: "a string that lists expressions",
		get: func(c *catalog.Collection) value.Value {
			return orNull(value.NewString(c.Rules.Order), c.Rules.Order != "" && !c.Rules.OrderTuned)
		},
		set: func(c *catalog.Collection, v value.Value) bool {
			c.Rules.OrderTuned = false
			return textSetting(func(c *catalog.Collection) *string { return &c.Rules.Order }).set(c, v)
		},
	},
	"self_tuning": {
		want: "true or false",
		get:  func(c *catalog.Collection) value.Value { return orNull(value.NewBool(false), c.Rules.Untuned) },
		set: func(c *catalog.Collection, v value.Value) bool {
			c.Rules.Untuned = v.Kind() == value.Bool && !v.Bool()
			return v.IsNull() || v.Kind() == value.Bool
		},
	},
	"retention_secs":    secondsSetting(func(c *catalog.Collection) *time.Duration { return &c.Rules.Retention }),
	"tombstone_secs":    secondsSetting(func(c *catalog.Collection) *time.Duration { return &c.Rules.Tombstones }),
	"erase_within_secs": secondsSetting(func(c *catalog.Collection) *time.Duration { return &c.Rules.EraseWithin }),
	"local_secs":        secondsSetting(func(c *catalog.Collection) *time.Duration { return &c.Rules.LocalFor }),
	"merge_rules": {
		want: "an object that gives fields the names of rules",
		get: func(c *catalog.Collection) value.Value {
			var members []value.Member
			for field, rule := range c.Rules.Merge {
				members = append(members, value.Member{Key: field, Value: value.NewString(string(rule))})
			}
			return orNull(value.NewObject(members), members != nil && !c.Rules.AppendOnly)
		},
		set: func(c *catalog.Collection, v value.Value) bool {
			if c.Rules.Merge = nil; v.Kind() != value.Object {
				return v.IsNull()
			}
			c.Rules.Merge = map[string]patch.Rule{}
			for _, m := range v.Members() {
				if m.Value.Kind() != value.String {
					return false
				}
				c.Rules.Merge[m.Key] = patch.Rule(strings.ToLower(m.Value.Text()))
			}
			return true
		},
	},
}

func orNull(v value.Value, set bool) value.Value {
	if set {
		return v
	}
	return value.NewNull()
}

func secondsSetting(field func(*catalog.Collection) *time.Duration) setting {
	return setting{
		want: "a whole number of seconds",
		get: func(c *catalog.Collection) value.Value {
			return orNull(value.NewInt(int64(*field(c)/time.Second)), *field(c) > 0)
		},
		set: func(c *catalog.Collection, v value.Value) bool {
			n, whole := v.ExactInt()
			if v.Kind() == value.MicroInterval {
				n, whole = v.Word()/value.MicrosPerSecond, v.Word()%value.MicrosPerSecond == 0
			}
			*field(c) = time.Duration(min(n, int64(math.MaxInt64/time.Second))) * time.Second
			return v.IsNull() || whole && n >= 0
		},
	}
}

func textSetting(field func(*catalog.Collection) *string) setting {
	return setting{
		want: "a string",
		get:  func(c *catalog.Collection) value.Value { return orNull(value.NewString(*field(c)), *field(c) != "") },
		set: func(c *catalog.Collection, v value.Value) bool {
			if *field(c) = ""; v.Kind() == value.String {
				*field(c) = v.Text()
			}
			return v.IsNull() || v.Kind() == value.String
		},
	}
}

func configure(entry *catalog.Collection, with []Setting) error {
	before, shards := entry.Transformation, entry.Shards
	for _, given := range with {
		switch s, known := settings[given.Key]; {
		case !known:
			return fault.New(fault.Invalid, "a collection has no setting %.100q; it has %s", given.Key, strings.Join(CollectionSettings, ", "))
		case !s.set(entry, given.Value):
			return fault.New(fault.Invalid, "%s must be %s, not %s", given.Key, s.want, given.Value.Brief())
		}
	}
	if err := cmp.Or(checkShards(entry, shards), checkTransformation(entry, before)); err != nil {
		return err
	}
	return checkRules(entry)
}

// checkRules also spells the fields of a table's rules as its columns are spelt.
func checkRules(entry *catalog.Collection) (err error) {
	column := func(field string) string {
		if i := entry.Find(field); i >= 0 {
			return entry.Columns[i].Name
		} else if len(entry.Columns) > 0 && field != "" && field != document.EventTime {
			err = fault.New(fault.Invalid, "a rule names %.100q, which is not a column of the table", field)
		}
		return field
	}
	rules := &entry.Rules
	given := rules.Merge
	rules.Version, rules.Merge = column(rules.Version), make(map[string]patch.Rule, len(given))
	for field, rule := range given {
		rules.Merge[column(field)] = rule
	}
	return cmp.Or(err, rules.Validate(), checkOrder(entry))
}

// descriptionOf returns the one setting of the objects that have no others.
func descriptionOf(kind string, with []Setting) (description string, err error) {
	for _, given := range with {
		if given.Key != "description" || given.Value.Kind() != value.String {
			return "", fault.New(fault.Invalid, "the only setting of this %s is description, which is a string", kind)
		}
		description = given.Value.Text()
	}
	return description, nil
}
