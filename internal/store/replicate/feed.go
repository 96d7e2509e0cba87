package replicate

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
)

// A follower keeps one call open to the writer. Its first message is a [subscription], and each later one, which is empty,
// asks for the head. The writer's messages start with one of these bytes.
const (
	feedMethod = "shard.feed"

	updateMessage = 'u' // Then an update of a shard's feed.
	headMessage   = 'h' // Then an offset in 8 bytes, which is zero if the writer cannot vouch for one.
)

// updateTime bounds applying one update, which may take reading the log and opening segments.
const updateTime = 2 * time.Minute

type subscription struct {
	Shard string
	Roles cluster.Role // The follower's.
}

var errNotWriter = fault.New(fault.Unavailable, "this node does not write the shard")

func (h *Host) serveFeed(ctx context.Context, stream *cluster.Stream) error {
	var asked subscription
	if err := stream.RecvJSON(&asked); err != nil {
		return err
	}
	if asked.Roles.Has(cluster.Aggregator) {
		h.aggregators.Add(1)
		defer h.aggregators.Add(-1)
	}
	r := h.find(asked.Shard)
	if r == nil {
		return errNotWriter
	}
	// Followers learn of the lease before its holder has claimed the log.
	var ro *role
	claiming, cancel := context.WithTimeoutCause(ctx, h.beat(), errNotWriter)
	defer cancel()
	if err := r.changed.Until(claiming, func() bool { ro = r.role.Load(); return ro.writes() }); err != nil {
		return err
	}
	feed, err := ro.shard.Feed(ctx)
	if err != nil {
		return err
	}
	defer feed.Close()
	var sending sync.Mutex
	send := func(kind byte, body []byte) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(slices.Concat([]byte{kind}, body))
	}
	go func() { // It ends with the call.
		for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
			head, _ := ro.head()
			_ = send(headMessage, binary.LittleEndian.AppendUint64(nil, head)) // Recv fails too.
		}
	}()
	for {
		update, err := feed.Next(ctx)
		if err == nil {
			err = send(updateMessage, update)
		}
		if err != nil {
			return err
		}
	}
}

// A link is a follower's end of that call. One goroutine at a time asks.
type link struct {
	stream  *cluster.Stream
	answers chan uint64 // Closed when the call ends.
	late    bool        // The last question was given up on.
}

// ask returns the head, if the writer vouches for one soon. Once it is late it is not asked again until it has
// answered, so a writer that is stuck costs one wait, not one for each query.
func (l *link) ask() (head uint64, ok bool) {
	if l.late {
		select {
		case <-l.answers: // It is of the past.
			l.late = false
		default:
			return 0, false
		}
	}
	if l.stream.Send(nil) != nil {
		return 0, false
	}
	select {
	case head = <-l.answers:
	case <-time.After(slow):
		l.late = true
	}
	return head, head != 0
}

// follow applies what the writer sends, until that fails or its lease ends.
func (r *Replica) follow(ro *role, writer cluster.Member) error {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			changed := r.host.node.Changed()
			if holder, _ := r.host.node.Holder(leaseOf(r.id)); holder.ID != writer.ID {
				return
			}
			select {
			case <-changed:
			case <-ro.shard.Stopped():
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	stream, err := r.host.node.Call(ctx, writer, feedMethod)
	if err != nil {
		return err
	}
	defer stream.Close()
	_ = stream.SendJSON(subscription{r.id, r.host.node.Self().Roles}) // Recv says why it failed.
	l := &link{stream: stream, answers: make(chan uint64, 1)}
	r.link.Store(l)
	defer close(l.answers)
	defer r.link.Store(nil)
	for {
		message, err := stream.Recv()
		switch {
		case err != nil:
			return err
		case len(message) == 9 && message[0] == headMessage:
			l.answers <- binary.LittleEndian.Uint64(message[1:])
		case len(message) > 0 && message[0] == updateMessage:
			if err := r.apply(ctx, ro, message[1:]); err != nil {
				return err
			}
		default:
			return fault.New(fault.Internal, "the writer sent a message of no known kind")
		}
	}
}

func (r *Replica) apply(ctx context.Context, ro *role, update []byte) error {
	ctx, cancel := context.WithTimeout(ctx, updateTime)
	defer cancel()
	r.unreached.Store(nil)
	offset, err := ro.shard.Follow(ctx, update)
	r.confirm(offset)
	return r.check(ro, err)
}
