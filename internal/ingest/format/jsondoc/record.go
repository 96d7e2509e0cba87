package jsondoc

import (
	"time"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Begin starts a batch of records that arrived at the given time, each in a message of its own.
func (s *Shredder) Begin(now time.Time, b *segment.Builder) {
	s.builder, s.lateWrappers = b, false
	s.id, s.eventTime = b.Root().Child(document.ID), b.Root().Child(document.EventTime)
	s.stamper.Reset(now)
}

// Record adds a row for a message, under id, else its own, else defaultID. It reports false, and adds nothing, unless
// the message is one sound document that is simply to be stored.
func (s *Shredder) Record(message []byte, id, defaultID string) bool {
	start := skipSpace(message, 0)
	if start == len(message) || len(message) > document.MaxSize {
		return false
	}
	s.data = message
	end := s.document(start)
	if id != "" {
		s.special.ID = value.NewString(id)
	} else if defaultID != "" && s.special.ID.IsNull() {
		s.special.ID = value.NewString(defaultID)
	}
	if end == failed || s.err != nil || skipSpace(message, end) < len(message) || s.endRow() != nil {
		s.builder.Rollback()
		return false
	}
	return true
}
