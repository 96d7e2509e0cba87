package provision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/disk"
)

const (
	// MostLocal bounds the processes of all engines together.
	MostLocal = 32
	// stopPatience is how long a process may take to stop before it is killed.
	stopPatience = 15 * time.Second
	// lastWords is how much of a process's log is searched for why it ended.
	lastWords = 1000
)

// Local is the [Provider] that runs nodes as child processes.
//
// A child is to stop when its standard input closes. That is how it is told to, and it also happens however this
// process ends, so no node outlives its controller.
type Local struct {
	Dir string // Has a folder for each node, with its log.
	// Command returns the program of one node, which is to keep its files under dir.
	Command func(g Group, ordinal int, dir string) *exec.Cmd

	children map[place]*child
}

type place struct {
	engine  string
	ordinal int
}

type child struct {
	size    int
	input   io.Closer
	process *os.Process
	told    bool          // To stop.
	ended   chan struct{} // Closed once err is set.
	err     error
}

func (c *child) running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func (c *child) stop() {
	if !c.told {
		c.told = true
		_ = c.input.Close() // Wait has closed it, if the process is gone.
		time.AfterFunc(stopPatience, func() { _ = c.process.Kill() })
	}
}

// Scale implements [Provider]. A node of another size is stopped, and a later call starts its successor.
func (l *Local) Scale(_ context.Context, g Group) error {
	var failure error
	others := 0
	for at, c := range l.children {
		switch {
		case at.engine != g.Engine:
			others++
		case !c.running():
			if delete(l.children, at); !c.told {
				failure = c.err
			}
		case at.ordinal >= g.Nodes || c.size != g.Size:
			c.stop()
		}
	}
	for ordinal := range g.Nodes {
		at := place{g.Engine, ordinal}
		if l.children[at] != nil {
			continue
		}
		if others+g.Nodes > MostLocal {
			return fmt.Errorf("one machine runs at most %d nodes for all its engines", MostLocal)
		}
		if err := l.start(g, at); err != nil {
			return err
		}
	}
	return failure
}

func (l *Local) start(g Group, at place) error {
	dir := filepath.Join(l.Dir, at.engine, strconv.Itoa(at.ordinal))
	if err := disk.MakeDir(dir); err != nil {
		return err
	}
	path := filepath.Join(dir, "log")
	_ = os.Rename(path, path+".1") // There is none the first time.
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd, c := l.Command(g, at.ordinal, dir), &child{size: g.Size, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = log, log
	if c.input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	if l.children == nil {
		l.children = map[place]*child{}
	}
	c.process, l.children[at] = cmd.Process, c
	go func() {
		defer close(c.ended)
		_ = cmd.Wait() // The state says how it ended.
		c.err = errors.Join(fmt.Errorf("node %d ended with %v: %s", at.ordinal, cmd.ProcessState, lastLine(log)), log.Close())
	}()
	return nil
}

func lastLine(log *os.File) []byte {
	size, _ := log.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-lastWords), lastWords)) // It only adds to a message.
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

// Keep implements [Provider]. An engine's folder goes with the first call after its nodes have ended.
func (l *Local) Keep(_ context.Context, engines []string) error {
	kept := slices.Clone(engines)
	for at, c := range l.children {
		switch {
		case slices.Contains(engines, at.engine):
		case c.running():
			c.stop()
			kept = append(kept, at.engine)
		default:
			delete(l.children, at)
		}
	}
	folders, err := os.ReadDir(l.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		if !slices.Contains(kept, folder.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.Dir, folder.Name())))
		}
	}
	return err
}

// Release implements [Provider]. It stops every child, and waits for them.
func (l *Local) Release() {
	for _, c := range l.children {
		c.stop()
	}
	for _, c := range l.children {
		<-c.ended
	}
	clear(l.children)
}
