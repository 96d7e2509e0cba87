package shard

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// A share is one shard's part of a write, in a form that travels between nodes and waits in an intent. It takes effect
// in this order: the truncation, the ended ids, the segments, the pieces.
type share struct {
	Batch
	claimant string // For [Peers.Check].
	ended    []string
	segments []looseSegment
}

// A looseSegment is one that is in the bucket and not yet in the log.
type looseSegment struct {
	id               uint64
	gone, tombstones []uint32
	indexes          []string // The names of their files.
}

func looseOf(p Part) looseSegment {
	l := looseSegment{id: p.ID, gone: slices.Collect(p.gone.Since(nil)), tombstones: slices.Collect(p.Dead.Since(p.gone))}
	for _, f := range p.file.withIndexes()[1:] {
		l.indexes = append(l.indexes, f.name)
	}
	return l
}

// An op is what a request asks of a shard's writer.
type op uint8

const (
	// These are a whole call.
	opApply  op = iota
	opFinish    // Applies a share that is owed, even if the shard is in doubt.
	opSeal
	opMerge
	opPurge
	opIndex

	// These begin a transaction. So does opPrepare.
	opWatch // As an edit does.
	opOwn   // With the shard to itself.
	opPause // The same, but for the shares of writes that are committed.

	opAdd     // Has no reply.
	opPeek    // Adds, and replies with the document that the one ended id then has.
	opPrepare // Adds, and replies with the outcome. The shard then takes no other write.
	opResolve // The same, and the reply has the share that would repeat the transaction.
	opCommit  // Brings the mark.
)

// A reply is a writer's answer.
type reply struct {
	Result
	conflict bool
	share
}

func (h *share) request(o op) []byte { return h.encode([]byte{byte(o)}) }

func decodeRequest(message []byte) (op, share, error) {
	d := &decoder{rest: message}
	o := op(d.upTo(uint64(opCommit)))
	h := d.share()
	return o, h, d.finish()
}

func (r *reply) encode() []byte {
	outcome := &receipt{Receipt: Receipt{Note: r.Note}, offset: r.Offset, applied: r.Applied, skips: r.Skips}
	dst := appendNumbers(nil, bit(r.Replayed), bit(r.repeated), bit(r.voided), bit(r.conflict))
	return r.share.encode(appendMarks(dst, marks{receipts: []*receipt{outcome}}))
}

func decodeReply(message []byte) (r reply, err error) {
	d := &decoder{rest: message}
	r.Replayed, r.repeated, r.voided, r.conflict = d.flag(), d.flag(), d.flag(), d.flag()
	for _, outcome := range d.marks().receipts {
		r.Note, r.Offset, r.Applied, r.Skips = outcome.Note, outcome.offset, outcome.applied, outcome.skips
	}
	r.share = d.share()
	return r, d.finish()
}

func (h *share) encode(dst []byte) []byte {
	dst = appendNumbers(dst, bit(h.Atomic), bit(h.truncate), bit(h.resumes), bit(h.owed), bit(h.void))
	dst = appendTexts(dst, h.claimant, h.once, h.claim.Key, h.claim.Note, h.Receipt.Key, h.Receipt.Digest, h.Receipt.Note)
	dst = appendRows(appendMarks(dst, marks{positions: h.Positions, intents: h.intents}), h.places)
	dst = appendNumbers(appendNumbers(appendList(dst, h.ended), uint64(len(h.built))), h.built...)
	dst = appendNumbers(dst, uint64(len(h.segments)))
	for _, l := range h.segments {
		dst = appendList(appendRows(appendRows(appendNumbers(dst, l.id), l.gone), l.tombstones), l.indexes)
	}
	dst = appendNumbers(dst, uint64(len(h.Pieces)))
	for _, p := range h.Pieces {
		if dst = appendNumbers(dst, bit(p.Rows != nil)); p.Rows != nil {
			dst = appendSized(dst, p.Rows.Encode)
			continue
		}
		dst = appendNumbers(dst, uint64(len(p.Changes)))
		for i := range p.Changes {
			c := &p.Changes[i]
			v := c.Doc
			if c.Op == Patch {
				v = c.Patch.Value()
			}
			dst = appendTexts(appendNumbers(dst, uint64(c.Op), bit(c.Moved), bit(!v.IsNull())), c.ID)
			if !v.IsNull() {
				dst = appendSized(dst, func(dst []byte) []byte { return value.AppendBinary(dst, v) })
			}
		}
	}
	return dst
}

// share returns a share whose pieces borrow the decoder's bytes.
func (d *decoder) share() (h share) {
	h.Atomic, h.truncate, h.resumes, h.owed, h.void = d.flag(), d.flag(), d.flag(), d.flag(), d.flag()
	h.claimant, h.once, h.claim.Key, h.claim.Note = d.text(), d.text(), d.text(), d.text()
	h.Receipt = Receipt{d.text(), d.text(), d.text()}
	m := d.marks()
	h.Positions, h.intents, h.places, h.ended = m.positions, m.intents, d.rows(), d.list()
	for range d.count() {
		h.built = append(h.built, d.number())
	}
	for n := d.count(); n > 0 && !d.failed; n-- {
		h.segments = append(h.segments, looseSegment{d.number(), d.rows(), d.rows(), d.list()})
	}
	for n := d.count(); n > 0 && !d.failed; n-- {
		var p Piece
		if d.flag() {
			var err error
			p.Rows, err = segment.Decode(d.sized())
			d.require(err == nil)
		} else {
			for n := d.count(); n > 0 && !d.failed; n-- {
				p.Changes = append(p.Changes, d.change())
			}
		}
		h.Pieces = append(h.Pieces, p)
	}
	return h
}

func (d *decoder) change() Change {
	c := Change{Op: Op(d.upTo(uint64(restore))), Moved: d.flag()}
	hasValue := d.flag()
	if c.ID = value.Borrow(d.bytes(d.count())); !hasValue {
		return c
	}
	v, err := value.DecodeBinary(value.Borrow(d.sized()))
	if c.Op != Patch {
		c.Doc = v
	} else if err == nil {
		c.Patch, err = patch.Parse(v, func(string) bool { return false }) // It has been through the real check.
	}
	d.require(err == nil)
	return c
}

func (d *decoder) flag() bool { return d.upTo(1) == 1 }

// appendSized appends the length of what encode appends, and then that.
func appendSized(dst []byte, encode func([]byte) []byte) []byte {
	start := len(dst) + 8
	dst = encode(le.AppendUint64(dst, 0))
	le.PutUint64(dst[start-8:], uint64(len(dst)-start))
	return dst
}

func (d *decoder) sized() []byte { return d.bytes(int(min(d.word(), math.MaxInt32))) }

func appendRows(dst []byte, rows []uint32) []byte {
	dst = appendNumbers(dst, uint64(len(rows)))
	for _, row := range rows {
		dst = appendNumbers(dst, uint64(row))
	}
	return dst
}

func (d *decoder) rows() (rows []uint32) {
	for range d.count() {
		rows = append(rows, uint32(d.upTo(math.MaxUint32)))
	}
	return rows
}

func appendList(dst []byte, texts []string) []byte {
	return appendTexts(appendNumbers(dst, uint64(len(texts))), texts...)
}

func (d *decoder) list() (texts []string) {
	for range d.count() {
		texts = append(texts, d.text())
	}
	return texts
}
