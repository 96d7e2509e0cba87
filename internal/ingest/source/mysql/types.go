package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/value"
)

// A column reads values. A copy selects each in the form that the log has it, so that one function decodes both.
type column struct {
	name, kind, declared, charset, width string // From the catalog.

	selected string
	decode   func(raw string) value.Value
	bits     int                     // Of an unsigned integer, which the log may give as signed.
	text     func(raw string) string // From the character set to UTF-8.
	labels   []string                // Of an enum or a set.
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func (s *session) prepare(c *column) (err error) {
	if strings.Contains(c.declared, "COMPRESSED*/") || strings.Contains(c.declared, "mariadb-5.3") {
		return fmt.Errorf("the log of a %s cannot be read; redefine the column with ALTER TABLE … MODIFY", c.declared)
	} else if c.text, err = s.charset(c.charset); err != nil {
		return err
	}
	c.selected = quote(c.name)
	switch c.kind {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		if c.decode = integer; strings.Contains(c.declared, "unsigned") {
			c.bits = integerBits[c.kind]
		}
	case "bit":
		c.selected, c.decode, c.bits = c.selected+" + 0", integer, 64
	case "decimal":
		c.selected, c.decode = c.selected+" + 0", mirror.Decimal // Without ZEROFILL's zeros.
	case "float", "double": // The sum is a double, which is printed with all its digits.
		if c.selected, c.decode = c.selected+" + 0e0", double; c.kind == "float" {
			c.decode = single
		}
	case "date":
		c.decode = temporal(value.Date)
	case "datetime":
		c.decode = temporal(value.Datetime)
	case "timestamp":
		c.decode = temporal(value.Timestamp)
	case "time":
		c.decode = clock
	case "json":
		c.decode = func(raw string) value.Value {
			if raw == "" {
				return value.NewNull()
			}
			return mirror.JSON(c.text(raw))
		}
	case "enum", "set":
		return s.prepareLabels(c)
	case "vector":
		c.decode = vector
	case "uuid":
		c.decode = func(raw string) value.Value {
			return value.NewString(string(value.AppendUUID(nil, [16]byte([]byte(pad(raw, 16))))))
		}
	case "inet4", "inet6":
		size := map[string]int{"inet4": 4, "inet6": 16}[c.kind]
		c.decode = func(raw string) value.Value {
			address, _ := netip.AddrFromSlice([]byte(pad(raw, size)))
			return value.NewString(address.String())
		}
	case "char":
		c.decode = func(raw string) value.Value { return value.NewString(strings.TrimRight(c.text(raw), " ")) }
	case "binary":
		size, _ := strconv.Atoi(c.width)
		c.decode = func(raw string) value.Value { return value.NewText(value.Bytes, pad(raw, size)) }
	default:
		if c.decode = func(raw string) value.Value { return value.NewString(c.text(raw)) }; c.charset == "" {
			c.decode = func(raw string) value.Value { return value.NewText(value.Bytes, raw) }
		}
	}
	return nil
}

// logged returns a value that the log's parser gave. It reports false for a sort that it does not know.
func (c *column) logged(v any) (value.Value, bool) {
	var n int64
	switch v := v.(type) {
	case nil:
		return value.NewNull(), true
	case string:
		return c.decode(v), true
	case []byte:
		return c.decode(value.Borrow(v)), true
	case float32:
		return shortest(v), true
	case float64:
		return value.NewFloat(v), true
	case int:
		n = int64(v)
	case int8:
		n = int64(v)
	case int16:
		n = int64(v)
	case int32:
		n = int64(v)
	case int64:
		n = v
	case uint8:
		n = int64(v)
	case uint16:
		n = int64(v)
	case uint32:
		n = int64(v)
	case uint64:
		n = int64(v)
	default:
		return value.Value{}, false
	}
	switch {
	case c.labels != nil:
		return c.chosen(uint64(n))
	case n >= 0 || c.bits == 0:
		return value.NewInt(n), true
	case c.bits < 64:
		return value.NewInt(n & (1<<c.bits - 1)), true
	}
	return integer(strconv.FormatUint(uint64(n), 10)), true
}

// pad restores the zero bytes that the log leaves off a value of fixed size.
func pad(raw string, size int) string { return raw + strings.Repeat("\x00", max(0, size-len(raw))) }

func integer(text string) value.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.NewInt(n)
	}
	return mirror.Decimal(text)
}

