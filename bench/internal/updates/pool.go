// Package updates is the workloads that write: upserts, patches, and queries beside or after writes.
package updates

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

const idPrefix = `{"_id":"`

// pool is a table's documents in memory, from which writes are made by copying, since the engine
// shares its cores with the benchmark. Each document starts with its _id.
type pool struct {
	data   []byte
	starts []int // Of each line, and the end of the last.
}

func readPool(table suite.Table) (*pool, error) {
	data, err := os.ReadFile(table.File)
	if err != nil {
		return nil, err
	}
	p := &pool{data: data, starts: make([]int, 1, table.Docs+1)}
	for line := range bytes.Lines(data) {
		if !bytes.HasPrefix(line, []byte(idPrefix)) || !bytes.HasSuffix(line, []byte("}\n")) {
			return nil, fmt.Errorf("%s: line %d is not a document that starts with its _id", table.File, len(p.starts))
		}
		p.starts = append(p.starts, p.starts[p.len()]+len(line))
	}
	return p, nil
}

func (p *pool) len() int { return len(p.starts) - 1 }

// split returns a document's id, and its other members with their leading comma.
func (p *pool) split(i int) (id, members []byte) {
	id, members, _ = bytes.Cut(p.data[p.starts[i]+len(idPrefix):p.starts[i+1]-len("}\n")], []byte(`"`))
	return id, members
}

// batch makes a JSON array. Each document has one of the ids, the members of the document that
// source gives for it, and the field rev.
func (p *pool) batch(ids []int, source func(int) int, rev int64) []byte {
	return p.appendBatch(make([]byte, 0, len(ids)*(len(p.data)/p.len()+64)), ids, source, rev)
}

func (p *pool) appendBatch(out []byte, ids []int, source func(int) int, rev int64) []byte {
	separator := byte('[')
	for _, i := range ids {
		id, _ := p.split(i)
		_, members := p.split(source(i))
		out = append(append(append(append(out, separator), idPrefix...), id...), '"')
		out = append(strconv.AppendInt(append(append(out, members...), `,"rev":`...), rev, 10), '}')
		separator = ','
	}
	return append(out, ']')
}

func itself(i int) int { return i }
