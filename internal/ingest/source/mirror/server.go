package mirror

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Integration is the block of a database's integration.
type Integration struct {
	ConnectionURI source.Secret       `json:"connection_uri"`
	TLS           source.Certificates `json:"tls"`
}

// BadOption returns the error for an option of a connection string that is not allowed.
func BadOption(name string, allowed []string) error {
	return fmt.Errorf("connection_uri may not have the option %.40q; it may have %s, and certificates go in the integration's tls block",
		name, strings.Join(allowed, ", "))
}

// A Server is all that a connection string says. Nothing comes from files or from the environment.
type Server struct {
	Host, User, Password, Database string
	Port                           uint16
	TLS                            []*tls.Config // To try in order; nil is no encryption.
	Options                        url.Values
}

// Server reads the connection string. It may have sslmode, or MySQL's ssl-mode, and the options named.
func (i Integration) Server(schemes []string, defaultPort string, options ...string) (s Server, err error) {
	malformed := fmt.Errorf("connection_uri must be like %s://USER:PASSWORD@HOST:%s/DATABASE, with special characters percent-encoded", schemes[0], defaultPort)
	u, err := url.Parse(string(i.ConnectionURI))
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || u.User.Username() == "" || strings.ContainsAny(u.Host, "/,") {
		return s, malformed
	}
	s = Server{Host: u.Hostname(), User: u.User.Username(), Database: strings.TrimPrefix(u.Path, "/")}
	s.Password, _ = u.User.Password()
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if s.Port = uint16(port); err != nil || port == 0 || strings.Contains(s.User+s.Password+s.Database, "\x00") {
		return s, malformed
	}
	if s.Options, err = url.ParseQuery(u.RawQuery); err != nil {
		return s, malformed
	}
	for name := range s.Options {
		if allowed := append([]string{"sslmode"}, options...); !slices.Contains(allowed, name) && name != "ssl-mode" {
			return s, BadOption(name, allowed)
		}
	}
	s.TLS, err = attempts(i.TLS, s.Host, strings.ToLower(cmp.Or(s.Options.Get("sslmode"), s.Options.Get("ssl-mode"))))
	return s, err
}

func attempts(c source.Certificates, host, mode string) ([]*tls.Config, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	config.ServerName = host
	if mode == "" && c.CACert == "" && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		mode = "prefer"
	} else if c.CACert != "" && (mode == "require" || mode == "required") {
		mode = "verify-ca" // As in libpq.
	}
	switch mode {
	case "disable", "disabled":
		return []*tls.Config{nil}, nil
	case "prefer", "preferred":
		config.InsecureSkipVerify = true
		return []*tls.Config{config, nil}, nil
	case "require", "required":
		config.InsecureSkipVerify = true
	case "verify-ca", "verify_ca":
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	case "", "verify-full", "verify_identity":
	default:
		return nil, errors.New("sslmode must be disable, prefer, require, verify-ca or verify-full")
	}
	return []*tls.Config{config}, nil
}

// Address returns the host and port.
func (s Server) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))) }

// Unreachable explains a failure to connect.
func (s Server) Unreachable(err error) error {
	advice := "check the host, port, user and password in connection_uri"
	if last := s.TLS[len(s.TLS)-1]; last != nil && strings.Contains(strings.ToLower(err.Error()), "tls") {
		advice = "give the server's authority as tls.ca_cert, or add ?sslmode=disable to connection_uri if it has no TLS"
	}
	return fmt.Errorf("cannot connect to %s (%s): %w", s.Address(), advice, err)
}