func double(text string) value.Value {
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return value.NewFloat(f)
	}
	return value.NewString(text)
}

func single(text string) value.Value {
	if f, ok := double(text).AsFloat(); ok {
		return shortest(float32(f))
	}
	return value.NewString(text)
}

// shortest widens a float by its digits, so that 0.1 stays 0.1.
func shortest(f float32) value.Value { return double(strconv.FormatFloat(float64(f), 'g', -1, 32)) }

func temporal(kind value.Kind) func(string) value.Value {
	return func(text string) value.Value { return mirror.Temporal(kind, text) }
}

// clock reads a TIME, which outside one day is a length of time.
func clock(text string) value.Value {
	if len(text) > 2 && text[0] != '-' && text[2] == ':' && text < "24" {
		return mirror.Temporal(value.Time, text)
	} else if v, ok := value.ParseInterval(text); ok {
		return v
	}
	return value.NewString(text)
}

func vector(raw string) value.Value {
	elems := make([]value.Value, len(raw)/4)
	for i := range elems {
		elems[i] = shortest(math.Float32frombits(binary.LittleEndian.Uint32([]byte(raw[4*i : 4*i+4]))))
	}
	return value.NewArray(elems)
}

var (
	label    = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	unescape = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

func (s *session) prepareLabels(c *column) error {
	for _, m := range label.FindAllStringSubmatch(c.declared, -1) {
		c.labels = append(c.labels, unescape.Replace(m[1]))
	}
	// The catalog shows a character of four bytes as a question mark.
	if c.charset == "utf8mb4" && strings.Contains(c.declared, "?") && s.variables["binlog_row_metadata"] != "FULL" {
		return errors.New("only the log can say what its labels are; run SET GLOBAL binlog_row_metadata = 'FULL', and set it in the server's configuration too")
	}
	c.decode = func(raw string) value.Value {
		if c.kind == "enum" {
			return value.NewString(c.text(raw))
		}
		var elems []value.Value
		for member := range strings.FieldsFuncSeq(c.text(raw), func(r rune) bool { return r == ',' }) {
			elems = append(elems, value.NewString(member))
		}
		return value.NewArray(elems)
	}
	return nil
}

// chosen returns an enum by its number from 1, or a set by its bits.
func (c *column) chosen(n uint64) (value.Value, bool) {
	if c.kind == "enum" {
		if n == 0 || n > uint64(len(c.labels)) {
			return value.NewString(""), n == 0
		}
		return value.NewString(c.labels[n-1]), true
	}
	var elems []value.Value
	for i, member := range c.labels {
		if n>>i&1 != 0 && member != "" {
			elems = append(elems, value.NewString(member))
		}
	}
	return value.NewArray(elems), n>>len(c.labels) == 0
}

var wide = map[string]encoding.Encoding{
	"ucs2": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "utf16": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf32": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	"gb2312": simplifiedchinese.GBK, "gbk": simplifiedchinese.GBK, "gb18030": simplifiedchinese.GB18030, "big5": traditionalchinese.Big5,
	"sjis": japanese.ShiftJIS, "cp932": japanese.ShiftJIS, "ujis": japanese.EUCJP, "eucjpms": japanese.EUCJP, "euckr": korean.EUCKR,
}

// charset returns the conversion from a character set. The server itself says what the bytes of a one-byte set mean.
func (s *session) charset(name string) (func(string) string, error) {
	if name == "" || name == "binary" || strings.HasPrefix(name, "utf8") {
		return func(raw string) string { return strings.ToValidUTF8(raw, "\ufffd") }, nil
	} else if e := wide[name]; e != nil {
		return func(raw string) string {
			text, _ := e.NewDecoder().String(raw) // What is invalid becomes U+FFFD.
			return text
		}, nil
	}
	var all [256]byte
	for i := range all {
		all[i] = byte(i)
	}
	rows, err := s.query(fmt.Sprintf("SELECT CONVERT(CONVERT(x'%x' USING %s) USING utf8mb4)", all, quote(name)))
	if err != nil {
		return nil, err
	}
	runes := []rune(rows[0][0])
	if len(runes) != len(all) {
		return nil, fmt.Errorf("the character set %s cannot be read; convert the column to utf8mb4", name)
	}
	return func(raw string) string {
		text := make([]byte, 0, len(raw))
		for i := range len(raw) {
			text = utf8.AppendRune(text, runes[raw[i]])
		}
		return value.Borrow(text)
	}, nil
}
