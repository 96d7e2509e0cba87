package source

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// Certificates are PEM texts. They take the place of the files that a connection string would name.
type Certificates struct {
	CACert     string `json:"ca_cert"`
	ClientCert string `json:"client_cert"`
	ClientKey  Secret `json:"client_key"`
}

// Config returns the TLS settings that use the certificates.
func (c Certificates) Config() (*tls.Config, error) {
	config := new(tls.Config)
	if c.CACert != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(c.CACert)) {
			return nil, errors.New("tls.ca_cert must be the text of a certificate, in PEM")
		}
	}
	if c.ClientCert != "" || c.ClientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.ClientCert), []byte(c.ClientKey))
		if err != nil {
			return nil, fmt.Errorf("tls.client_cert and tls.client_key must be a certificate and its key, in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
