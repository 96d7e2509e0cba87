package meta

import "context"

// Twin is a [Store] that fails on demand, for tests. A store holds nothing unsynced between transactions, so a crash
// is one of the two ways in which an update can fail.
type Twin struct {
	Store
	// Fail is called before each step, and an error fails the step. The steps are "meta view", "meta commit" (the
	// changes are lost) and "meta reply" (the changes are made, but the caller gets the error).
	Fail func(step string) error
}

// View implements [Store].
func (t Twin) View(ctx context.Context, fn func(Reader) error) error {
	if err := t.Fail("meta view"); err != nil {
		return err
	}
	return t.Store.View(ctx, fn)
}

// Update implements [Store].
func (t Twin) Update(ctx context.Context, fn func(Tx) error) error {
	err := t.Store.Update(ctx, func(tx Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return t.Fail("meta commit")
	})
	if err != nil {
		return err
	}
	return t.Fail("meta reply")
}
