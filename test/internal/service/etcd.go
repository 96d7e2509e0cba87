//go:build services

package service

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
)

// Etcd starts one member of etcd, and returns its HOST:PORT.
func Etcd(t testing.TB) (string, *Server) {
	dir, address := Dir(t), fmt.Sprint("127.0.0.1:", Port(t))
	client, peer := "http://"+address, fmt.Sprint("http://127.0.0.1:", Port(t))
	return address, Start(t, Command(t, dir, Conda(t, "etcd", "etcd"), "--data-dir", dir+"/data", "--initial-cluster", "default="+peer,
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
	), Healthy(client+"/health"))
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
