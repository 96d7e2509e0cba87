package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withPair runs a test of two nodes on a fake clock, so that the times in it are exact and cost nothing.
func withPair(t *testing.T, test func(t *testing.T, twin *Twin, a, b *Node)) {
	synctest.Test(t, func(t *testing.T) {
		twin := new(Twin)
		join := func(id string) *Node {
			n, store, err := twin.Join(t.Context(), Member{ID: id, Roles: AllRoles})
			check(t, errors.Join(err, store.Close()))
			t.Cleanup(n.Close)
			return n
		}
		a, b := join("a"), join("b")
		synctest.Wait()
		test(t, twin, a, b)
		twin.Heal()
	})
}

func echo(_ context.Context, s *Stream) error {
	for {
		message, err := s.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case string(message) == "fail":
			return fmt.Errorf("wrapped: %w", &fault.Error{Kind: fault.Throttled, Message: "slow down, café", RetryAfter: time.Second})
		case string(message) == "panic":
			panic("a bug")
		}
		if err := s.Send(message); err != nil {
			return err
		}
	}
}

func TestCallsAreTheSameNearAndFar(t *testing.T) {
	withPair(t, func(t *testing.T, _ *Twin, a, b *Node) {
		b.Handle("echo", echo)
		for _, from := range []*Node{a, b} {
			talk := func(method string, messages ...[]byte) (replies [][]byte, err error) {
				s, err := from.Call(t.Context(), b.Self(), method)
				check(t, err)
				defer s.Close()
				go func() {
					for _, message := range messages {
						_ = s.Send(message)
					}
					s.CloseSend()
				}()
				for {
					reply, err := s.Recv()
					if err != nil {
						return replies, err
					}
					replies = append(replies, reply)
				}
			}
			sent := [][]byte{[]byte("x"), {}, bytes.Repeat([]byte("large"), 1<<20)}
			if got, err := talk("echo", sent...); !errors.Is(err, io.EOF) || !slices.EqualFunc(got, sent, bytes.Equal) {
				t.Errorf("got %d messages and %v", len(got), err)
			}
			got, err := talk("echo", []byte("x"), []byte("fail"))
			if e, _ := errors.AsType[*fault.Error](err); len(got) != 1 || Unreachable(err) ||
				e == nil || e.Kind != fault.Throttled || e.RetryAfter != time.Second || e.Message != "wrapped: slow down, café" {
				t.Errorf("got %d messages and %#v", len(got), err)
			}
			if _, err := talk("echo", []byte("panic")); fault.KindOf(err) != fault.Internal || errors.Is(err, io.EOF) {
				t.Errorf("a panic gives %v", err)
			}
			if _, err := talk("unknown"); !Unreachable(err) {
				t.Errorf("a method without a handler gives %v", err)
			}
		}
	})
}

