package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/basalt-db/basalt/internal/fault"
)

// readAhead is small beside a chunk, so that most reads pass the buffer by.
const readAhead = 64 << 10

// openText returns the UTF-8 text in r, undoing gzip and whatever a byte order mark announces.
func openText(r io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(r, readAhead)
	head, err := peek(in)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		var unzipped *gzip.Reader
		if unzipped, err = gzip.NewReader(in); err == nil {
			in = bufio.NewReader(unzipped)
			head, err = peek(in)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Reader(in), nil
	case string(head) == "\ufeff":
		_, err = in.Discard(len(head))
	}
	return in, err
}

// peek returns up to three bytes, enough for any mark.
func peek(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(3)
	if errors.Is(err, io.EOF) {
		return head, nil
	}
	return head, err
}

// inputError blames the sender for input that cannot be read, unless the error has a kind already.
func inputError(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.KindOf(err) != fault.Internal:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.New(fault.Invalid, "the input is cut short")
	}
	return fault.New(fault.Invalid, "the input cannot be read: %v", err)
}
