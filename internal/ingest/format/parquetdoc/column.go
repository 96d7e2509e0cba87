package parquetdoc

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/basalt-db/basalt/internal/ingest/format/bsondoc"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// run is part of a column: an entry for each value, null or empty list, and the values in their physical form.
type run struct {
	defs, reps []int16 // Levels of each entry. Only a column within a list has reps.
	words      []int64
	text       []byte
	offsets    []uint32 // Where each value in text starts, and where the last ends.
}

// size is about what the run takes in a builder.
func (r *run) size() int { return 2*len(r.defs) + 8*len(r.words) + 4*len(r.offsets) + len(r.text) }

func (r *run) bytes(i int) []byte { return r.text[r.offsets[i]:r.offsets[i+1]] }

// column reads one leaf of the schema.
type column struct {
	maxDef, maxRep int16
	convert        func(r *run, i int) value.Value
	plain          value.Kind // If convert leaves words, or valid text, as they are: the kind that it gives them.

	reader  file.ColumnChunkReader
	read    func(entries int) (int, error)
	pending run
	begun   int // Rows that have an entry in pending.
	ended   bool
}

type pageReader[T any] interface {
	ReadBatchInPage(n int64, values []T, defs, reps []int16) (int64, int, error)
}

// maxRead is the most entries that are read at a time.
const maxRead = 4096

// reading returns the function that adds entries to a column, and values by way of add.
func reading[T any](c *column, reader pageReader[T], add func([]T)) func(int) (int, error) {
	var values []T
	return func(n int) (int, error) {
		r, had := &c.pending, len(c.pending.defs)
		values, r.defs = slices.Grow(values[:0], n)[:n], append(r.defs, make([]int16, n)...)
		var reps []int16
		if c.maxRep > 0 {
			r.reps = append(r.reps, make([]int16, n)...)
			reps = r.reps[had:]
		}
		entries, count, err := reader.ReadBatchInPage(int64(n), values, r.defs[had:], reps)
		r.defs = r.defs[:had+int(entries)]
		if c.maxRep > 0 {
			r.reps = r.reps[:len(r.defs)]
		}
		// The library reads a value for each entry at the top level, so as many values as entries leave nothing to check.
		if err == nil && count != int(entries) && (count != countOf(r.defs[had:], c.maxDef) || slices.Max(r.defs[had:]) > c.maxDef) {
			err = errDamaged
		}
		add(values[:count])
		return int(entries), err
	}
}

func countOf(levels []int16, level int16) (n int) {
	for _, l := range levels {
		if l == level {
			n++
		}
	}
	return n
}

// The Julian day of 1970-01-01.
const julianEpoch = 2440588

// start begins the column's part of a row group.
func (c *column) start(reader file.ColumnChunkReader) {
	c.reader, c.ended = reader, false
	r := &c.pending
	switch reader := reader.(type) {
	case *file.BooleanColumnChunkReader:
		c.read = reading(c, reader, asWords(r, func(b bool) int64 { return value.NewBool(b).Word() }))
	case *file.Int32ColumnChunkReader:
		c.read = reading(c, reader, func(values []int32) {
			words := r.moreWords(len(values))
			for i, n := range values {
				words[i] = int64(n)
			}
		})
	case *file.Int64ColumnChunkReader:
		c.read = reading(c, reader, func(values []int64) { r.words = append(r.words, values...) })
	case *file.Int96ColumnChunkReader:
		c.read = reading(c, reader, asWords(r, func(t parquet.Int96) int64 {
			nanos, day := int64(binary.LittleEndian.Uint64(t[:])), int32(binary.LittleEndian.Uint32(t[8:]))
			return (int64(day)-julianEpoch)*value.MicrosPerDay + nanos/1000
		}))
	case *file.Float32ColumnChunkReader:
		c.read = reading(c, reader, asWords(r, func(f float32) int64 { return value.NewFloat(float64(f)).Word() }))
	case *file.Float64ColumnChunkReader:
		c.read = reading(c, reader, func(values []float64) {
			words := r.moreWords(len(values))
			for i, f := range values {
				words[i] = value.NewFloat(f).Word()
			}
		})
	case *file.ByteArrayColumnChunkReader:
		c.read = reading(c, reader, func(values []parquet.ByteArray) { addTexts(r, values) })
	case *file.FixedLenByteArrayColumnChunkReader:
		c.read = reading(c, reader, func(values []parquet.FixedLenByteArray) { addTexts(r, values) })
	}
}

