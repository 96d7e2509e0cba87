package db

import "context"

// begin runs before every statement, with r.session, r.query and r.started set. It may refuse the statement or change
// r.query.Timeout, and returns the context to run it under.
func (r *run) begin(ctx context.Context) (context.Context, error) { return ctx, nil }

// end runs after every statement, refused or not, with r.stats complete. It returns the error that the caller gets.
func (r *run) end(err error) error { return err }
