package engine

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = time.Minute
	stopTimeout  = time.Minute
	pollInterval = 20 * time.Millisecond
)

// process is a child that runs until it is stopped, or until the benchmark dies.
type process struct {
	cmd    *exec.Cmd
	signal syscall.Signal // Asks it to stop cleanly.
	log    string
	exited chan struct{}
}

// spawn starts cmd with its output, unless redirected already, in a log file in dir.
func spawn(cmd *exec.Cmd, dir string, signal syscall.Signal) (*process, error) {
	p := &process{cmd: cmd, signal: signal, log: filepath.Join(dir, "server.log"), exited: make(chan struct{})}
	output, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // The child writes through its own copy.
	cmd.Stderr = output
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = signal
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(p.exited)
	}()
	return p, nil
}

// await calls ready until it succeeds. If it never does, await stops the process.
func (p *process) await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
			continue
		case <-p.exited:
		case <-ctx.Done():
		}
		return errors.Join(fmt.Errorf("not ready (see %s): %w", p.log, err), p.stop())
	}
}

// stop ends the process, and reports it if the process had failed or had to be killed.
func (p *process) stop() error {
	_ = p.cmd.Process.Signal(p.signal) // Fails only if it has exited.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	if state := p.cmd.ProcessState; !state.Success() {
		return fmt.Errorf("%s ended with %s (see %s)", filepath.Base(p.cmd.Path), state, p.log)
	}
	return nil
}

// run runs cmd to its end, and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// install fills dir by running a command, unless an earlier run did.
func install(ctx context.Context, dir, program string, args ...string) error {
	marker := filepath.Join(dir, ".installed")
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	log.Printf("installing %s with %s", filepath.Base(dir), program)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := run(exec.CommandContext(ctx, program, args...)); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o644)
}

// freePorts returns n different loopback ports that were free a moment ago.
func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
