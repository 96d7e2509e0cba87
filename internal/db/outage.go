package db

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/cluster"
)

// While etcd is down nothing can change the definitions, so an aggregator may go on answering queries from its copy. It
// cannot tell that from being cut off while others make changes, so the bucket is the witness:
//
//   - A change that finds an aggregator's term ended puts a notice for that term in the bucket, and returns a trust later.
//     If etcd fails before the change knows who has it, the notice is for every copy of an earlier version.
//   - An aggregator whose term has ended serves for one trust from each time that it finds no notice.
//
// It also stops if it hears of a node that does reach etcd, so that load balancers turn to those that can write.
const (
	noticePrefix  = "cluster/overtaken/"
	versionNotice = noticePrefix + "before-"
	inStepMethod  = "in-step"

	looksPerTrust = 4
)

func (d *DB) trust() time.Duration { return d.opts.Cluster.TTL() / 4 }

func noticeOf(term int64) string { return noticePrefix + strconv.FormatInt(term, 16) }

// Serving reports whether this node is sure to have every change to keys and definitions that has been acknowledged.
// Unless it is also in step, it can only read.
func (d *DB) Serving() bool {
	until := d.ddl.trusted.Load()
	return d.inStep() || until != nil && time.Until(*until) > 0
}

// outlastEtcd keeps an aggregator serving for as long as that is safe, until the database closes.
func (d *DB) outlastEtcd() {
	f, node := &d.ddl, d.opts.Cluster
	for {
		regrouped := node.Changed()
		var again <-chan time.Time
		if !d.inStep() {
			again = time.After(d.trust() / looksPerTrust)
			if until := time.Now().Add(d.trust()); d.nothingChanged(until) {
				f.trusted.Store(&until)
				f.moved.Raise()
			}
		}
		select {
		case <-regrouped:
		case <-again:
		case <-d.lifetime.ctx.Done():
			return
		}
	}
}

// nothingChanged reports whether this node's last term has no notice, and no node that it can reach is in step.
func (d *DB) nothingChanged(by time.Time) bool {
	term := d.ddl.term.Load()
	if term == 0 { // It was behind already.
		return false
	}
	ctx, cancel := context.WithDeadline(d.lifetime.ctx, by)
	defer cancel()
	others := make(chan []bool, 1)
	go func() {
		brief, stop := context.WithTimeout(ctx, d.trust()/looksPerTrust)
		defer stop()
		others <- askOthersIn[bool](brief, d, 0, inStepMethod, struct{}{})
	}()
	notices, err := d.opts.Bucket.List(ctx, noticePrefix)
	return !slices.Contains(<-others, true) && err == nil && !slices.ContainsFunc(notices, func(name string) bool {
		number, versioned := strings.CutPrefix(name, versionNotice)
		version, _ := strconv.ParseInt(number, 10, 64)
		return name == noticeOf(term) || versioned && version > max(d.ddl.version.Load(), d.ddl.newest.Load())
	})
}

func (d *DB) startOutlasting() {
	cluster.Answer(d.opts.Cluster, inStepMethod, func(context.Context, struct{}) (bool, error) { return d.inStep(), nil })
	if d.has(cluster.Aggregator) {
		d.lifetime.spawn(d.outlastEtcd)
	}
}

// confirm returns once no node serves without a version of the definitions.
func (d *DB) confirm(version int64) error {
	node := d.opts.Cluster
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, patienceTerms*node.TTL())
	defer cancel()
	var absent []int64
	err := node.AwaitNotes(ctx, progressTopic, func(note []byte) bool { return progressOf(note).Version >= version })
	if err == nil {
		absent, err = node.Absent(ctx)
	}
	if err != nil {
		return errors.Join(err, d.giveNotice(versionNotice+strconv.FormatInt(version, 10)))
	}
	var group errgroup.Group
	for _, term := range absent {
		group.Go(func() error {
			if err := d.giveNotice(noticeOf(term)); err != nil {
				return err
			}
			return node.Forget(ctx, term)
		})
	}
	return group.Wait()
}

// giveNotice returns once those whom a notice is for have stopped serving.
func (d *DB) giveNotice(name string) error {
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, d.opts.Cluster.TTL())
	defer cancel()
	if err := backup.Write(ctx, d.opts.Bucket, name, []byte("The definitions have changed.\n")); err != nil {
		return err
	}
	select {
	case <-time.After(d.trust()):
		return nil
	case <-d.lifetime.ctx.Done():
		return errClosed
	}
}
