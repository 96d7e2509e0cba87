package db

import (
	"slices"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// PGType is a type as PostgreSQL's clients know it.
type PGType struct {
	OID     uint32
	Name    string
	Size    int16         // -1 where values differ in length.
	Holds   value.KindSet // The kinds that it can carry exactly.
	Elem    *PGType       // Set for an array.
	array   *PGType
	spelt   string // Its name in SQL.
	variety string // Its typcategory.
}

var pgTypes = map[uint32]*PGType{}

func definePGType(oid, arrayOID uint32, name, spelt, variety string, size int16, kinds ...value.Kind) *PGType {
	t := &PGType{OID: oid, Name: name, Size: size, spelt: spelt, variety: variety}
	for _, kind := range kinds {
		t.Holds |= kind.Set()
	}
	t.array = &PGType{OID: arrayOID, Name: "_" + name, Size: -1, Holds: value.Array.Set(), Elem: t, spelt: spelt + "[]", variety: "A"}
	pgTypes[oid], pgTypes[arrayOID] = t, t.array
	return t
}

// The types. Those without a name here are only ever those of parameters.
var (
	PGBool        = definePGType(16, 1000, "bool", "boolean", "B", 1, value.Bool)
	PGBytea       = definePGType(17, 1001, "bytea", "bytea", "U", -1, value.Bytes)
	PGInt8        = definePGType(20, 1016, "int8", "bigint", "N", 8, value.Int)
	PGText        = definePGType(25, 1009, "text", "text", "S", -1, value.String)
	PGJSON        = definePGType(114, 199, "json", "json", "U", -1, slices.Collect(value.AnyKind.All)...)
	PGFloat8      = definePGType(701, 1022, "float8", "double precision", "N", 8, value.Float)
	PGVarchar     = definePGType(1043, 1015, "varchar", "character varying", "S", -1, value.String)
	PGDate        = definePGType(1082, 1182, "date", "date", "D", 4, value.Date)
	PGTime        = definePGType(1083, 1183, "time", "time without time zone", "D", 8, value.Time)
	PGTimestamp   = definePGType(1114, 1115, "timestamp", "timestamp without time zone", "D", 8, value.Datetime)
	PGTimestamptz = definePGType(1184, 1185, "timestamptz", "timestamp with time zone", "D", 8, value.Timestamp)
	PGInterval    = definePGType(1186, 1187, "interval", "interval", "T", 16, value.MicroInterval, value.MonthInterval)
	PGNumeric     = definePGType(1700, 1231, "numeric", "numeric", "N", -1, value.Int, value.Float, value.Decimal, value.U256)
	PGUUID        = definePGType(2950, 2951, "uuid", "uuid", "U", 16, value.String)
	PGJSONB       = definePGType(3802, 3807, "jsonb", "jsonb", "U", -1, slices.Collect(value.AnyKind.All)...)
	PGOid         = definePGType(26, 1028, "oid", "oid", "N", 4, value.Int)
	_             = definePGType(18, 1002, "char", `"char"`, "Z", 1, value.String)
	_             = definePGType(19, 1003, "name", "name", "S", 64, value.String)
	_             = definePGType(21, 1005, "int2", "smallint", "N", 2, value.Int)
	_             = definePGType(23, 1007, "int4", "integer", "N", 4, value.Int)
	_             = definePGType(700, 1021, "float4", "real", "N", 4, value.Float)
	_             = definePGType(1042, 1014, "bpchar", "character", "S", -1, value.String)
)

// resultTypes are tried in order for the first that holds all of a column's kinds.
var resultTypes = []*PGType{PGText, PGInt8, PGFloat8, PGNumeric, PGBool, PGBytea, PGDate, PGTime, PGTimestamp, PGTimestamptz, PGInterval}

// PGTypeOf returns the type with an OID, or nil.
func PGTypeOf(oid uint32) *PGType { return pgTypes[oid] }

// pgTypeFor returns the narrowest type that holds every value of t exactly.
func pgTypeFor(t plan.Type) *PGType {
	switch {
	case t.Declared == "uuid" && t.Kinds == value.String.Set():
		return PGUUID
	case (t.Declared == "varchar" || t.Declared == "character varying") && t.Kinds == value.String.Set():
		return PGVarchar
	case t.Kinds == value.Array.Set() && t.Elem != nil:
		if elem := pgTypeFor(*t.Elem); elem != PGJSONB && elem.Elem == nil {
			return elem.array
		}
	}
	for _, candidate := range resultTypes {
		if t.Kinds&^candidate.Holds == 0 {
			return candidate
		}
	}
	return PGJSONB
}

// planType returns the type of the values that a client may send as t.
func (t *PGType) planType() plan.Type {
	switch {
	case t.Elem != nil:
		return plan.ArrayOf(t.Elem.planType())
	case t == PGUUID:
		uuid := plan.TypeOf(t.Holds)
		uuid.Declared = t.Name
		return uuid
	}
	return plan.TypeOf(t.Holds)
}

// carries reports whether t can carry v exactly.
func (t *PGType) carries(v value.Value) bool {
	if !t.Holds.Has(v.Kind()) {
		return v.IsNull()
	}
	if t == PGUUID {
		_, ok := value.ParseUUID(v.Text())
		return ok
	}
	return t.Elem == nil || !slices.ContainsFunc(v.Elems(), func(elem value.Value) bool { return !t.Elem.carries(elem) })
}
