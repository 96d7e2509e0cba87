package db

import (
	"slices"
	"time"
)

// writeMetered is [Session.write] for a call that counts against quotas as one statement does. Like a command, it pays
// for the time that it took.
func (s *Session) writeMetered(name Name, fn func(*collection) error) error {
	return s.write(name, func(c *collection) error {
		meters := s.payer().who.Rights().Meters()
		if m := s.db.keys.WorkspaceMeter(name.Workspace); m != nil {
			meters = append(slices.Clip(meters), m)
		}
		started := time.Now()
		for i, m := range meters {
			if err := m.Enter(started); err != nil {
				for _, entered := range meters[:i] {
					entered.Undo()
				}
				return err
			}
		}
		for _, m := range meters {
			defer func() { m.Leave(started, time.Since(started)) }()
		}
		return fn(c)
	})
}
