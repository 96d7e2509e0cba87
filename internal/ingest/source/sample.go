package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// SampleSize is how many records a sample takes,
	SampleSize = 20
	// unless they weigh more than this.
	sampleBytes = 1 << 20
	// samplePatience is how long a source that has given some records, or none, is given for more.
	samplePatience = 2 * time.Second
)

// A Sampler is a source whose Run changes something upstream, or needs a collection.
type Sampler interface {
	// Sample is called in place of Run, and changes nothing. Its feed stores nothing, and has no ledger and no loads.
	Sample(ctx context.Context, feed *Feed) error
}

// A Sample is the first records of a file or source, as a transformation would get them.
type Sample struct {
	Documents []value.Value
	Notes     []string // Why records were refused, and what was decided about the format.
	bytes     int
}

func (s *Sample) full() bool {
	return len(s.Documents)+len(s.Notes) >= SampleSize || s.bytes >= sampleBytes
}

func (s *Sample) add(doc value.Value, err error) {
	if s.full() {
		return
	} else if err != nil {
		s.Notes = append(s.Notes, "A record would be refused: "+err.Error())
		return
	}
	weight, _ := patch.Weigh(doc, sampleBytes)
	s.Documents, s.bytes = append(s.Documents, doc.Clone()), s.bytes+weight
}

// SampleFile reads the first records of a file.
func SampleFile(ctx context.Context, in format.Input, opts format.Options) (s Sample, err error) {
	r, err := format.Open(ctx, in, opts)
	if err != nil {
		return s, err
	}
	defer r.Close()
	for err == nil && !s.full() {
		var chunk format.Chunk
		if chunk, err = r.Next(); err == nil {
			err = fault.Guard(func() error {
				keep := func(doc value.Value, _ int64) error { s.add(doc, nil); return nil }
				return chunk.Values(keep, func(bad format.Refusal) { s.add(value.Value{}, bad.Err) })
			})
		}
	}
	if s.Notes = append(s.Notes, r.Notes...); s.full() || errors.Is(err, io.EOF) {
		err = nil
	}
	return s, err
}

// Sample reads the source's first records, in place of Run. The runner needs no shard, sink or ledger.
func (r *Runner) Sample(ctx context.Context) (s Sample, err error) {
	run := r.Source.Run
	if own, ok := r.Source.(Sampler); ok {
		run = own.Sample
	} else if _, ok := r.Source.(Dropper); ok {
		return s, fault.New(fault.Unsupported, "this kind of source cannot be read without changing something upstream")
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	f := &Feed{runner: r, ctx: running, turn: make(chan struct{}, 1), sampled: map[string]string{}}
	f.changed.L = &f.mu
	context.AfterFunc(running, func() { f.locked(func() {}) })
	ended := make(chan error, 1)
	go func() {
		ended <- fault.Guard(func() error { return run(running, f) })
		f.locked(func() { f.ended = true })
	}()
	for !s.full() && running.Err() == nil {
		groups, _ := f.take(samplePatience)
		for _, g := range groups {
			s.take(g)
			f.locked(func() { maps.Copy(f.sampled, g.positions) })
			for _, durable := range g.durable { // A source may wait for this before it reads.
				durable()
			}
		}
		if len(groups) == 0 && (len(ended) > 0 || len(s.Documents) > 0 || r.connected()) {
			break
		}
	}
	if len(ended) == 0 && ctx.Err() == nil {
		stop()
		<-ended //nolint:errcheck // It only says that the source was stopped.
	} else if err := cmp.Or(<-ended, ctx.Err()); err != nil && len(s.Documents) == 0 {
		return s, Explain(err, r.Scrub)
	}
	for i, note := range s.Notes {
		s.Notes[i] = r.Scrub(note)
	}
	return s, nil
}

// connected reports whether the source has said that it works.
func (r *Runner) connected() (is bool) {
	r.update(func(s *Status) { is = s.State == Watching })
	return is
}

func (s *Sample) take(g *group) {
	for _, r := range g.records[:min(len(g.records), SampleSize)] {
		doc, err := r.Document()
		if err == nil && !r.Meta.IsNull() {
			doc = patch.With(doc, document.Meta, r.Meta)
		}
		if r.Op != Delete {
			s.add(doc, err)
		}
	}
	for _, bad := range g.refused {
		s.add(value.Value{}, bad.Err)
	}
}
