package value

// Kind is the type of a value. The numbers are stored in files and must not change.
type Kind uint8

// The kinds. Mixed values sort in this order, except that the numbers sort together and nulls go last.
const (
	Undefined Kind = iota
	Null
	Bool
	Int
	Float
	Decimal
	U256
	String
	Bytes
	Date          // Days since 1970-01-01.
	Time          // Microseconds since midnight.
	Datetime      // Microseconds since 1970-01-01T00:00 on a wall clock.
	Timestamp     // Microseconds since the Unix epoch.
	MicroInterval // Microseconds.
	MonthInterval // Months.
	Geography
	Array
	Object

	// Kinds counts the kinds.
	Kinds
)

var kindNames = [Kinds]string{
	"undefined", "null", "bool", "int", "float", "decimal", "u256", "string", "bytes", "date", "time", "datetime",
	"timestamp", "microsecond_interval", "month_interval", "geography", "array", "object",
}

// String returns the name that TYPEOF gives.
func (k Kind) String() string {
	if k >= Kinds {
		return "mixed"
	}
	return kindNames[k]
}

func (k Kind) in(set uint32) bool { return set>>k&1 != 0 }

// IsNull reports whether k is null or undefined.
func (k Kind) IsNull() bool { return k <= Null }

// IsWord reports whether a value of this kind is 64 bits: see [Value.Word].
func (k Kind) IsWord() bool {
	return k.in(1<<Bool | 1<<Int | 1<<Float | 1<<Date | 1<<Time | 1<<Datetime | 1<<Timestamp |
		1<<MicroInterval | 1<<MonthInterval)
}

// IsText reports whether a value of this kind is a run of bytes: see [Value.Text].
func (k Kind) IsText() bool { return k.in(1<<Decimal | 1<<U256 | 1<<String | 1<<Bytes | 1<<Geography) }

// IsNested reports whether k is array or object.
func (k Kind) IsNested() bool { return k == Array || k == Object }

// IsNumber reports whether k is one of the kinds that compare with each other by exact value.
func (k Kind) IsNumber() bool { return k >= Int && k <= U256 }

// IsTemporal reports whether k is date, time, datetime or timestamp.
func (k Kind) IsTemporal() bool { return k >= Date && k <= Timestamp }
