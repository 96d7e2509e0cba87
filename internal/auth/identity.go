package auth

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Proof shows which database answers at an address. It covers the address, so another program cannot pass on a
// client's challenge and present the answer as its own.
type Proof struct {
	PublicKey []byte `json:"public_key"`
	Signature []byte `json:"signature"`
}

// ID names the database. It is made of hex digits and is no secret.
func (k *Keys) ID() string { return idOf(k.public) }

// Prove answers a challenge that arrived at the server's address addr.
func (k *Keys) Prove(challenge, addr string) Proof {
	return Proof{PublicKey: k.public, Signature: ed25519.Sign(k.identity, statement(challenge, addr))}
}

// Verify returns the [Keys.ID] of the database that made p, if it made it for this challenge and address.
func (p Proof) Verify(challenge, addr string) (id string, ok bool) {
	if len(p.PublicKey) != ed25519.PublicKeySize || !ed25519.Verify(p.PublicKey, statement(challenge, addr), p.Signature) {
		return "", false
	}
	return idOf(p.PublicKey), true
}

func statement(challenge, addr string) []byte {
	return fmt.Appendf(nil, "basalt identity %q %q", addr, challenge)
}

func idOf(public ed25519.PublicKey) string {
	sum := sha256.Sum256(public)
	return hex.EncodeToString(sum[:16])
}