func TestSilenceEndsACallAtBothEnds(t *testing.T) {
	withPair(t, func(t *testing.T, twin *Twin, a, b *Node) {
		ended := make(chan time.Time, 2)
		b.Handle("wait", func(ctx context.Context, _ *Stream) error {
			<-ctx.Done()
			ended <- time.Now()
			return nil
		})
		Answer(b, "double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
		s, err := a.Call(t.Context(), b.Self(), "wait")
		check(t, err)
		defer s.Close()
		time.Sleep(time.Minute) // A handler may take any time.
		cut := time.Now()
		twin.Cut("a", "b")
		if _, err := s.Recv(); !Unreachable(err) || time.Since(cut) > DefaultTTL/2 {
			t.Errorf("the caller got %v after %v", err, time.Since(cut))
		}
		if after := (<-ended).Sub(cut); after <= 0 || after > DefaultTTL/2 {
			t.Errorf("the handler ended after %v", after)
		}
		twin.Heal()
		synctest.Wait()
		if n, err := Ask[int](t.Context(), a, b.Self(), "double", 21); n != 42 {
			t.Errorf("after the link is back: %d, %v", n, err)
		}
	})
}

func TestALeaseMovesOnlyOnceItsHolderKnows(t *testing.T) {
	withPair(t, func(t *testing.T, twin *Twin, a, b *Node) {
		first, err := a.Claim(t.Context(), "job")
		check(t, errors.Join(err, a.Publish(t.Context(), "topic", []byte("old"))))
		time.Sleep(time.Minute)
		for _, n := range []*Node{a, b} {
			holder, _ := n.Holder("job")
			if _, err := n.Claim(t.Context(), "job"); !errors.Is(err, ErrHeld) || holder.ID != "a" || !first.Valid() {
				t.Fatalf("a second claim gives %v, and the holder is %q", err, holder.ID)
			}
		}
		cut, term := time.Now(), a.Term()
		twin.Cut("a", Etcd)
		check(t, b.AwaitNotes(t.Context(), "topic", func(note []byte) bool { return string(note) == "new" }))
		second, err := b.Await(t.Context(), "job")
		check(t, err)
		if first.Valid() || a.Term() != 0 || time.Since(cut) > DefaultTTL || second.revision <= first.revision || len(b.Members()) != 1 {
			t.Errorf("after %v: the old lease is valid: %v; members %v", time.Since(cut), first.Valid(), b.Members())
		}
		<-first.Lost()
		twin.Heal()
		time.Sleep(DefaultTTL)
		first.Release() // It must not free the other's.
		notes, err := b.Notes(t.Context(), "topic")
		if holder, _ := a.Holder("job"); holder.ID != "b" || a.Term() == term || a.Term() == 0 || err != nil || len(notes) != 1 || notes[0].From.ID != "a" {
			t.Errorf("after joining again: holder %q, notes %v, %v", holder.ID, notes, err)
		}
		second.Release()
		_, err = a.Claim(t.Context(), "job")
		check(t, err)
	})
}

func TestAnotherSecretIsRefused(t *testing.T) {
	join := func(registry meta.Registry, secret Secret) (*Node, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		return Join(t.Context(), Config{Self: Member{Addr: listener.Addr().String()}, Registry: registry, Secret: secret, Listener: listener, TTL: time.Minute})
	}
	registry := new(meta.Memory)
	a, err := join(registry, Secret{1})
	check(t, err)
	defer a.Close()
	Answer(a, "double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	if _, err := join(registry, Secret{2}); fault.KindOf(err) != fault.Unauthenticated {
		t.Errorf("joining gives %v", err)
	}
	for secret, admitted := range map[Secret]bool{{1}: true, {2}: false} {
		b, err := join(new(meta.Memory), secret)
		check(t, err)
		if _, err := Ask[int](t.Context(), b, a.Self(), "double", 1); admitted != (err == nil) {
			t.Errorf("with secret %d, calling gives %v", secret[0], err)
		}
		b.Close()
	}
}

func TestPlacementIsEvenAndSteady(t *testing.T) {
	var keys []string
	var members []Member
	for i := range 2000 {
		keys = append(keys, fmt.Sprint("segment ", i))
	}
	for i := range 10 {
		members = append(members, Member{ID: fmt.Sprint("leaf ", i)})
	}
	before, after, loads, moved := Place(keys, members[:9]), Place(keys, members), make([]int, 10), 0
	for i := range keys {
		if loads[after[i]]++; before[i] != after[i] {
			moved++
		}
	}
	if slices.Max(loads) > 206 || moved > 300 { // 200 must move.
		t.Errorf("loads %v, and %d keys moved", loads, moved)
	}
	slices.Reverse(keys)
	slices.Reverse(members)
	for i, m := range Place(keys, members) {
		if 9-m != after[len(keys)-1-i] {
			t.Fatal("the order of keys or members matters")
		}
	}
	if placed := PlaceWeighted(keys[:4], []int64{1, 1, 3, 1}, members[:2]); placed[2] == placed[0] || placed[0] != placed[1] || placed[0] != placed[3] {
		t.Errorf("the heavy key is not alone: %v", placed)
	}
}
