package rest

import (
	"io"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/fault"
)

// BackupPath is where a backup is asked for.
const BackupPath = Prefix + "/backup"

// BackupRequest lists the objects that need not be sent.
type BackupRequest struct {
	Have []string `json:"have"`
}

func init() {
	register(route{pattern: "POST backup", handle: sendBackup, summary: "Stream a backup, as a tar file", body: BackupRequest{}, reply: "application/x-tar"})
}

func sendBackup(c call) error {
	body, err := c.readBody()
	if err != nil {
		return err
	}
	var request BackupRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return fault.New(fault.Invalid, `the request must be {"have": [...]}, with the objects of earlier backups`)
	}
	begun := false
	err = c.session.Backup(c.r.Context(), request.Have, func() io.Writer {
		begun = true
		c.w.Header().Set("Content-Type", "application/x-tar")
		return c.w
	})
	if begun {
		return nil // The stream has the error.
	}
	return err
}