// moreWords adds n words, for the caller to set.
func (r *run) moreWords(n int) []int64 {
	r.words = slices.Grow(r.words, n)[:len(r.words)+n]
	return r.words[len(r.words)-n:]
}

func asWords[T any](r *run, word func(T) int64) func([]T) {
	return func(values []T) {
		words := r.moreWords(len(values))
		for i, v := range values {
			words[i] = word(v)
		}
	}
}

func addTexts[T ~[]byte](r *run, values []T) {
	text, offsets := r.text, r.offsets
	if len(offsets) == 0 {
		offsets = append(offsets, 0)
	}
	for _, b := range values {
		if len(text)+len(b) > maxPending {
			panic(errTooLarge)
		} else if len(b) > 0 {
			text = append(text, b...)
		}
		offsets = append(offsets, uint32(len(text)))
	}
	r.text, r.offsets = text, offsets
}

// whole returns how many rows are pending in full. A row with lists is known to have ended only when the next begins.
func (c *column) whole() int {
	if c.maxRep > 0 && !c.ended {
		return max(c.begun-1, 0)
	}
	return c.begun
}

// fill reads until so many rows are pending, or the row group ends.
func (c *column) fill(rows int) error {
	for !c.ended && c.whole() < rows {
		if c.ended = !c.reader.HasNext(); c.ended {
			return c.reader.Err()
		}
		want := rows - c.whole()
		if c.maxRep > 0 {
			want = max(want, 256)
		}
		n, err := c.read(min(want, maxRead))
		switch r := &c.pending; {
		case err != nil:
			return err
		case n == 0:
			return errDamaged
		case r.size() > maxPending:
			return errTooLarge
		case c.maxRep > 0:
			n = countOf(r.reps[len(r.reps)-n:], 0)
		}
		c.begun += n
	}
	return nil
}

// take removes the first rows that are pending. The column goes on in the memory of a run that is no longer needed.
func (c *column) take(rows int, spare run) run {
	r, entries, next := c.pending, rows, &c.pending
	if c.begun -= rows; c.maxRep > 0 {
		for entries = 0; entries < len(r.reps) && (rows > 0 || r.reps[entries] > 0); entries++ {
			if r.reps[entries] == 0 {
				rows--
			}
		}
		next.reps, r.reps = rest(spare.reps, r.reps, entries), r.reps[:entries]
	}
	values := len(r.words) + max(len(r.offsets)-1, 0) - countOf(r.defs[entries:], c.maxDef)
	next.defs, r.defs = rest(spare.defs, r.defs, entries), r.defs[:entries]
	if len(r.offsets) == 0 {
		next.words, r.words = rest(spare.words, r.words, values), r.words[:values]
		return r
	}
	used := r.offsets[values]
	next.text, r.text = rest(spare.text, r.text, int(used)), r.text[:used]
	next.offsets, r.offsets = rest(spare.offsets, r.offsets, values), r.offsets[:values+1]
	for i := range next.offsets {
		next.offsets[i] -= used
	}
	return r
}

// rest copies what follows the first n into spare, with room for as many again.
func rest[T any](spare, s []T, n int) []T {
	if cap(spare) < len(s) {
		spare = make([]T, 0, len(s)+len(s)/8)
	}
	return append(spare[:0], s[n:]...)
}

// store adds a run that has an entry for each row to a node.
func (c *column) store(n *segment.Node, r *run) {
	if !c.plain.IsWord() && c.plain != value.Bytes && (c.plain != value.String || !r.allUTF8()) {
		i := 0
		for row, def := range r.defs { // A value of JSON may be null too, and a node takes each kind in the order of rows.
			if def != c.maxDef {
				n.AddNull(uint32(row))
				continue
			}
			n.AddValue(uint32(row), c.convert(r, i))
			i++
		}
		return
	}
	filled := segment.Slots{N: len(r.words) + max(len(r.offsets)-1, 0)}
	if filled.N < len(r.defs) {
		rows, values, nulls := make([]uint32, len(r.defs)), 0, filled.N
		for row, def := range r.defs {
			if def == c.maxDef {
				rows[values], values = uint32(row), values+1
			} else {
				rows[nulls], nulls = uint32(row), nulls+1
			}
		}
		filled.At = rows[:filled.N]
		defer n.AddNulls(segment.Slots{N: len(rows) - filled.N, At: rows[filled.N:]})
	}
	switch {
	case filled.N == 0:
	case c.plain.IsWord():
		n.AddWords(filled, c.plain, r.words)
	default:
		n.AddTexts(filled, c.plain, r.text, r.offsets)
	}
}

