// Package similarity is the index behind the APPROX_ functions of two vectors.
//
// It is an inverted file: k-means parts a segment's vectors into lists, and each vector is kept as its difference from
// its list's centre, in four bits an element. A search estimates distances from those codes, and computes them exactly,
// from the segment's own column, for each row that the estimate's error leaves in the running.
//
// No fixed number of lists is read. The build searches for some of its own vectors, and measures two things of their true
// neighbours: how nearly the difference from the centre points towards the query, and how much farther the list is than
// the closest one. A list is read if by both it could beat the k-th best found so far in any segment. So a filter, dead
// rows or a larger k widen the search by themselves.
package similarity

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Kind is the name of this kind of index.
const Kind = "similarity"

const (
	maxDimension = 16384
	maxLists     = 65536
)

var metrics = map[string]function.Metric{"inner_product": function.InnerProduct, "l2": function.Euclidean, "cosine": function.Cosine}

func init() {
	index.Register(index.Kind{Name: Kind, Version: 4, Define: define, Build: build, Open: open})
	for _, name := range []string{"approx_dot_product", "approx_euclidean_dist", "approx_cosine_sim"} {
		metric := function.MeasureOf(function.LookupScalar(name)).Metric
		index.RegisterSearch(name, func(call *index.Call) (index.Search, error) { return newSearch(metric, call) })
	}
}

// factory matches those of FAISS's descriptions that name an inverted file, or none.
var factory = regexp.MustCompile(`^(?:[A-Za-z0-9_]+,)*?(?:IVF([0-9]+)[A-Za-z0-9_()]*,)[A-Za-z0-9_(),]+$|^Flat$|^$`)

// ParseFactory returns the options in a text such as 'faiss:metric=l2:IVF256,Flat'.
func ParseFactory(text string) (map[string]string, error) {
	options, parts := map[string]string{}, strings.Split(strings.ReplaceAll(text, " ", ""), ":")
	if len(parts) != 3 || !strings.EqualFold(parts[0], "faiss") || !factory.MatchString(parts[2]) {
		return nil, fault.New(fault.Invalid, "%.100q does not describe a similarity index, as 'faiss:metric=l2:IVF256,Flat' does", text)
	}
	for option := range strings.FieldsFuncSeq(parts[1], func(r rune) bool { return r == ',' }) {
		name, v, _ := strings.Cut(option, "=")
		options[strings.ToLower(name)] = v
	}
	if lists := factory.FindStringSubmatch(parts[2])[1]; lists != "" {
		options["lists"] = lists
	}
	return options, nil
}

func define(d *index.Definition) error {
	if d.Options["dimension"] == "" {
		return fault.New(fault.Invalid, "a similarity index needs a dimension")
	}
	d.Options["metric"] = strings.ToLower(cmp.Or(d.Options["metric"], "inner_product"))
	for name, text := range d.Options {
		most := map[string]int{"dimension": maxDimension, "lists": maxLists, "nprobe": maxLists}[name]
		n, err := strconv.Atoi(text)
		switch _, known := metrics[text]; {
		case name == "metric" && !known:
			return fault.New(fault.Invalid, "the metric is inner_product, l2 or cosine, not %.100q", text)
		case name == "metric":
		case most == 0:
			return fault.New(fault.Invalid, "a similarity index has the options dimension, metric, lists and nprobe, not %.100q", name)
		case err != nil || n < 1 || n > most:
			return fault.New(fault.Invalid, "%s must be a whole number from 1 to %d, not %.100q", name, most, text)
		default:
			d.Options[name] = strconv.Itoa(n)
		}
	}
	return nil
}

// settings is a checked definition.
type settings struct {
	metric                   function.Metric
	dimension, lists, nprobe int // The last two are zero unless they were given.
	width                    int // The dimension, padded to whole blocks.
}

func settingsOf(d *index.Definition) settings {
	number := func(name string) int {
		n, _ := strconv.Atoi(d.Options[name])
		return n
	}
	s := settings{metric: metrics[d.Options["metric"]], dimension: number("dimension"), lists: number("lists"), nprobe: number("nprobe")}
	s.width = (s.dimension + kernel.CodeBlock - 1) / kernel.CodeBlock * kernel.CodeBlock
	return s
}

// header locates the parts of a file.
type header struct {
	Mean    segment.Extent `json:"mean"`    // float64s.
	Centres segment.Extent `json:"centres"` // A row of int8 for each list.
	Lists   segment.Extent `json:"lists"`
	Entries segment.Extent `json:"entries"` // By list.
	Codes   segment.Extent `json:"codes"`   // A row of nibbles for each entry.
	Places  segment.Extent `json:"places"`  // The entry of each row, as uint32, or unlisted.
	Detours segment.Extent `json:"detours"`
	Odd     segment.Extent `json:"odd"` // The rows, as uint32, whose values are not null but cannot be listed.
	Limits  limits         `json:"limits"`
}

const unlisted = math.MaxUint32

// list is the vectors around one centre, which is the mean plus Scale times a row of bytes.
type list struct {
	Scale, Squares float64 // Of the centre less the mean.
	Inner, Outer   float64 // The least and greatest distance of a member from the centre.
	Spread         float64 // Most of the mean of their squared distances from it.
	First, End     uint32  // Of its entries.
}

// entry is one vector, which is about its centre plus Step times each nibble less 8.
type entry struct {
	Row, List uint32
	Step      float32
	Extra     float32 // The part of its cost, less its centre's, that no query changes.
}

// reader is one segment's index.
type reader struct {
	settings
	centres
	limits
	detours detours
	entries func(first, end uint32) []entry
	codes   func(first, end uint32) []byte
	places  func() []uint32
	odd     []uint32
}

func open(f *index.File) (any, error) {
	var h header
	if err := f.Header(&h); err != nil {
		return nil, err
	}
	entries, codes, places := f.Part(h.Entries), f.Part(h.Codes), f.Part(h.Places)
	r := &reader{settings: settingsOf(&f.Definition), limits: h.Limits, odd: kernel.View[uint32](f.Part(h.Odd).All())}
	r.centres = centres{
		mean: kernel.View[float64](f.Part(h.Mean).All()), bytes: kernel.View[int8](f.Part(h.Centres).All()), all: kernel.View[list](f.Part(h.Lists).All()),
	}
	r.detours = kernel.View[waypoint](f.Part(h.Detours).All())
	r.entries = func(first, end uint32) []entry { return index.Range[entry](entries, int(first), int(end)) }
	r.codes = func(first, end uint32) []byte { return codes.Bytes(int(first)*r.width/2, int(end)*r.width/2) }
	r.places = func() []uint32 { return kernel.View[uint32](places.All()) }
	return r, nil
}
