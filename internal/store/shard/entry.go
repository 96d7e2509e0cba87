package shard

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/store/segment"
)

const entryVersion = 2

// maxPartRows bounds the row numbers that decoding accepts. An open tail never passes a segment's limit either.
const maxPartRows = segment.MaxRows

// An entry is one atomic change. Its parts take effect in the order given here, and any may be empty.
type entry struct {
	claim   bool // A new writer begins. Such an entry has nothing else, and no bytes in the log.
	time    int64
	clear   bool   // Every row so far is dead.
	tail    uint64 // The tail that takes the rows: the open one, or a new one.
	rows    []*segment.Table
	drop    []uint64 // Parts that are gone.
	add     parts    // New segments. The log has their IDs and sizes.
	kills   []kill   // Rows now dead, those just added included.
	burials []kill   // Rows just added that are tombstones.
	fields  fieldSet // New top-level names.
	marks
}

func (e *entry) empty() bool {
	return !e.clear && len(e.rows)+len(e.drop)+len(e.add)+len(e.kills)+len(e.positions)+len(e.receipts)+len(e.intents) == 0
}

// A kill is some rows of one part: at least one, ascending.
type kill struct {
	part uint64
	rows []uint32
}

// kill notes that rows of a part are dead. It keeps and reorders them.
func (e *entry) kill(part uint64, rows []uint32) {
	if len(rows) > 0 {
		slices.Sort(rows)
		e.kills = append(e.kills, kill{part, rows})
	}
}

// bury notes that rows of a part, which ascend, are tombstones.
func (e *entry) bury(part uint64, rows []uint32) {
	if len(rows) > 0 {
		e.burials = append(e.burials, kill{part, rows})
	}
}

func (e *entry) encode(dst []byte) []byte {
	dst = appendNumbers(dst, entryVersion, uint64(e.time), bit(e.clear), e.tail, uint64(len(e.rows)))
	for _, t := range e.rows {
		start := len(dst) + 8
		dst = t.Encode(le.AppendUint64(dst, 0))
		le.PutUint64(dst[start-8:], uint64(len(dst)-start))
	}
	dst = appendNumbers(dst, uint64(len(e.drop)))
	dst = appendNumbers(dst, e.drop...)
	dst = appendNumbers(dst, uint64(len(e.add)))
	for _, p := range e.add {
		dst = appendNumbers(dst, p.ID, uint64(p.size.rows), uint64(p.size.bytes))
	}
	return appendMarks(appendFields(appendKills(appendKills(dst, e.kills), e.burials), e.fields), e.marks)
}

func appendKills(dst []byte, kills []kill) []byte {
	dst = appendNumbers(dst, uint64(len(kills)))
	for _, k := range kills {
		dst = appendNumbers(dst, k.part, uint64(len(k.rows)))
		var last uint32
		for _, row := range k.rows {
			dst, last = appendNumbers(dst, uint64(row-last)), row
		}
	}
	return dst
}

// decodeLogged is decodeEntry for whatever a log may hold.
func decodeLogged(data []byte) (*entry, error) {
	if len(data) == 0 {
		return &entry{claim: true}, nil
	}
	return decodeEntry(data)
}

// decodeEntry returns an entry whose rows borrow data.
func decodeEntry(data []byte) (*entry, error) {
	d := &decoder{rest: data}
	if err := checkVersion(d.number(), entryVersion); err != nil {
		return nil, err
	}
	e := &entry{time: d.time(), clear: d.upTo(1) == 1, tail: d.number()}
	for range d.count() {
		encoded := d.bytes(int(min(d.word(), math.MaxInt32)))
		if d.failed {
			break
		}
		t, err := segment.Decode(encoded)
		if err != nil {
			return nil, err
		}
		e.rows = append(e.rows, t)
	}
	for range d.count() {
		e.drop = append(e.drop, d.number())
	}
	for range d.count() {
		e.add = append(e.add, Part{ID: d.number(), size: d.amount()})
	}
	e.kills, e.burials, e.fields, e.marks = d.kills(), d.kills(), d.fields(), d.marks()
	return e, d.finish()
}

func (d *decoder) kills() (kills []kill) {
	for range d.count() {
		k := kill{part: d.number(), rows: make([]uint32, d.count())}
		d.require(len(k.rows) > 0)
		var row uint64
		for i := range k.rows {
			row += d.upTo(maxPartRows - row)
			k.rows[i] = uint32(row)
		}
		kills = append(kills, k)
	}
	return kills
}

func (d *decoder) amount() amount {
	return amount{int(d.upTo(maxPartRows)), int64(d.upTo(math.MaxInt64))}
}
