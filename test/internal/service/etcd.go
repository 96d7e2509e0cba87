//go:build services

package service

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Etcd starts one member of etcd, and returns its HOST:PORT.
func Etcd(t testing.TB) (string, *Server) {
	address := fmt.Sprint("127.0.0.1:", Port(t))
	return address, Start(t, etcd(t, Dir(t), "http://"+address), Healthy("http://"+address+"/health"))
}

// SecureEtcd is [Etcd] with TLS, for clients that show a certificate. One certificate serves for both ends and as their
// authority, and it returns the file that has that and its key.
func SecureEtcd(t testing.TB) (address, pemFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	dir, port := Dir(t), Port(t)
	address, pemFile = fmt.Sprint("127.0.0.1:", port), dir+"/etcd.pem"
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	must(t, os.WriteFile(pemFile, text, 0o644))
	must(t, os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644))
	Start(t, etcd(t, dir, "https://"+address, "--cert-file", pemFile, "--key-file", pemFile, "--client-cert-auth", "--trusted-ca-file", dir+"/ca.pem"), Listening(port))
	return address, pemFile
}

func etcd(t testing.TB, dir, client string, flags ...string) *exec.Cmd {
	peer := fmt.Sprint("http://127.0.0.1:", Port(t))
	return Command(t, dir, Conda(t, "etcd", "etcd"), append(flags, "--data-dir", dir+"/data", "--initial-cluster", "default="+peer,
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer)...)
}

// Healthy returns a test of readiness that wants the status 200 from a URL.
func Healthy(url string) func() error {
	return func() error {
		reply, err := http.Get(url)
		if err != nil {
			return err
		}
		if err := reply.Body.Close(); err != nil || reply.StatusCode == http.StatusOK {
			return err
		}
		return fmt.Errorf("%s answers %s", url, reply.Status)
	}
}

// Signal sends a running server a signal, such as SIGSTOP or SIGCONT, and does not wait.
func (s *Server) Signal(signal syscall.Signal) { must(s.t, syscall.Kill(-s.pid, signal)) }
