package pgwire

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

const (
	// maxGreeting bounds a message before authentication, as the library bounds the first.
	maxGreeting = 10_000
	// greetingLimit is how long a client may take to authenticate.
	greetingLimit = 30 * time.Second
)

// greet takes a client through TLS, start-up and authentication. It leaves no session after a cancel request.
func (c *conn) greet() error {
	if err := c.raw.SetReadDeadline(time.Now().Add(greetingLimit)); err != nil {
		return err
	}
	start, err := c.negotiate()
	if start == nil {
		return err
	}
	settings := maps.Clone(start.Parameters)
	var unknown []string
	for name := range settings {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(settings, name)
		}
	}
	if start.ProtocolVersion != pgproto3.ProtocolVersion30 || unknown != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	session := c.server.DB.Admin()
	if !c.server.NoAuth {
		if session, err = c.authenticate(); err != nil {
			return err
		}
	}
	c.send(&pgproto3.AuthenticationOk{})
	database := cmp.Or(settings["database"], settings["user"])
	if c.session, err = session.Connect(database, int64(c.process), startupSettings(settings)); err != nil {
		return err
	}
	c.in.SetMaxBodyLen(maxMessage)
	c.admitted.Store(c.session)
	c.send(&pgproto3.BackendKeyData{ProcessID: c.process, SecretKey: c.secret[:]})
	if err := c.raw.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	c.ready()
	return nil
}

// startupSettings returns the settings among a start-up message's parameters, and those that its options give.
func startupSettings(parameters map[string]string) map[string]string {
	const space = "\x00" // Stands for an escaped one, since no parameter can hold it.
	for option := range strings.FieldsSeq(strings.NewReplacer(`\ `, space, `\\`, `\`).Replace(parameters["options"])) {
		option = strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--")
		if name, text, ok := strings.Cut(strings.ReplaceAll(option, space, " "), "="); ok {
			parameters[strings.ReplaceAll(name, "-", "_")] = text
		}
	}
	maps.DeleteFunc(parameters, func(name, _ string) bool { return slices.Contains([]string{"user", "database", "options"}, name) })
	return parameters
}

// negotiate answers requests for encryption until the start-up message comes.
func (c *conn) negotiate() (*pgproto3.StartupMessage, error) {
	for range 3 { // GSS, TLS and the start-up.
		// A new reader each time, so that nothing sent in clear is taken for part of an encrypted session.
		c.in = pgproto3.NewBackend(c.socket, nil)
		c.in.SetMaxBodyLen(maxGreeting)
		message, err := c.in.ReceiveStartupMessage()
		if err != nil {
			return nil, newError("08P01", "the start-up message could not be read: %v", err)
		}
		wantsTLS := c.server.TLS != nil && c.socket == c.raw
		switch m := message.(type) {
		case *pgproto3.CancelRequest:
			c.server.cancel(m.ProcessID, m.SecretKey)
			return nil, nil
		case *pgproto3.StartupMessage:
			if wantsTLS {
				return nil, newError("28000", "this server takes only connections with TLS")
			}
			return m, nil
		}
		_, offered := message.(*pgproto3.SSLRequest)
		if c.out = append(c.out, 'N'); offered && wantsTLS {
			c.out[0] = 'S'
		}
		if c.flush(); offered && wantsTLS {
			c.socket = tls.Server(c.raw, c.server.TLS)
		}
	}
	return nil, newError("08P01", "expected a start-up message")
}

// ask sends a step of authentication and returns the client's answer.
func ask[Answer pgproto3.FrontendMessage](c *conn, question pgproto3.BackendMessage, step uint32) (answer Answer, err error) {
	c.send(question)
	c.flush()
	if err := c.in.SetAuthType(step); err != nil {
		return answer, err
	}
	message, err := c.receive()
	answer, ok := message.(Answer)
	if err == nil && !ok {
		err = newError("08P01", "expected the next step of SCRAM")
	}
	return answer, err
}

// authenticate runs SCRAM-SHA-256. The key is found from the proof, so the library, which wants it at the start, is
// given the exchange twice: first to make the challenge, and then to check all of the answer but the proof.
func (c *conn) authenticate() (*db.Session, error) {
	const mechanism = "SCRAM-SHA-256"
	salt, iterations := c.server.DB.Keys().SCRAMParameters()
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(salt), Iters: iterations}, StoredKey: make([]byte, sha256.Size)}, nil
	})
	if err != nil {
		return nil, err
	}
	first, err := ask[*pgproto3.SASLInitialResponse](c, &pgproto3.AuthenticationSASL{AuthMechanisms: []string{mechanism}}, pgproto3.AuthTypeSASL)
	if err != nil {
		return nil, err
	}
	malformed, hello, talk := newError("08P01", "the SCRAM exchange is malformed"), string(first.Data), server.NewConversation()
	challenge, err := talk.Step(hello)
	if err != nil || first.AuthMechanism != mechanism {
		return nil, malformed
	}
	final, err := ask[*pgproto3.SASLResponse](c, &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return nil, err
	}
	signed, encoded, _ := strings.Cut(string(final.Data), ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	if verdict, _ := talk.Step(string(final.Data)); err != nil || verdict != scram.ErrInvalidProof {
		return nil, malformed
	}
	bare := strings.SplitN(hello, ",", 3)[2]
	session, signature, err := c.server.DB.AuthenticateSCRAM([]byte(bare+","+challenge+","+signed), proof)
	if err != nil {
		return nil, fault.New(fault.Unauthenticated, "password authentication failed: the password is an API key, and %v", err)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: base64.StdEncoding.AppendEncode([]byte("v="), signature)})
	return session, nil
}