// allUTF8 reports whether each text is valid, which it is if they are together and none starts within a character.
func (r *run) allUTF8() bool {
	for _, offset := range r.offsets {
		if int(offset) < len(r.text) && !utf8.RuneStart(r.text[offset]) {
			return false
		}
	}
	return utf8.Valid(r.text)
}

var unitsPerSecond = map[schema.TimeUnitType]int64{schema.TimeUnitMillis: 1e3, schema.TimeUnitMicros: 1e6, schema.TimeUnitNanos: 1e9}

// converter returns the function that gives a column's values their logical type, and sets plain as in a [column].
func converter(c *schema.Column, plain *value.Kind) func(*run, int) value.Value {
	word := func(kind value.Kind) func(*run, int) value.Value {
		*plain = kind
		return func(r *run, i int) value.Value { return value.NewWord(kind, r.words[i]) }
	}
	micros := func(kind value.Kind, unit schema.TimeUnitType) func(*run, int) value.Value {
		perSecond := unitsPerSecond[unit]
		if perSecond == value.MicrosPerSecond && kind != value.Time {
			return word(kind)
		}
		return func(r *run, i int) value.Value { return record.Micros(kind, r.words[i], perSecond) }
	}
	bytes := func(convert func([]byte) value.Value) func(*run, int) value.Value {
		return func(r *run, i int) value.Value { return convert(r.bytes(i)) }
	}
	document := func(parse func([]byte) (value.Value, error)) func(*run, int) value.Value {
		return bytes(func(b []byte) value.Value {
			if v, err := parse(b); err == nil && v.Kind() != value.Undefined {
				return v
			}
			return record.Text(value.Borrow(b))
		})
	}
	physical := c.PhysicalType()
	switch t := c.LogicalType().(type) {
	case schema.StringLogicalType, schema.EnumLogicalType:
		*plain = value.String
		return func(r *run, i int) value.Value { return record.Text(value.Borrow(r.bytes(i))) }
	case schema.JSONLogicalType:
		return document(value.ParseJSON)
	case schema.BSONLogicalType:
		return document(bsondoc.Decode)
	case schema.UUIDLogicalType:
		return bytes(record.UUID)
	case schema.IntervalLogicalType:
		return bytes(record.Duration)
	case schema.Float16LogicalType:
		return bytes(func(b []byte) value.Value { return value.NewFloat(half(binary.LittleEndian.Uint16(b))) })
	case schema.DateLogicalType:
		return word(value.Date)
	case schema.TimeLogicalType:
		return micros(value.Time, t.TimeUnit())
	case schema.TimestampLogicalType:
		if t.IsAdjustedToUTC() {
			return micros(value.Timestamp, t.TimeUnit())
		}
		return micros(value.Datetime, t.TimeUnit())
	case schema.DecimalLogicalType:
		if physical == parquet.Types.Int32 || physical == parquet.Types.Int64 {
			return func(r *run, i int) value.Value {
				if scale := int(t.Scale()); scale < 0 || scale > value.DecimalDigits {
					return record.Scaled(strconv.FormatInt(r.words[i], 10), scale)
				}
				return value.NewDecimal(value.DecFromScaled(r.words[i], int(t.Scale())))
			}
		}
		return bytes(func(b []byte) value.Value { return record.Decimal(b, int(t.Scale())) })
	case schema.IntLogicalType:
		if !t.IsSigned() && physical == parquet.Types.Int32 {
			return func(r *run, i int) value.Value { return value.NewInt(int64(uint32(r.words[i]))) }
		} else if !t.IsSigned() {
			return func(r *run, i int) value.Value {
				if r.words[i] >= 0 {
					return value.NewInt(r.words[i])
				}
				return record.Scaled(strconv.FormatUint(uint64(r.words[i]), 10), 0)
			}
		}
	}
	switch physical {
	case parquet.Types.Boolean:
		return word(value.Bool)
	case parquet.Types.Int32, parquet.Types.Int64:
		return word(value.Int)
	case parquet.Types.Int96:
		return word(value.Timestamp)
	case parquet.Types.Float, parquet.Types.Double:
		return word(value.Float)
	}
	*plain = value.Bytes
	return bytes(func(b []byte) value.Value { return value.NewText(value.Bytes, value.Borrow(b)) })
}

// half widens a 16-bit float. The library does not scale the subnormal ones.
func half(bits uint16) float64 {
	if bits&0x7c00 == 0 {
		return math.Copysign(math.Ldexp(float64(bits&0x3ff), -24), float64(int16(bits)))
	}
	return float64(float16.FromBits(bits).Float32())
}
