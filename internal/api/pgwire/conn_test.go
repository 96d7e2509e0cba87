package pgwire

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
)

// tape is a socket that plays what a client sent, one piece for each read.
type tape struct {
	net.Conn
	next   func() []byte
	writes int
	heard  func([]byte)
}

func (t *tape) Read(p []byte) (int, error) {
	if piece := t.next(); piece != nil {
		return copy(p, piece), nil
	}
	return 0, io.EOF
}
func (t *tape) Write(p []byte) (int, error)    { t.writes++; t.heard(p); return len(p), nil }
func (*tape) Close() error                     { return nil }
func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

func encode(messages ...pgproto3.FrontendMessage) (b []byte) {
	for _, m := range messages {
		b, _ = m.Encode(b)
	}
	return b
}

// player returns a function that serves one connection, which sends a start-up message and then pieces.
func player(t testing.TB) func(pieces ...[]byte) *tape {
	d, err := db.Open(t.Context(), db.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	s := New(Options{DB: d, NoAuth: true})
	t.Cleanup(func() { s.Close(context.Background()); _ = d.Close() })
	play := func(pieces ...[]byte) *tape {
		pieces = append([][]byte{encode(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "u"}})}, pieces...)
		socket := &tape{next: func() (piece []byte) {
			if len(pieces) > 0 {
				piece, pieces = pieces[0], pieces[1:]
			}
			return piece
		}, heard: func(reply []byte) {
			if bytes.Contains(reply, []byte("CXX000\x00")) {
				panic(string(reply))
			}
		}}
		c := &conn{server: s, raw: socket, socket: socket}
		c.renew()
		c.serve()
		return socket
	}
	play(encode(&pgproto3.Query{String: "CREATE TABLE t (id text PRIMARY KEY, n numeric, a int[]); INSERT INTO t VALUES ('k', 1.5, [1])"}))
	return play
}

var (
	prepareLookup = encode(&pgproto3.Parse{Name: "s", Query: "SELECT id, n FROM t WHERE _id = $1"}, &pgproto3.Sync{})
	lookup        = encode(&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("k")}}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
)

func TestLookupIsOneWrite(t *testing.T) {
	play := player(t)
	if n := play(prepareLookup, lookup).writes - play(prepareLookup).writes; n != 1 {
		t.Errorf("a look-up took %d writes", n)
	}
}

func BenchmarkLookup(b *testing.B) {
	play, pieces := player(b), [][]byte{prepareLookup}
	for range b.N {
		pieces = append(pieces, lookup)
	}
	b.ReportAllocs()
	b.ResetTimer()
	play(pieces...)
}

// FuzzMessages checks that nothing a client sends is an internal error.
func FuzzMessages(f *testing.F) {
	f.Add(append(prepareLookup, lookup...))
	f.Add(encode(&pgproto3.Parse{Query: "SELECT $1, $2", ParameterOIDs: []uint32{1700, 1016}}, &pgproto3.Bind{ParameterFormatCodes: []int16{1}, ResultFormatCodes: []int16{1},
		Parameters: [][]byte{{0, 1, 0, 0, 0, 0, 0, 2, 0, 7}, []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x00\x00\x00\x01\x00\x00\x00\x01\xff\xff\xff\xff")}},
		&pgproto3.Execute{MaxRows: 1}, &pgproto3.Sync{}))
	for options, data := range map[string]string{"": "a\\x41\t1\t{1}\n", "CSV": "\"a\"\"\",,{}\r\n", "BINARY": binaryHeader + "\x00\x03\x00\x00\x00\x01a"} {
		f.Add(encode(&pgproto3.Query{String: "BEGIN; COPY t FROM STDIN " + options}, &pgproto3.CopyData{Data: []byte(data)}, &pgproto3.CopyDone{}))
	}
	f.Add(encode(&pgproto3.Query{String: "BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH 2 c; SET LOCAL a.b TO -1, 'x'; CLOSE ALL"}))
	play := player(f)
	f.Fuzz(func(_ *testing.T, sent []byte) { play(sent) })
}
