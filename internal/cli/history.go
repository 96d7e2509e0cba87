package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/basalt-db/basalt/internal/syntax"
)

const maxHistory = 1000

func defaultHistory() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "basalt", "history")
}

// history is what was typed into this shell and earlier ones, as the editor wants it. Its file has a JSON string a
// line, and several shells may share it.
type history struct {
	file    string // Empty if nothing is saved.
	entries []string
}

func openHistory(file string) *history {
	h := &history{file: file}
	saved, err := lockedfile.Read(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		warnf("the history cannot be read: %v", err)
	}
	for line := range bytes.Lines(saved) {
		var entry string
		if json.Unmarshal(line, &entry) != nil {
			warnf("%s is not a history, so none is kept", file)
			return &history{}
		}
		h.entries = append(h.entries, entry)
	}
	return h
}

// Write adds an entry. One that starts with a space or may hold a secret stays out of the file.
func (h *history) Write(text string) (int, error) {
	entry := strings.TrimSpace(text)
	h.entries = append(h.entries, entry)
	if h.file == "" || strings.HasPrefix(text, " ") || syntax.NamesSecret(text) {
		return h.Len(), nil
	}
	return h.Len(), h.save(entry)
}

func (h *history) save(entry string) error {
	if err := os.MkdirAll(filepath.Dir(h.file), 0o700); err != nil {
		return err
	}
	// Transform would make a file that others can read.
	file, err := os.OpenFile(h.file, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), lockedfile.Transform(h.file, func(saved []byte) ([]byte, error) {
		for extra := bytes.Count(saved, []byte("\n")) - maxHistory; extra >= 0; extra-- {
			_, saved, _ = bytes.Cut(saved, []byte("\n"))
		}
		line, err := json.Marshal(entry)
		return bytes.Join([][]byte{saved, line, []byte("\n")}, nil), err
	}))
}

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.entries) {
		return "", errors.New("no such entry in the history")
	}
	return h.entries[i], nil
}

func (h *history) Len() int  { return len(h.entries) }
func (h *history) Dump() any { return h.entries }
