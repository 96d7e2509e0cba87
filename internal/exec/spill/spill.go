// Package spill keeps batches of rows on disk for a query that is short of memory. They travel between nodes in
// the same form.
//
// A batch is stored as its number of rows and then each column: a byte for its form, and then its words, or the lengths
// and bytes of its texts, or each value as [value.AppendBinary] has it.
package spill

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// chunk is how many bytes a [Run] gathers before it writes them.
const chunk = 64 << 10

// The forms besides a plain vector, whose form is its kind.
const (
	anyKinds = byte(value.Kinds) + iota
	constant
)

// File is a temporary file that many runs share. It has no name, so a crash leaves nothing behind.
type File struct {
	file *os.File
	size atomic.Int64
}

// Create returns an empty file in a folder, or for "" in the system's temporary one.
func Create(dir string) (*File, error) {
	f, err := disk.Scratch(dir)
	if err != nil {
		return nil, fmt.Errorf("spilling to disk: %w", err)
	}
	return &File{file: f}, nil
}

// Size returns the bytes written.
func (f *File) Size() int64 { return f.size.Load() }

// Close frees the disk.
func (f *File) Close() error { return f.file.Close() }

// Run is a sequence of batches in a file. One goroutine writes it; after [Run.Flush] any number may read it.
type Run struct {
	File *File
	// Out, if set, stands in for File. It is given chunks of whole batches, which are valid only during the call.
	Out func(chunk []byte) error

	extents []extent
	pending []byte
	flat    vector.Vector
}

type extent struct {
	offset int64
	size   int
}

// Write adds a batch of n rows.
func (r *Run) Write(columns []*vector.Vector, n int) error {
	r.pending = binary.AppendUvarint(r.pending, uint64(n))
	for _, v := range columns {
		r.pending = r.appendVector(r.pending, v)
	}
	if len(r.pending) < chunk {
		return nil
	}
	return r.write()
}

func (r *Run) appendVector(dst []byte, v *vector.Vector) []byte {
	if v.Const {
		return appendValue(append(dst, constant), v.Value(0))
	}
	switch v = v.Flat(&r.flat); {
	case v.Tags == nil && v.Kind.IsWord():
		dst = append(dst, byte(v.Kind))
		for _, w := range v.Words {
			dst = binary.AppendVarint(dst, w)
		}
	case v.Tags == nil && v.Kind.IsText():
		dst = append(dst, byte(v.Kind))
		for _, text := range v.Texts {
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		}
	default:
		dst = append(dst, anyKinds)
		for i := range v.N {
			dst = appendValue(dst, v.Value(i))
		}
	}
	return dst
}

func appendValue(dst []byte, v value.Value) []byte {
	start := len(dst)
	dst = value.AppendBinary(append(dst, 0, 0, 0, 0), v)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func (r *Run) write() error {
	full := r.pending
	if r.pending = r.pending[:0]; r.Out != nil {
		return r.Out(full)
	}
	return r.Put(full)
}

// Put adds a chunk that another run made.
func (r *Run) Put(chunk []byte) error {
	e := extent{r.File.size.Add(int64(len(chunk))) - int64(len(chunk)), len(chunk)}
	if _, err := r.File.file.WriteAt(chunk, e.offset); err != nil {
		return fmt.Errorf("spilling to disk: %w", err)
	}
	r.extents = append(r.extents, e)
	return nil
}

// Chunks returns how many chunks are written.
func (r *Run) Chunks() int { return len(r.extents) }

// Chunk reads one chunk, into room if that is large enough.
func (r *Run) Chunk(i int, room []byte) ([]byte, error) {
	room = vector.Resize(room, r.extents[i].size)
	if _, err := r.File.file.ReadAt(room, r.extents[i].offset); err != nil {
		return nil, fmt.Errorf("reading spilled rows: %w", err)
	}
	return room, nil
}

// Flush writes what is gathered and frees the run's memory.
func (r *Run) Flush() (err error) {
	if len(r.pending) > 0 {
		err = r.write()
	}
	r.pending, r.flat = nil, vector.Vector{}
	return err
}

// Reader reads a run from its start.
type Reader struct {
	// Columns and N are the current batch, valid until the next is read.
	Columns []*vector.Vector
	N       int

	run    *Run
	next   int // Its first chunk that is not read.
	buffer []byte
	left   []byte
}

// Reader returns a reader of a flushed run whose batches have width columns.
func (r *Run) Reader(width int) *Reader {
	reader := &Reader{Columns: make([]*vector.Vector, width), run: r}
	for i := range reader.Columns {
		reader.Columns[i] = new(vector.Vector)
	}
	return reader
}

// Load makes a chunk's batches the next to be read. They borrow from it.
func (r *Reader) Load(chunk []byte) { r.left = chunk }

// Next reads a batch, and returns false at the end.
func (r *Reader) Next() (more bool, err error) {
	if len(r.left) == 0 {
		if r.next == r.run.Chunks() {
			return false, nil
		}
		if r.buffer, err = r.run.Chunk(r.next, r.buffer); err != nil {
			return false, err
		}
		r.left, r.next = r.buffer, r.next+1
	}
	r.N = r.number()
	for _, v := range r.Columns {
		if err := r.readVector(v); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *Reader) number() int {
	n, size := binary.Uvarint(r.left)
	r.left = r.left[size:]
	return int(n)
}

func (r *Reader) take(n int) (bytes []byte) {
	bytes, r.left = r.left[:n], r.left[n:]
	return bytes
}

func (r *Reader) value() (value.Value, error) {
	return value.DecodeBinary(value.Borrow(r.take(int(binary.LittleEndian.Uint32(r.take(4))))))
}

func (r *Reader) readVector(v *vector.Vector) error {
	switch form := r.take(1)[0]; {
	case form == constant:
		x, err := r.value()
		v.SetConst(x, r.N)
		return err
	case form == anyKinds:
		v.Blank(r.N)
		for i := range r.N {
			x, err := r.value()
			if err != nil {
				return err
			}
			v.Set(i, x)
		}
		v.Hoist()
	case value.Kind(form).IsWord():
		v.Reset(value.Kind(form), r.N)
		for i := range v.Words {
			w, size := binary.Varint(r.left)
			v.Words[i], r.left = w, r.left[size:]
		}
	default:
		v.Reset(value.Kind(form), r.N)
		for i := range v.Texts {
			v.Texts[i] = value.Borrow(r.take(r.number()))
		}
	}
	return nil
}
