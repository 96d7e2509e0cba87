package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// The last entry of a stream is one of these. The others are objects.
const (
	indexEntry = "index"
	errorEntry = "error"
)

// largestEntry is well above any segment.
const largestEntry = 4 << 30

// A Sender writes a backup's stream.
type Sender struct {
	out  *tar.Writer
	have map[string]bool
}

// NewSender begins a stream for a receiver that has some objects already.
func NewSender(w io.Writer, have []string) *Sender {
	s := &Sender{out: tar.NewWriter(w), have: map[string]bool{}}
	for _, object := range have {
		s.have[object] = true
	}
	return s
}

func (s *Sender) send(name string, data []byte) error {
	err := s.out.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600})
	if err == nil {
		_, err = s.out.Write(data)
	}
	return err
}

// Add sends a file, unless the receiver has it.
func (s *Sender) Add(name string, file segment.File) (File, error) {
	object, err := objectName(name, file, false)
	added := File{Name: name, Object: object, Size: int64(len(file.Bytes()))}
	if err != nil || s.have[object] {
		return added, err
	}
	if _, err := objectName(name, file, true); err != nil {
		return added, err
	}
	if err := file.Fetch(0, added.Size); err != nil { // It may be in a cluster's bucket.
		return added, err
	}
	s.have[object] = true
	return added, s.send(object, file.Bytes())
}

// End ends the stream with the index, or with the reason why there is none, which it returns.
func (s *Sender) End(index *Index, failure error) error {
	var text []byte
	if failure == nil {
		index.Format, index.Time = format, index.Time.UTC().Truncate(time.Microsecond)
		sum, err := index.checksum()
		if failure = err; err == nil {
			text, failure = json.Marshal(sealed{index, sum})
		}
	}
	if failure != nil {
		return errors.Join(failure, s.send(errorEntry, []byte(failure.Error())), s.out.Close())
	}
	return errors.Join(s.send(indexEntry, text), s.out.Close())
}

// Receive stores a stream in a bucket that had some objects, and returns the backup's index and the bytes added.
func Receive(ctx context.Context, r io.Reader, to bucket.Bucket, had []string) (index *Index, added int64, err error) {
	have := map[string]bool{}
	for _, object := range had {
		have[object] = true
	}
	for in := tar.NewReader(r); ; {
		header, err := in.Next()
		if err == nil && header.Size > largestEntry {
			err = fault.New(fault.TooLarge, "%s has %d bytes", header.Name, header.Size)
		}
		var data []byte
		if err == nil {
			data = make([]byte, header.Size)
			_, err = io.ReadFull(in, data)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("the backup was cut short: %w", err)
		}
		switch header.Name {
		case errorEntry:
			return nil, 0, fmt.Errorf("the server could not finish the backup: %s", data)
		case indexEntry:
			if index, err = decodeIndex("the index", data); err != nil {
				return nil, 0, err
			}
			for _, file := range index.Files() {
				if !have[file.Object] {
					return nil, 0, fault.New(fault.Corrupt, "the server did not send %s", file.Name)
				}
			}
			return index, added, Write(ctx, to, indexPrefix+index.Name()+indexSuffix, data)
		}
		if err := verify(header.Name, bucket.InMemory(data)); err != nil {
			return nil, 0, err
		}
		if err := Write(ctx, to, header.Name, data); err != nil {
			return nil, 0, err
		}
		have[header.Name], added = true, added+header.Size
	}
}
