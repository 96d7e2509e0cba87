package index

import (
	"context"
	"errors"
	"io"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// envelope is the header of a side file. A crash can give a segment's number to another, so it names the segment by its
// bytes.
type envelope struct {
	Segment [32]byte       `json:"segment"`
	Header  jsontext.Value `json:"header"`
}

// Build is the making of one file.
type Build struct {
	*segment.SideWriter
	Definition
	Table *segment.Table

	ctx   context.Context
	job   cpu.Job
	lease memory.Lease
}

// Pace is called after each millisecond or so of work, from any goroutine. It lets queries run, and fails once the build
// is no longer wanted.
func (b *Build) Pace() error { return b.job.Pace(b.ctx) }

// Hold says how many bytes of heap the build holds now, so that others wait or spill.
func (b *Build) Hold(bytes int64) { b.lease.Force(bytes) }

// ErrDeclined is what [Write] returns for a segment that is better off without the index.
var ErrDeclined = errors.New("the segment needs no such index")

// A Failure is an error of a kind's own, which trying again would only repeat.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// Write builds the file of one index of a sealed table.
func Write(ctx context.Context, out io.Writer, d Definition, t *segment.Table, budget *memory.Budget) error {
	b := &Build{SideWriter: segment.NewSideWriter(out), Definition: d, Table: t, ctx: ctx, lease: budget.Lease()}
	e := envelope{Segment: t.Fingerprint()}
	b.job.Start()
	err := fault.Guard(func() error {
		header, err := kinds[d.Kind].Build(b)
		if err == nil && header == nil {
			return ErrDeclined
		} else if err == nil {
			e.Header, err = json.Marshal(header)
		}
		return err
	})
	b.job.End()
	b.lease.Release()
	switch kind := fault.KindOf(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && (kind == fault.Throttled || kind == fault.Unavailable):
		return err
	case err != nil:
		return Failure{err}
	}
	header, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return b.Finish(header)
}

// File is a file being opened.
type File struct {
	segment.Side
	Definition
	Table *segment.Table

	header jsontext.Value
}

// Header decodes what [Kind.Build] returned.
func (f *File) Header(into any) error { return json.Unmarshal(f.header, into) }

// Open returns the index in a file that was built for this definition and table.
func Open(name string, source segment.File, d Definition, t *segment.Table) (*Index, error) {
	side, header, err := segment.OpenSide(name, source)
	var e envelope
	if err == nil {
		err = json.Unmarshal(header, &e)
	}
	if err != nil {
		return nil, err
	}
	if e.Segment != t.Fingerprint() {
		return nil, fault.New(fault.Corrupt, "%s is the index of another segment", name)
	}
	x := &Index{Definition: d, Size: side.Size()}
	return x, fault.Guard(func() (err error) {
		x.Reader, err = kinds[d.Kind].Open(&File{side, d, t, e.Header})
		return err
	})
}

// Verify checks every page of a file.
func Verify(name string, source segment.File) error {
	side, _, err := segment.OpenSide(name, source)
	if err != nil {
		return err
	}
	return side.Verify()
}

// Range returns the values from lo up to hi of a part that is an array of them.
func Range[T any](p *segment.SidePart, lo, hi int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	return kernel.View[T](p.Bytes(lo*size, hi*size))
}
