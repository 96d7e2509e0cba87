package cluster

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"math/big"
	"time"
)

const (
	// stretching slows the guessing of a weak secret from the certificate, which anyone who can connect may see.
	stretching = 200_000
	serverName = "node.basalt.invalid"
)

// Secret is what the nodes of a cluster share, and what their keys are derived from.
type Secret [sha256.Size]byte

// NewSecret derives a Secret from its text.
func NewSecret(text string) (Secret, error) {
	key, err := pbkdf2.Key(sha256.New, text, []byte("basalt cluster"), stretching, sha256.Size)
	if err != nil {
		return Secret{}, err
	}
	return Secret(key), nil
}

// Key derives 32 bytes for one purpose.
func (s Secret) Key(purpose string) []byte {
	mac := hmac.New(sha256.New, s[:])
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (s Secret) fingerprint() string { return hex.EncodeToString(s.Key("fingerprint")[:8]) }

// tlsConfig serves both ends. Every node derives the same key and certificate, and trusts that one alone.
func (s Secret) tlsConfig() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(s.Key("tls"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{serverName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      trusted, ServerName: serverName,
		ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13,
	}, nil
}
