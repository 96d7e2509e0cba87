package kafka

import (
	"slices"
	"time"
)

// Debezium sends a change of key as a delete and a create, usually to two partitions. The create may lack the row's large
// values, so the stored row has to move, and that is right only once each partition has reached its half. So a half holds
// back its partition until the other is at the front too, and then both are written as one change.

const (
	// A half whose other is gone, to compaction or to a late start, goes alone once it is this old.
	halfPatience = 5 * time.Second
	// mostBacklog is how many bytes a partition may hold back before it is no longer fetched.
	mostBacklog = 1 << 20
)

// settle writes what it can of the backlogs, and commits. After a first survey it gives up on halves that wait in vain.
func (c *consumer) settle() error {
	for stuck := false; !stuck; {
		stuck = true
		for _, p := range c.partitions {
			for len(p.backlog) > 0 {
				var err error
				if p.backlog[0].half == nil {
					p.backlog, err = c.writeUntilHalf(p, p.backlog)
				} else if other, n := c.otherHalf(p); other != nil {
					err = c.join(p, other, n)
				} else {
					break
				}
				if stuck = false; err != nil {
					return err
				}
			}
		}
		if stuck {
			stuck = !c.abandon()
		}
	}
	for _, p := range c.partitions {
		c.regulate(p)
	}
	return c.commit()
}

// otherHalf finds the create for the delete at the front of p. It is message n of the other partition's backlog.
func (c *consumer) otherHalf(p *partition) (other *partition, n int) {
	deleted := &p.backlog[0]
	if deleted.half.Creates {
		return nil, 0
	}
	for _, other := range c.partitions {
		if n = 0; other == p { // The old key's tombstone lies between them.
			n = 1 + slices.IndexFunc(p.backlog[1:], func(m message) bool {
				return m.action != skip && (m.Value != nil || string(m.Key) != string(deleted.Key))
			})
		}
		if n < len(other.backlog) {
			if h := other.backlog[n].half; h != nil && h.Creates && h.Keys == deleted.half.Keys {
				return other, n
			}
		}
	}
	return nil, 0
}

// join writes the delete at the front of p, and message n of other, as one change in one transaction.
func (c *consumer) join(p, other *partition, n int) error {
	created := other.backlog[n]
	created.change.Old = p.backlog[0].change.Doc
	for range max(n, 1) {
		p.backlog[0].action = skip
		if err := c.write(p, &p.backlog[0]); err != nil {
			return err
		}
		p.backlog = p.backlog[1:]
	}
	other.backlog = other.backlog[1:]
	return c.write(other, &created)
}

// abandon lets the oldest half go alone, if no partition can still bring its other.
func (c *consumer) abandon() bool {
	var oldest *message
	for _, p := range c.partitions {
		if len(p.backlog) > 0 && (oldest == nil || p.backlog[0].Timestamp.Before(oldest.Timestamp)) {
			oldest = &p.backlog[0]
		}
	}
	if oldest == nil {
		return false
	}
	// A survey shows both halves if it was made long enough after one was sent, or fetched.
	due := oldest.Timestamp.Add(halfPatience)
	if c.surveyed.Before(due) && c.surveyed.Before(oldest.half.fetched.Add(halfPatience)) || slices.ContainsFunc(c.partitions, func(p *partition) bool {
		return p.fetched < p.end && p.latest.Before(due) && (len(p.backlog) == 0 || p.number == oldest.Partition && !p.paused)
	}) {
		return false
	}
	oldest.half = nil
	return true
}

// regulate fetches a partition only while its backlog is small.
func (c *consumer) regulate(p *partition) {
	size := 0
	for i := 2; i < len(p.backlog)-1 && size < mostBacklog; i++ { // Both halves and a tombstone always fit.
		size += len(p.backlog[i].Value) + 256
	}
	if len(p.backlog) == 0 {
		p.backlog = nil
	}
	if full := size >= mostBacklog; full != p.paused {
		which := map[string][]int32{c.Topic: {p.number}}
		if p.paused = full; full {
			c.client.PauseFetchPartitions(which)
		} else {
			c.client.ResumeFetchPartitions(which)
		}
	}
}
