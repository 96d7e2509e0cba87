package vector

import "github.com/basalt-db/basalt/internal/value"

// Numbers is an array of numbers, in whichever of two widths it was found.
type Numbers struct {
	Narrow []float32
	Wide   []float64
}

// Len returns the number of elements.
func (x Numbers) Len() int { return len(x.Narrow) + len(x.Wide) }

// Append appends the elements to dst.
func (x Numbers) Append(dst []float64) []float64 {
	for _, v := range x.Narrow {
		dst = append(dst, float64(v))
	}
	return append(dst, x.Wide...)
}

// InPlace is [Elements] that may lie as plain floats.
type InPlace interface {
	// Numbers returns a run of elements without copying them, or false.
	Numbers(first, n int) (Numbers, bool)
}

// NumberReader reads arrays of numbers without building them. What it returns is valid until its next call.
type NumberReader struct {
	piece Vector
	wide  []float64
}

// Row returns one array of a list that has no Order, or false if some element is no number.
func (r *NumberReader) Row(l *List, row int) (Numbers, bool) {
	first, n := int(l.Starts[row]), l.Len(row)
	if stored, ok := l.Elements.(InPlace); ok {
		if x, ok := stored.Numbers(first, n); ok {
			return x, true
		}
	}
	r.wide = r.wide[:0]
	for done := 0; done < n; done += Size {
		v := &r.piece
		l.Elements.Read(nil, false, Picks{First: first + done, N: min(Size, n-done)}, v)
		if v.Kind == value.Float && v.Tags == nil && !v.Const {
			r.wide = append(r.wide, v.Floats()...)
			continue
		}
		for i := range v.N {
			x, ok := v.Value(i).AsFloat()
			if !ok {
				return Numbers{}, false
			}
			r.wide = append(r.wide, x)
		}
	}
	return Numbers{Wide: r.wide}, true
}
