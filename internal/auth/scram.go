package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"slices"
)

// scramIterations is the least that RFC 7677 allows, and that drivers accept.
const scramIterations = 4096

// SCRAMParameters returns what a server's first SCRAM-SHA-256 message must offer. They are the same for every key,
// because a client may give any user name, so its key is unknown until its proof arrives.
func (k *Keys) SCRAMParameters() (salt []byte, iterations int) { return k.public[:16], scramIterations }

func mac(key, message []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(message)
	return h.Sum(nil)
}

// scramKeys derives what RFC 5802 has a server store. SASLprep leaves printable ASCII as it is.
func (k *Keys) scramKeys(secret string) (storedKey, serverKey []byte, err error) {
	salt, iterations := k.SCRAMParameters()
	salted, err := pbkdf2.Key(sha256.New, secret, salt, iterations, sha256.Size)
	stored := sha256.Sum256(mac(salted, []byte("Client Key")))
	return stored[:], mac(salted, []byte("Server Key")), err
}

// AuthenticateSCRAM finds the key that made a client's proof of RFC 5802's AuthMessage, by trying each. It returns the
// signature for the server's final message.
func (k *Keys) AuthenticateSCRAM(authMessage, proof []byte) (p *Principal, signature []byte, err error) {
	if len(proof) != sha256.Size {
		return nil, nil, errBadKey
	}
	k.mu.RLock()
	all := slices.Collect(maps.Values(k.keys))
	k.mu.RUnlock()
	for _, key := range all {
		clientKey := mac(key.StoredKey, authMessage)
		subtle.XORBytes(clientKey, clientKey, proof)
		if stored := sha256.Sum256(clientKey); hmac.Equal(stored[:], key.StoredKey) {
			if p, err = admit(key.principal); err != nil {
				return nil, nil, err
			}
			return p, mac(key.ServerKey, authMessage), nil
		}
	}
	return nil, nil, errBadKey
}
