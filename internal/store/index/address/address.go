// Package address is the index of a field of IP addresses and CIDR ranges, which are stored as text.
//
// Each has a key of its address's bytes and then its prefix length. In the order of those keys, all that lies in one
// range is a run.
package address

import (
	"bytes"
	"net/netip"
	"slices"
	"sort"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const kind = "ip"

// keySizes has the bytes of a key of each family.
var keySizes = [...]int{4 + 1, 16 + 1}

func familyOf(network netip.Prefix) int { return network.Addr().BitLen() / 128 }

func appendKey(dst []byte, network netip.Prefix) []byte {
	dst, _ = network.AppendBinary(dst)
	return dst
}

func init() {
	index.Register(index.Kind{Name: kind, Version: 1, Unasked: unasked, Build: build, Open: open, Define: func(d *index.Definition) error {
		if len(d.Options) > 0 {
			return fault.New(fault.Invalid, "an IP index has no options")
		}
		return nil
	}})
	for name, how := range function.Containments {
		index.RegisterSearch(name, func(call *index.Call) (index.Search, error) {
			if other := call.Args[1-call.Arg]; call.Compare == "" && other.Kind() == value.String {
				if network, ok := function.ParseNetwork(other.Text()); ok {
					return &search{call.Path, network, how.Range == call.Arg, how.Strict}, nil
				}
			}
			return nil, nil
		})
	}
}

// unasked picks the fields whose many different strings are mostly addresses. Few are quickly tried one by one.
func unasked(t *segment.Table) (wanted []index.Definition) {
	for path, o := range t.Outlines {
		addresses := 0
		for _, sample := range o.Samples() {
			if _, ok := function.ParseNetwork(value.Borrow(sample)); ok {
				addresses++
			}
		}
		if 2*addresses > len(o.Samples()) {
			wanted = append(wanted, index.Definition{Kind: kind, Path: path})
		}
	}
	return wanted
}

// layout is the parts of a file, located or open.
type layout[Part any] struct {
	Keys   [2]Part `json:"keys"`
	Rows   [2]Part `json:"rows"`
	Junk   Part    `json:"junk"`   // The rows with other strings.
	Others Part    `json:"others"` // The rows with values that are neither strings nor null.
}

func build(b *index.Build) (any, error) {
	var keys [2][]byte
	var rows [2][]uint32
	var junk, others []uint32
	b.Hold(int64(64 * b.Table.Rows()))
	err := b.EachValue(func(row uint32, v value.Value) {
		if v.Kind() != value.String {
			others = append(others, row)
		} else if network, ok := function.ParseNetwork(v.Text()); ok {
			f := familyOf(network)
			keys[f], rows[f] = appendKey(keys[f], network), append(rows[f], row)
		} else {
			junk = append(junk, row)
		}
	})
	h := &layout[segment.Extent]{Junk: b.Put(kernel.Bytes(junk)), Others: b.Put(kernel.Bytes(others))}
	for f, size := range keySizes {
		key := func(i uint32) string { return value.Borrow(keys[f][int(i)*size:][:size]) }
		order, sorted := vector.Sequence(nil, 0, len(rows[f])), make([]byte, 0, len(keys[f]))
		kernel.SortStrings(order, key, new(kernel.SortScratch))
		for _, i := range order {
			sorted = append(sorted, key(i)...)
		}
		h.Keys[f], h.Rows[f] = b.Put(sorted), b.Put(kernel.Bytes(vector.Gather(nil, rows[f], order)))
	}
	return h, err
}

func open(f *index.File) (any, error) {
	var h layout[segment.Extent]
	err := f.Header(&h)
	r := &layout[*segment.SidePart]{Junk: f.Part(h.Junk), Others: f.Part(h.Others)}
	for family := range keySizes {
		r.Keys[family], r.Rows[family] = f.Part(h.Keys[family]), f.Part(h.Rows[family])
	}
	return r, err
}

type search struct {
	path    value.Path
	network netip.Prefix
	around  bool // The field's ranges are to hold the network, and not to lie in it.
	strict  bool
}

// Find implements [index.Finder].
func (s *search) Find(p index.Part) index.Hits {
	x := p.Find(kind, s.path)
	if x == nil {
		return index.Hits{}
	}
	r, f := x.Reader.(*layout[*segment.SidePart]), familyOf(s.network)
	size := keySizes[f]
	// after returns how many keys are less than key, or with 1 no greater.
	after := func(key []byte, order int) int {
		return sort.Search(r.Keys[f].Len()/size, func(i int) bool { return bytes.Compare(r.Keys[f].Bytes(i*size, (i+1)*size), key) >= order })
	}
	// The rows that would make the function fail must reach it.
	var found index.Pieces
	failing := r.Others.Len()
	found.Add(kernel.View[uint32](r.Others.All()))
	if s.around {
		failing += r.Junk.Len()
		found.Add(kernel.View[uint32](r.Junk.All()))
		for bits := 0; bits < s.network.Bits() || bits == s.network.Bits() && !s.strict; bits++ {
			key := appendKey(nil, netip.PrefixFrom(s.network.Addr(), bits).Masked())
			found.Add(index.Range[uint32](r.Rows[f], after(key, 0), after(key, 1)))
		}
		return found.Hits(p, x, failing == 0)
	}
	first := appendKey(nil, s.network)
	last := slices.Clone(first)
	for bit := s.network.Bits(); bit < 8*size; bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	lo := after(first, 0)
	if s.strict {
		lo = after(first, 1)
	}
	found.Add(index.Range[uint32](r.Rows[f], lo, after(last, 1)))
	return found.Hits(p, x, failing == 0)
}
