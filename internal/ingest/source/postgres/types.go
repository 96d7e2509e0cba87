package postgres

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/value"
)

// A decoder reads a value as the server prints it. What Basalt has no type for, or cannot hold exactly, stays text.
type decoder func(text string) value.Value

var decoders = map[string]decoder{
	"bool": func(text string) value.Value { return value.NewBool(text == "t") },
	"int2": integer, "int4": integer, "int8": integer, "oid": integer,
	"float4": float, "float8": float,
	"numeric": func(text string) value.Value {
		if text == "NaN" || strings.HasSuffix(text, "Infinity") {
			return float(text)
		}
		return mirror.Decimal(text)
	},
	"bytea": func(text string) value.Value {
		raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return orText(value.NewText(value.Bytes, value.Borrow(raw)), err == nil, text)
	},
	"json": mirror.JSON, "jsonb": mirror.JSON,
	"date": temporal(value.Date), "time": temporal(value.Time), "timestamp": temporal(value.Datetime), "timestamptz": temporal(value.Timestamp),
	"interval": interval,
	"vector":   vector, "halfvec": vector,
}

func orText(v value.Value, ok bool, text string) value.Value {
	if ok {
		return v
	}
	return value.NewString(text)
}

func integer(text string) value.Value {
	n, err := strconv.ParseInt(text, 10, 64)
	return orText(value.NewInt(n), err == nil, text)
}

func float(text string) value.Value {
	f, err := strconv.ParseFloat(text, 64)
	return orText(value.NewFloat(f), err == nil, text)
}

func temporal(kind value.Kind) decoder {
	return func(text string) value.Value {
		if strings.HasSuffix(text, " BC") || text == "24:00:00" {
			return value.NewString(text)
		}
		return mirror.Temporal(kind, text)
	}
}

func interval(text string) value.Value {
	const mostDays = 50_000_000 // Well within what microseconds can count.
	var i pgtype.Interval
	if err := i.Scan(text); err != nil || strings.HasSuffix(text, "infinity") {
		return value.NewString(text)
	} else if i.Months != 0 {
		return orText(value.NewWord(value.MonthInterval, int64(i.Months)), i.Days == 0 && i.Microseconds == 0, text)
	}
	fits := max(i.Days, -i.Days) < mostDays && max(i.Microseconds, -i.Microseconds) < mostDays*value.MicrosPerDay
	return orText(value.NewWord(value.MicroInterval, int64(i.Days)*value.MicrosPerDay+i.Microseconds), fits, text)
}

// vector reads pgvector's types.
func vector(text string) value.Value {
	var elems []value.Value
	for number := range strings.SplitSeq(strings.Trim(text, "[]"), ",") {
		elems = append(elems, float(number))
	}
	return value.NewArray(elems)
}

// array returns a decoder for one goroutine. Further dimensions nest, and lower bounds are not kept.
func array(element decoder) decoder {
	var texts pgtype.Array[pgtype.Text]
	plan := pgtype.NewMap().PlanScan(pgtype.TextArrayOID, pgtype.TextFormatCode, &texts)
	return func(text string) value.Value {
		if plan.Scan([]byte(text), &texts) != nil {
			return value.NewString(text)
		}
		elems := make([]value.Value, len(texts.Elements))
		for i, e := range texts.Elements {
			if elems[i] = value.NewNull(); e.Valid {
				elems[i] = element(e.String)
			}
		}
		for d := len(texts.Dims) - 1; d > 0; d-- {
			n := int(texts.Dims[d].Length)
			outer := make([]value.Value, len(elems)/n)
			for i := range outer {
				outer[i] = value.NewArray(elems[i*n : (i+1)*n])
			}
			elems = outer
		}
		return value.NewArray(elems)
	}
}

// decoder looks through domains and arrays for the decoder of a type.
func (s *session) decoder(ctx context.Context, oid string) (decoder, error) {
	rows, err := s.control.query(ctx, `SELECT typname, typbasetype, typelem, typoutput = 'array_out'::regproc AND typdelim = ',', typtype FROM pg_type WHERE oid = $1`, oid)
	if err != nil || len(rows) == 0 { // A type that has since been dropped has no row.
		return value.NewString, err
	}
	switch t := rows[0]; {
	case t[1] != "0":
		return s.decoder(ctx, t[1])
	case t[3] == "t":
		element, err := s.decoder(ctx, t[2])
		return array(element), err
	case t[4] == "b" && decoders[t[0]] != nil:
		return decoders[t[0]], nil
	}
	return value.NewString, nil
}

// A relation decodes the rows of the table.
type relation struct {
	*mirror.Layout
	decoders []decoder
}

func (s *session) newRelation(ctx context.Context, columns, types, key []string) (*relation, error) {
	layout, ok := mirror.NewLayout(columns, key)
	if !ok {
		return nil, mirror.ErrStale
	}
	r := &relation{Layout: layout}
	for _, oid := range types {
		d, err := s.decoder(ctx, oid)
		if err != nil {
			return nil, err
		}
		r.decoders = append(r.decoders, d)
	}
	return r, nil
}
