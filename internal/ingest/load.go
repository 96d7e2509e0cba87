package ingest

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// MaxErrors is how many refused records a [Report] describes.
const MaxErrors = 100

// Report is the outcome of a load.
type Report struct {
	Loaded, Ignored, Refused int64
	Errors                   []RecordError // The first [MaxErrors] of those refused.
	Offset                   uint64        // The shard's offset after the load.
	Notes                    []string      // What was decided about the input and may surprise.
}

// RecordError says why a record was refused.
type RecordError struct {
	Line    int64 // Where the record starts, or its number in a format without lines. From 1.
	Message string
}

// LoadOptions say how to read a load, and make it happen exactly once. With a key or a source, the load's progress is stored with its rows, and sending
// the same input again passes over what was stored and loads the rest.
type LoadOptions struct {
	Key    string // An idempotency key, which is kept as long as others are.
	Source string // The name of a position, which is kept until it is forgotten.
	Format format.Options
	// Reject, if set, keeps every refused record, before the load's progress passes it. The options read one again.
	Reject func(bad []format.Refusal, replay format.Options) error

	transformed bool
}

func (opts LoadOptions) tracked() bool { return opts.Key != "" || opts.Source != "" }

// progress is how far a load has got.
type progress struct {
	Report
	format.Position
	Done bool
}

// loadDigest marks a load's receipt, whose note has the hash of its input.
const loadDigest = "load"

func (opts LoadOptions) mark(p *progress) shard.Mark {
	if !opts.tracked() {
		return shard.Mark{}
	}
	// Notes and messages quote the input, which a transformation may be there to keep out of the log.
	stored := *p
	if stored.Notes = nil; opts.Key == "" && opts.Reject != nil {
		stored.Errors = nil
	} else if opts.transformed {
		stored.Errors = slices.Clone(p.Errors)
		for i := range stored.Errors {
			stored.Errors[i].Message = "an earlier attempt refused this record"
		}
	}
	text, _ := json.Marshal(&stored, jsontext.AllowInvalidUTF8(true)) // Numbers and strings cannot fail.
	if opts.Key != "" {
		return shard.Mark{Receipt: shard.Receipt{Key: opts.Key, Digest: loadDigest, Note: string(text)}}
	}
	return shard.Mark{Positions: map[string]string{opts.Source: string(text)}}
}

func (opts LoadOptions) String() string {
	if opts.Key != "" {
		return "idempotency key " + strconv.Quote(opts.Key)
	}
	return "source " + strconv.Quote(opts.Source)
}

func (opts LoadOptions) differs() error {
	return fault.New(fault.Invalid, "the %s was used for a different request", opts)
}

// stored returns the progress of an earlier load with the same options.
func (opts LoadOptions) stored(s *shard.Collection) (p progress, err error) {
	text := s.Position(opts.Source)
	if opts.Key != "" {
		receipt, known := s.Receipt(opts.Key)
		if text = receipt.Note; known && receipt.Digest != loadDigest {
			return p, opts.differs()
		}
	}
	if text != "" && json.Unmarshal([]byte(text), &p) != nil {
		return p, opts.differs()
	}
	return p, nil
}

// Load is [Target.LoadFile] for a stream with no name.
func (t Target) Load(ctx context.Context, r io.Reader, opts LoadOptions) (Report, error) {
	return t.LoadFile(ctx, format.Input{Reader: r}, opts)
}

// LoadFile streams the documents of a file into a shard, in bounded memory, and returns when they are durable and
// visible.
//
// Input that is cut short is a [fault.Invalid] error, except that a last line which stops early is refused like any
// other bad line. After an error the shard may hold the documents up to some point in the input, and none after it.
func (t Target) LoadFile(ctx context.Context, in format.Input, opts LoadOptions) (Report, error) {
	opts.transformed = len(t.Transforms) > 0
	var at progress
	tracked := opts.tracked()
	if tracked {
		if err := checkKey(cmp.Or(opts.Key, opts.Source)); err != nil {
			return Report{}, err
		}
		claimed, release, err := t.Shard.Claim(ctx, opts.String(), opts.Key)
		if err != nil {
			return Report{}, err
		}
		defer release()
		t.Shard = claimed
		if at, err = opts.stored(t.Shard); err != nil {
			return Report{}, err
		}
	}
	chunks, err := format.Open(ctx, in, opts.Format)
	if err != nil {
		return Report{}, err
	}
	defer chunks.Close()
	at.Notes = chunks.Notes
	if same, err := chunks.Skip(at.Position, at.Done); err != nil {
		return Report{}, err
	} else if !same {
		return Report{}, opts.differs()
	} else if at.Done {
		return at.Report, nil
	}

	load := t.Shard.NewLoad(ctx)
	defer load.Abort()
	load.Check = t.check()
	accept := func(b *batch) error {
		failure := opts.reject(b.refusals, chunks.Replay)
		if failure != nil {
			return failure
		}
		err := load.Add(b.piece, func(skips []shard.Skip) shard.Mark {
			var late []format.Refusal
			for _, skip := range skips {
				if skip.Err != nil {
					late = append(late, b.refusalOf(skip))
				}
			}
			failure = opts.reject(late, format.Options{Format: "json"})
			at.add(b, len(skips), late)
			return opts.mark(&at)
		})
		return cmp.Or(err, failure)
	}
	p := pipeline{target: t, next: chunks.Next, chunkSize: record.MostReused, maxRefusals: MaxErrors, hash: tracked, pack: load.Packs(), accept: accept}
	if opts.Reject != nil {
		p.maxRefusals = math.MaxInt
	}
	if err := p.run(ctx); err != nil {
		return Report{}, err
	}
	if at.Offset, err = load.Flush(); err == nil && tracked {
		at.Done = true
		err = load.Add(shard.Piece{}, func([]shard.Skip) shard.Mark { return opts.mark(&at) })
	}
	if err == nil {
		_, err = load.Finish()
	}
	if err != nil {
		return Report{}, err
	}
	return at.Report, nil
}

func (opts LoadOptions) reject(bad []format.Refusal, replay format.Options) error {
	if len(bad) == 0 || opts.Reject == nil {
		return nil
	}
	return opts.Reject(bad, replay)
}

// add counts a chunk, of whose changes some were skipped, and of those some refused.
func (p *progress) add(b *batch, skipped int, late []format.Refusal) {
	p.Position = p.After(b.hash)
	p.Loaded, p.Refused = p.Loaded+int64(b.piece.Len()-skipped), p.Refused+int64(b.refused+len(late))
	p.Ignored += int64(skipped - len(late) + b.dropped)
	var errs []RecordError
	for _, r := range slices.Concat(b.refusals, late) {
		errs = append(errs, RecordError{r.Line, r.Err.Error()})
	}
	slices.SortStableFunc(errs, func(a, b RecordError) int { return cmp.Compare(a.Line, b.Line) })
	p.Errors = append(p.Errors, errs[:min(len(errs), MaxErrors-len(p.Errors))]...)
}
