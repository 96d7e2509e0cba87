package shard

import (
	"slices"
	"strings"
)

// At is a shard and one entry of its log.
type At struct {
	Shard  string // Its folder in the bucket, without the slash.
	Offset uint64
	Time   int64  `json:",omitzero"` // For [Snapshot.Expiring].
	Still  string `json:",omitzero"` // The name that [OpenStill] was given, if the entry is read from there.
}

// Join returns one snapshot of a collection, given one of each of its shards in order. It takes over the caller's use
// of them. Its offset is the sum of theirs, and its parts are the segments of all, then the tails of all.
func Join(each ...*Snapshot) *Snapshot {
	if len(each) == 1 {
		return each[0]
	}
	all := &Snapshot{joined: each, facts: facts{rules: each[0].rules, fields: each[0].fields, expires: never}}
	n := 0
	for _, s := range each {
		all.Offset, all.Closed, n = all.Offset+s.Offset, all.Closed || s.Closed, n+len(s.Parts)
		if s.fields.overflow || !slices.Equal(s.fields.names, all.fields.names) {
			all.fields = all.fields.with(s.fields)
		}
	}
	all.Parts = make([]Part, 0, n)
	for _, some := range [...]func(parts) parts{parts.segments, parts.tails} {
		for i, s := range each {
			for _, p := range some(s.Parts) {
				p.Shard = i
				all.Parts = append(all.Parts, p)
			}
		}
	}
	all.refs.Store(1)
	return all
}

// Shards returns where each of the snapshot's shards stands, by [Part.Shard]. Rows that are stored nowhere have none.
func (s *Snapshot) Shards() (all []At) {
	for _, one := range s.joined {
		all = append(all, one.Shards()...)
	}
	if s.prefix != "" {
		all = append(all, At{strings.TrimSuffix(s.prefix, "/"), s.Offset, s.asOfTime, s.still})
	}
	return all
}

// Key tells a part from the others of its collection, whatever their shards.
func (p *Part) Key() uint64 { return p.ID + uint64(p.Shard)*0x9E3779B97F4A7C15 }
