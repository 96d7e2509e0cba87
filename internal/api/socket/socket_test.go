package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pair(t *testing.T) (server, client net.Conn) {
	l := must(Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	client = must(net.Dial("tcp", l.Addr().String()))
	server = must(l.Accept())
	t.Cleanup(func() { _, _, _ = l.Close(), server.Close(), client.Close() })
	return server, client
}

func TestBytesPassWhole(t *testing.T) {
	server, client := pair(t)
	sent := make([]byte, 16<<20) // More than the kernel buffers.
	must(rand.NewChaCha8([32]byte{}).Read(sent))
	go func() {
		must(server.Write(sent))
		must(0, server.(*conn).CloseWrite())
	}()
	go func() {
		must(io.Copy(client, client))
		must(0, client.Close())
	}()
	if got := must(io.ReadAll(server)); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came back, and differ from the %d sent", len(got), len(sent))
	}
}

func TestErrorsAreThoseOfTCP(t *testing.T) {
	server, client := pair(t)
	expect := func(op string, want, err error) {
		t.Helper()
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != op || want != nil && !errors.Is(err, want) {
			t.Errorf("got %v, want %s: %v", err, op, want)
		}
	}
	must(server.Write([]byte("a")))
	server.(*conn).streak = proof // Polling gives way to the deadline.
	latest.Store(server.(*conn).id)
	must(0, server.SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := server.Read(make([]byte, 1))
	expect("read", os.ErrDeadlineExceeded, err)
	_, err = server.Write([]byte("a"))
	expect("write", os.ErrDeadlineExceeded, err)

	must(0, errors.Join(server.SetDeadline(time.Time{}), client.Close())) // With a byte unread, which resets it.
	_, err = server.Read(make([]byte, 1))
	expect("read", nil, err)
	_, err = server.Write([]byte("a"))
	expect("write", nil, err)
}
