package exec

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func isInterval(x value.Value) bool {
	return x.Kind() == value.MicroInterval || x.Kind() == value.MonthInterval
}

// frameOffset evaluates how far one end of a frame is from the current row. Rows and groups are counted by an int.
func (r *run) frameOffset(unit plan.FrameUnit, bound plan.FrameBound) (value.Value, error) {
	if bound.Kind != plan.Preceding && bound.Kind != plan.Following {
		return value.NewInt(0), nil
	}
	given, err := expr.Constant(bound.Offset, &r.Env)
	if err != nil {
		return given, err
	}
	offset := given
	if given.Kind() == value.String {
		offset, _ = value.ParseInterval(given.Text())
	}
	n, whole := offset.ExactInt()
	f, number := offset.AsFloat()
	switch {
	case unit != plan.FrameRange && (!whole || n < 0):
		return given, fault.New(fault.Query, "a frame's offset must be a whole number that is not negative, but got %s", given.Brief())
	case unit != plan.FrameRange:
		return value.NewInt(min(n, unlimited)), nil
	case number && f >= 0, isInterval(offset) && offset.Word() >= 0:
		return offset, nil
	}
	return given, fault.New(fault.Query, "a RANGE's offset must be a number or an interval that is not negative, but got %s", given.Brief())
}

// findFrames fills starts and ends.
func (s *stretch) findFrames(c *windowCall) error {
	s.starts, s.ends = vector.Resize(s.starts, len(s.rows)), vector.Resize(s.ends, len(s.rows))
	if err := s.findBounds(s.starts, c.Frame.Unit, c.Frame.Start.Kind, c.start, 0); err != nil {
		return err
	}
	if err := s.findBounds(s.ends, c.Frame.Unit, c.Frame.End.Kind, c.end, 1); err != nil {
		return err
	}
	for at, start := range s.starts {
		s.ends[at] = max(s.ends[at], start)
	}
	return nil
}

// findBounds finds one end of each place's frame. past is 1 for the end, which lies past the row that it names.
func (s *stretch) findBounds(bounds []uint32, unit plan.FrameUnit, kind plan.BoundKind, offset value.Value, past int64) error {
	step := offset.Word() + past
	if kind == plan.Preceding {
		step = past - offset.Word()
	}
	for lo, hi := range s.eachPartition {
		switch {
		case kind == plan.UnboundedPreceding || kind == plan.UnboundedFollowing:
			edge := lo
			if kind == plan.UnboundedFollowing {
				edge = hi
			}
			for at := lo; at < hi; at++ {
				bounds[at] = edge
			}
		case unit == plan.FrameRows:
			for at := lo; at < hi; at++ {
				bounds[at] = uint32(max(int64(lo), min(int64(at)+step, int64(hi))))
			}
		case unit == plan.FrameGroups || kind == plan.CurrentRow:
			s.findPeers()
			first, end := int64(s.peerOf[lo]), int64(s.peerOf[hi-1])+1
			for at := lo; at < hi; at++ {
				bounds[at] = s.peers[max(first, min(int64(s.peerOf[at])+step, end))]
			}
		default:
			s.findPeers()
			if err := s.findRange(bounds, lo, hi, kind == plan.Preceding, offset, int(past)); err != nil {
				return err
			}
		}
	}
	return nil
}

// findRange finds the bounds at a distance in the sort key, for one partition. Nulls are in range only of each other.
func (s *stretch) findRange(bounds []uint32, lo, hi uint32, preceding bool, offset value.Value, past int) error {
	key := func(at uint32) value.Value { return s.keys[0].Value(int(s.rows[at])) }
	desc := s.node.Order[0].Desc
	bound, end := lo, hi
	if key(lo).IsNull() {
		bound = s.peers[s.peerOf[lo]+1]
	} else if key(hi - 1).IsNull() {
		end = s.peers[s.peerOf[hi-1]]
	}
	for at := lo; at < hi; at++ {
		x := key(at)
		if x.IsNull() {
			bounds[at] = s.peers[int(s.peerOf[at])+past]
			continue
		}
		target, beyond, err := function.Displace(x, offset, preceding != desc)
		if err != nil {
			return err
		}
		if beyond && !preceding {
			bound = end
		}
		for ; !beyond && bound < end; bound++ {
			order, _ := value.CompareSQL(key(bound), target)
			if desc {
				order = -order
			}
			if order >= past {
				break
			}
		}
		bounds[at] = bound
	}
	return nil
}
