package db

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
)

// secretKeyFile holds the key of a data folder that was given none. It is not in backups.
const secretKeyFile = "secret.key"

// vault encrypts credentials and bad records.
type vault struct {
	aead cipher.AEAD
	salt []byte
}

func openVault(dir, secret string) (vault, error) {
	if secret == "" {
		path := filepath.Join(dir, secretKeyFile)
		stored, err := os.ReadFile(path)
		if secret = strings.TrimSpace(string(stored)); errors.Is(err, fs.ErrNotExist) {
			secret = rand.Text() + rand.Text()
			var temp string
			temp, err = disk.WriteTemp(dir, func(w io.Writer) error {
				_, err := io.WriteString(w, secret+"\n")
				return err
			})
			if err == nil {
				err = errors.Join(os.Rename(temp, path), disk.SyncDir(dir))
			}
		}
		if err != nil {
			return vault{}, err
		}
	}
	if len(secret) < 32 {
		return vault{}, errors.New("the secret key must have at least 32 characters")
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "basalt vault", 64)
	if err != nil {
		return vault{}, err
	}
	block, err := aes.NewCipher(key[:32])
	if err != nil {
		return vault{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return vault{aead, key[32:]}, err
}

// digest is a hash that tells nothing of text to those without the key.
func (v vault) digest(text []byte) []byte {
	mac := hmac.New(sha256.New, v.salt)
	mac.Write(text)
	return mac.Sum(nil)
}

// seal encrypts text so that it opens only under the same label.
func (v vault) seal(label string, text []byte) []byte {
	return v.aead.Seal(nil, nil, text, []byte(label))
}

func (v vault) open(label string, sealed []byte) ([]byte, error) {
	text, err := v.aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, fault.New(fault.Conflict, "%s was encrypted with another secret key: start the server with that key, or store it again", label)
	}
	return text, nil
}
