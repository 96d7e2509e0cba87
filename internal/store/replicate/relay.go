package replicate

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/basalt-db/basalt/internal/cluster"
)

const relayMethod = "shard.relay"

// A relayed call starts with this message, and the rest goes to and from the method that it names.
type relayed struct {
	To     cluster.Member
	Method string
}

// CallWriter starts a call to whichever node writes the shard. While that one cannot be reached from here the call goes
// through some other node, since a writer that has lost only one link keeps its lease.
func (r *Replica) CallWriter(ctx context.Context, method string) (*cluster.Stream, error) {
	node := r.host.node
	_, writer, err := r.Writer()
	if err != nil {
		return nil, err
	}
	var others []cluster.Member
	if lost := r.unreached.Load(); lost != nil && *lost == writer.ID && writer.ID != node.Self().ID {
		others = slices.DeleteFunc(node.Serving(0, ""), func(m cluster.Member) bool { return m.ID == writer.ID || m.ID == node.Self().ID })
	}
	if len(others) == 0 {
		return node.Call(ctx, writer, method)
	}
	stream, err := node.Call(ctx, others[rand.IntN(len(others))], relayMethod)
	if err == nil {
		_ = stream.SendJSON(relayed{writer, method}) // Recv says why it failed.
	}
	return stream, err
}

func (h *Host) serveRelay(ctx context.Context, near *cluster.Stream) error {
	var call relayed
	if err := near.RecvJSON(&call); err != nil {
		return err
	}
	far, err := h.node.Call(ctx, call.To, call.Method)
	if err != nil {
		return err
	}
	defer far.Close()
	go func() { // It ends with the call.
		if pump(far, near) == nil {
			far.CloseSend()
		}
	}()
	return pump(near, far)
}

// pump copies messages until either stream ends, and returns why, unless that was in good order.
func pump(dst, src *cluster.Stream) error {
	for {
		message, err := src.Recv()
		if err == nil {
			err = dst.Send(message)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
