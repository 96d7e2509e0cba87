package plan

import (
	"strings"

	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

var (
	accessPaths = map[string]segment.Access{
		"column_scan": segment.ByScan, "index_filter": segment.ByIndex, "index_scan": segment.ByIndex,
	}
	joinStrategies = map[string]JoinStrategy{"hash": Hash, "lookup": Lookup, "nested_loop": nestedLoop, "broadcast": Broadcast, "shuffle": Shuffle}
)

// applyHints gives hints to the scans and joins from the given ones on. A nearer hint has come earlier, and wins.
func (b *binder) applyHints(hints []syntax.Option, firstScan, firstJoin int) {
	for _, h := range hints {
		word := func() string {
			if v := b.setting(h); v.Kind() == value.String {
				return strings.ToLower(v.Text())
			}
			return ""
		}
		switch strings.ToLower(h.Name.Text) {
		case "access_path":
			access := accessPaths[word()]
			if access == segment.Cheapest {
				b.warn("the hint access_path was ignored: expected column_scan, index_filter or index_scan")
			}
			for _, scan := range b.scans[firstScan:] {
				if scan.access == segment.Cheapest {
					scan.access = access
				}
			}
		case "join_strategy":
			strategy := joinStrategies[word()]
			if strategy == Adaptive {
				b.warn("the hint join_strategy was ignored: expected hash, lookup, nested_loop, broadcast or shuffle")
			}
			for _, join := range b.joins[firstJoin:] {
				if join.hint == Adaptive {
					join.hint = strategy
				}
			}
		default:
			b.warn("the hint %q is unknown and was ignored", h.Name.Text)
		}
	}
}

// setting returns an option's value, with a bare word as a string. It is undefined unless the option has a plain one.
func (b *binder) setting(o syntax.Option) value.Value {
	switch e := o.Value.(type) {
	case *syntax.Ident:
		return value.NewString(e.Text)
	case *syntax.Literal, *syntax.Param:
		return b.known(b.expr(e, &scope{}))
	}
	return value.Value{}
}
