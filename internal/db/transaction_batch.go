package db

import "context"

// Batch is called before a statement of a pipeline or of a simple query, with whether more may follow it. Outside BEGIN
// they make one transaction, which [Conn.EndBatch] commits and [Conn.Fail] undoes. A write that is alone in it is not
// held, so it has no limit of size and cannot lose to another writer.
func (c *Conn) Batch(more bool) {
	if more && !c.tx.open {
		c.begin()
		c.tx.implicit = true
	}
	c.tx.direct = c.tx.implicit && !more && c.tx.changes == nil
}

// EndBatch commits the batch, if there is one. After an error the caller must call [Conn.Fail].
func (c *Conn) EndBatch(ctx context.Context) error {
	if !c.tx.implicit {
		return nil
	}
	err := c.commit(ctx)
	if err == nil {
		c.end(c.tx.lasting)
	}
	return err
}

// Writes reports whether a statement changes documents or definitions.
func (st *Statement) Writes() bool { return st.kind == changing || st.kind == defining }

// commitEarly commits what a batch holds, and lets its running statement commit by itself.
func (c *Conn) commitEarly(ctx context.Context) error {
	err := c.commit(ctx)
	c.tx.direct, c.tx.defined = true, c.tx.defined || err == nil
	return err
}

// unhindered runs a statement. Where a transaction would refuse it for the writes that it holds, a batch commits them
// and runs it again: nobody asked for a transaction, and an INSERT and a SELECT sent together have to work. Such a
// refusal always comes before the result starts.
func (c *Conn) unhindered(ctx context.Context, statement func() error) error {
	if !c.tx.implicit {
		return statement()
	}
	before := len(c.tx.changes)
	c.tx.hindered = false
	if err := statement(); err == nil || !c.tx.hindered || !c.tx.implicit || ctx.Err() != nil {
		return err
	}
	c.tx.hindered = false
	c.tx.keep(before)
	if err := c.commitEarly(ctx); err != nil {
		return err
	}
	return statement()
}
