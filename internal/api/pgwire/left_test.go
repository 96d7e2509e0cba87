package pgwire

import (
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A client that closes in good order first sends a Terminate, and over TLS an alert, which lie unread during a statement.
func TestPeerLeftSeesPastUnreadBytes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	for _, last := range [][]byte{nil, encode(&pgproto3.Terminate{})} {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = server.Close() }()
		if _, err := client.Write(last); err != nil || peerLeft(server) {
			t.Errorf("a client that sent %q is taken to have left: %v", last, err)
		}
		_ = client.Close()
		for began := time.Now(); !peerLeft(server); time.Sleep(time.Millisecond) {
			if time.Since(began) > 5*time.Second {
				t.Fatalf("a client that sent %q and closed is taken to be there", last)
			}
		}
	}
}
