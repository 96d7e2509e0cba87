//go:build services

package service

import "syscall"

// SignalAlone sends a signal to a running server, but not to the processes that it started.
func (s *Server) SignalAlone(signal syscall.Signal) { must(s.t, syscall.Kill(s.pid, signal)) }
