package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/disk"
)

// weakKey is the length below which a chosen admin key draws a warning.
const weakKey = 16

// DefaultKeyDir returns the user's folder of saved admin keys, or "" if the user has no home. It is apart from the data
// folder, so that the CLI can find it and a copy of the data holds no key.
func DefaultKeyDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "basalt", "keys")
}

func keyFile(dir, id string) string { return filepath.Join(dir, id+".key") }

// SavedKey returns the admin key saved in dir for the database with an [auth.Keys.ID], or "" if none can be read.
func SavedKey(dir, id string) string {
	if dir == "" {
		return ""
	}
	data, err := os.ReadFile(keyFile(dir, id))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

// setUpAdminKey makes sure that there is an admin key, and returns the file that holds it, if any.
func setUpAdminKey(ctx context.Context, keys *auth.Keys, cfg *Config) (file string, err error) {
	key, saved := cfg.AdminKey, SavedKey(cfg.KeyDir, keys.ID())
	file = keyFile(cfg.KeyDir, keys.ID())
	switch {
	case key == "" && keys.IsAdmin(saved):
		return file, nil
	case key == "" && keys.HasAdmin():
		cfg.Logger.Warn("the admin key is not saved for this user; if it is lost, start once with a new BASALT_ADMIN_KEY")
		return "", nil
	case key == "":
		key = auth.NewKey()
	case len(key) < weakKey:
		cfg.Logger.Warn("the admin key is short enough to be guessed")
	}
	// The file comes first, so that a crash cannot leave a key that nobody knows.
	if key != saved {
		if err := saveKey(cfg.KeyDir, file, key); err != nil {
			if cfg.AdminKey == "" {
				return "", fmt.Errorf("cannot save a new admin key (set BASALT_KEY_DIR or BASALT_ADMIN_KEY): %w", err)
			}
			cfg.Logger.Warn("the admin key is not saved, so the CLI will need BASALT_API_KEY", "error", err)
			file = ""
		}
	}
	if keys.IsAdmin(key) {
		return file, nil
	}
	if keys.HasAdmin() {
		cfg.Logger.Warn("BASALT_ADMIN_KEY replaces the stored admin key")
	}
	return file, keys.SetAdmin(ctx, key)
}

func saveKey(dir, file, key string) error {
	if dir == "" {
		return errors.New("this user has no configuration folder")
	}
	if err := disk.MakeDir(dir); err != nil {
		return err
	}
	temp, err := disk.WriteTemp(dir, func(w io.Writer) error {
		_, err := io.WriteString(w, key+"\n")
		return err
	})
	if err != nil {
		return err
	}
	if err := os.Rename(temp, file); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return disk.SyncDir(dir)
}
