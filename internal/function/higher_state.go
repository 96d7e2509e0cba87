package function

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// FitsBatch checks that one batch of rows may hold so many computed elements.
func FitsBatch(elements int) error {
	if elements > maxBatchSize/valueSize {
		return fault.New(fault.TooLarge, "the arrays of one batch of rows would pass the limit of %d MiB", maxBatchSize>>20)
	}
	return nil
}

// Store holds copies of a lambda's results, within the limits on computed values.
type Store struct {
	call Call
	size int // Of the value being made.
}

// Release lets the memory of everything kept be used again.
func (s *Store) Release() { s.call.Release() }

// Begin says that what is kept from now on is part of another value.
func (s *Store) Begin() { s.size = 0 }

// Keep returns a copy of x that lives until Release.
func (s *Store) Keep(x value.Value) (value.Value, error) { return s.keep(x, 0) }

func (s *Store) charge(size int) error {
	if s.size += size; s.size > MaxValueSize {
		return tooLarge()
	}
	return s.call.spend(size)
}

func (s *Store) text(text string) (string, error) {
	if err := s.charge(len(text)); err != nil {
		return "", err
	}
	kept := s.call.texts.take(len(text))
	copy(kept, text)
	return value.Borrow(kept), nil
}

func (s *Store) keep(x value.Value, depth int) (_ value.Value, err error) {
	switch kind := x.Kind(); {
	case depth > 2*value.MaxDepth:
		return x, fault.New(fault.TooLarge, "a computed value would be nested deeper than the limit of %d levels", 2*value.MaxDepth)
	case kind.IsText():
		var text string
		text, err = s.text(x.Text())
		x = value.NewText(kind, text)
	case kind == value.Array:
		elems := s.call.values.take(len(x.Elems()))
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = s.keep(x.Elems()[i], depth+1)
		}
		x = value.NewArray(elems)
	case kind == value.Object:
		members := s.call.members.take(len(x.Members()))
		for i := 0; i < len(members) && err == nil; i++ {
			if members[i].Key, err = s.text(x.Members()[i].Key); err == nil {
				members[i].Value, err = s.keep(x.Members()[i].Value, depth+1)
			}
		}
		x = value.NewSortedObject(members)
	}
	if err != nil {
		return x, err
	}
	return x, s.charge(valueSize)
}

// Sums is ARRAY_SUM for the rows of a batch. Unlike SUM's accumulator it is cheap to start afresh, and fails row by row.
type Sums struct {
	Failed []uint32 // The rows that failed, if lenient.

	lenient bool
	ints    []int64
	floats  []float64
	kinds   []value.Kind         // Float once a row has met one, else Decimal once it has met one.
	exact   map[uint32]value.Dec // Decimals, and ints that would have overflowed.
}

// Reset starts n sums at zero. If lenient, a row that fails is listed instead of ending the batch.
func (s *Sums) Reset(n int, lenient bool) {
	s.ints, s.floats, s.kinds = vector.Zeroed(s.ints, n), vector.Zeroed(s.floats, n), vector.Zeroed(s.kinds, n)
	s.lenient, s.Failed, s.exact = lenient, s.Failed[:0], nil
}

// Add adds row i of the flat vector v to the sum rows[i].
func (s *Sums) Add(rows []uint32, v *vector.Vector) error {
	if v.Kind == value.Float && v.Tags == nil {
		floats, kinds := s.floats, s.kinds
		for i, f := range v.Floats()[:len(rows)] {
			floats[rows[i]] += f
			kinds[rows[i]] = value.Float
		}
		return nil
	}
	for i, row := range rows {
		switch kind := v.KindAt(i); kind {
		case value.Undefined, value.Null:
			continue
		case value.Float:
			s.floats[row], s.kinds[row] = s.floats[row]+v.Floats()[i], kind
			continue
		case value.Int:
			if total, err := add(s.ints[row], v.Words[i]); err == nil {
				s.ints[row] = total
				continue
			}
		}
		if err := s.addExact(row, v.Value(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sums) addExact(row uint32, x value.Value) (err error) {
	if s.exact == nil {
		s.exact = map[uint32]value.Dec{}
	}
	if d, ok := x.AsDec(); ok && x.Kind().IsNumber() {
		s.exact[row], err = s.exact[row].Add(d)
	} else {
		err = needsNumbers("ARRAY_SUM", x)
	}
	if x.Kind() != value.Int && s.kinds[row] != value.Float {
		s.kinds[row] = value.Decimal
	}
	if err != nil && s.lenient {
		s.Failed, err = append(s.Failed, row), nil
	}
	return asFault(err)
}

// Result sets out to the sums.
func (s *Sums) Result(out *vector.Vector) error {
	for row := range s.exact {
		if err := s.addExact(row, value.NewInt(s.ints[row])); err != nil {
			return err
		}
		s.ints[row] = 0
	}
	out.Reset(value.Int, len(s.ints))
	floats := 0
	for row, kind := range s.kinds {
		if out.Words[row] = s.ints[row]; kind == value.Float {
			out.Floats()[row] = s.floats[row] + float64(s.ints[row])
			floats++
		}
	}
	if floats == out.N {
		out.Kind = value.Float
	} else if floats > 0 {
		out.Admit(value.Float)
		for row, kind := range s.kinds {
			out.Tags[row] = value.Int + value.Kind(bit(kind == value.Float))
		}
	}
	for row, d := range s.exact {
		x := value.NewDecimal(d)
		if i, fits := x.ExactInt(); s.kinds[row] == value.Float {
			x = value.NewFloat(s.floats[row] + d.Float())
		} else if fits && s.kinds[row] != value.Decimal {
			x = value.NewInt(i)
		}
		out.Set(int(row), x)
	}
	return nil
}
