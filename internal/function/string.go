package function

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

const stringFamily family = "Strings"

func init() {
	const f = stringFamily
	joinAny := fnRow(concat, anyParam)
	f.scalar("||", "a || b", "Joins strings, bytes, arrays or objects. What meets a string becomes text, and what meets an array an element.",
		"'a' || 1", `"a1"`, gives[string](loop(joinStrings, paramFor(value.String), paramFor(value.String))), fn2(joinBytes).exactly(), fn2(joinValues))
	f.scalar("concat", "(x, ...)", "Joins its arguments as text, skipping nulls. Arrays alone give an array.", "CONCAT('a', NULL, 1)", `"a1"`,
		loop(func(c *Call) error {
			if c.Args[0].Kind == value.String && alike(c.Args) {
				return joinStrings(c)
			}
			return joinAny.run(c)
		}, anyParam).repeated(1)).takesNulls()
	f.scalar("concat_ws", "(separator, x, ...)", "Joins the arguments that are not null, as text.", "CONCAT_WS('-', 'a', NULL, 1)", `"a-1"`,
		fnRow(func(c *Call, args []value.Value) (string, error) {
			if args[0].IsNull() {
				return "", errNull
			} else if args[0].Kind() != value.String {
				return "", problemf("the separator must be a string, not %s", args[0].Kind())
			}
			return c.joinTexts(args[1:], args[0].Text())
		}, anyParam).repeated(2)).takesNulls()
	f.scalar("length char_length character_length", "(x)", "Counts characters, bytes, elements or members.", "LENGTH('año')", "3",
		pure1(characters), pure1(byteLength), pure1(func(a array) int64 { return int64(len(a.Elems())) }),
		pure1(func(o object) int64 { return int64(len(o.Members())) }))
	f.scalar("octet_length", "(s)", "Counts bytes.", "OCTET_LENGTH('año')", "4", pure1(func(s string) int64 { return int64(len(s)) }), pure1(byteLength))
	f.scalar("bit_length", "(s)", "Counts bits.", "BIT_LENGTH('a')", "8", pure1(func(b blob) int64 { return 8 * byteLength(b) }))
	f.scalar("lower lcase", "(s)", "Lower case.", "LOWER('AÑO')", `"año"`, lowerCase.overload())
	f.scalar("upper ucase", "(s)", "Upper case.", "UPPER('año')", `"AÑO"`, upperCase.overload())
	f.scalar("initcap", "(s)", "Each word's first letter in upper case, and the rest in lower.", "INITCAP('hi THERE')", `"Hi There"`, fn1(initcap))
	f.scalar("trim btrim", "(s[, characters])", "Removes the characters, by default spaces, from both ends.", "TRIM('xxaxx', 'x')", `"a"`,
		pure2(strings.Trim).or(value.NewString(" ")))
	f.scalar("ltrim", "(s[, characters])", "Trims the start.", "LTRIM('  a ')", `"a "`, pure2(strings.TrimLeft).or(value.NewString(" ")))
	f.scalar("rtrim", "(s[, characters])", "Trims the end.", "RTRIM('  a ')", `"  a"`, pure2(strings.TrimRight).or(value.NewString(" ")))
	f.scalar("substr substring", "(s, start[, length]), SUBSTRING(s FROM start [FOR length])",
		"Part of a string or bytes. Positions below 1 lie before the start.", "SUBSTR('basalt', 3, 3)", `"sal"`,
		pure2(func(s string, start int64) string { return s[offsetOf(s, max(start, 1)-1):] }), fn3(substring),
		pure2(func(b blob, start int64) blob { return b[min(max(start, 1)-1, byteLength(b)):] }),
		fn3(func(_ *Call, b blob, start, length int64) (blob, error) {
			skip, take, err := substringBounds(start, length)
			b = b[min(skip, byteLength(b)):]
			return b[:min(take, byteLength(b))], err
		}))
	f.scalar("left", "(s, n)", "The first n characters, or all but the last -n.", "LEFT('basalt', 2)", `"ba"`,
		pure2(func(s string, n int64) string {
			if n < 0 {
				n += characters(s)
			}
			return s[:offsetOf(s, n)]
		}))
	f.scalar("right", "(s, n)", "The last n characters, or all but the first -n.", "RIGHT('basalt', 2)", `"lt"`,
		pure2(func(s string, n int64) string {
			if n < 0 {
				return s[offsetOf(s, -max(n, -math.MaxInt64)):]
			}
			return s[offsetOf(s, characters(s)-n):]
		}))
	f.scalar("overlay", "(s, with, start[, length])", "Puts a string in place of some characters, by default as many as it has.",
		"OVERLAY('basalt', 'co', 1, 3)", `"coalt"`, fn4(overlay),
		fn3(func(c *Call, s, with string, start int64) (string, error) {
			return overlay(c, s, with, start, characters(with))
		}))
	f.scalar("strpos instr", "(s, part), POSITION(part IN s)", "Where part first occurs, or 0.", "STRPOS('basalt', 'a')", "2",
		pure2(func(s, part string) int64 { return positionAt(s, strings.Index(s, part)) }),
		pure2(func(b, part blob) int64 { return int64(strings.Index(string(b), string(part))) + 1 }))
	f.scalar("strrpos", "(s, part)", "Where part last occurs, or 0.", "STRRPOS('basalt', 'a')", "4",
		pure2(func(s, part string) int64 { return positionAt(s, strings.LastIndex(s, part)) }))
	f.scalar("starts_with", "(s, prefix)", "Whether s starts so.", "STARTS_WITH('basalt', 'ba')", "true",
		pure2(func(s, prefix string) truth { return truthOf(strings.HasPrefix(s, prefix)) }))
	f.scalar("ends_with", "(s, suffix)", "Whether s ends so.", "ENDS_WITH('basalt', 'ba')", "false",
		pure2(func(s, suffix string) truth { return truthOf(strings.HasSuffix(s, suffix)) }))
	f.scalar("replace", "(s, old[, new])", "Replaces or removes every occurrence.", "REPLACE('basalt', 'a', 'o')", `"bosolt"`, fn3(replace).or(value.NewString("")))
	f.scalar("lpad", "(s, n[, fill])", "Fills at the start, by default with spaces, or cuts, to n characters.", "LPAD('7', 3, '0')", `"007"`, padding(true))
	f.scalar("rpad", "(s, n[, fill])", "Fills at the end, or cuts, to n characters.", "RPAD('a', 4, 'xy')", `"axyx"`, padding(false))
	f.scalar("repeat", "(x, n)", "A string n times over. Anything else gives an array of n copies.", "REPEAT('ab', 2)", `"abab"`,
		fn2(func(c *Call, s string, n int64) (string, error) {
			if err := fits(n, len(s)); err != nil {
				return "", err
			}
			return c.text(appendCycle(c.buffer(), s, int(max(n, 0))*len(s)))
		}), fn2(repeatElement))
	f.scalar("reverse", "(x)", "Characters, bytes or elements in the opposite order.", "REVERSE('año')", `"oña"`, fn1(reverseString),
		fn1(func(c *Call, b blob) (blob, error) { return c.blob(reversed(append(c.buffer(), b...))) }),
		fn1(func(c *Call, a array) (array, error) { return c.array(reversed(append(c.elements(), a.Elems()...))) }))
}

func byteLength(b blob) int64 { return int64(len(b)) }

func reversed[T any](s []T) []T { slices.Reverse(s); return s }

// topBits has the bit of each byte of a word that no ASCII character has.
const topBits = 0x8080808080808080

// asciiPrefix returns how many bytes come before the first that is not ASCII.
func asciiPrefix(s string) (n int) {
	b := bytesOf(s)
	for n+8 <= len(b) && binary.LittleEndian.Uint64(b[n:])&topBits == 0 {
		n += 8
	}
	for n < len(b) && b[n] < utf8.RuneSelf {
		n++
	}
	return n
}

// characters counts the bytes that do not continue a character, whose top bits are 10.
func characters(s string) int64 {
	b, n := bytesOf(s), len(s)
	continuing := func(word uint64) int { return bits.OnesCount64(word &^ (word << 1) & topBits) }
	if len(b) < 8 {
		for _, c := range b {
			n -= int(bit(!utf8.RuneStart(c)))
		}
		return int64(n)
	}
	last := binary.LittleEndian.Uint64(b[len(b)-8:])
	for ; len(b) > 8; b = b[8:] {
		n -= continuing(binary.LittleEndian.Uint64(b))
	}
	return int64(n - continuing(last>>((64-8*len(b))&63)))
}

// offsetOf returns the length in bytes of the first n characters, or of as many as there are.
func offsetOf(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	n = max(n, 0)
	at := min(int(n), asciiPrefix(s[:min(int(n+7)&^7, len(s))])) // Whole words are quicker to test.
	for n -= int64(at); n > 0 && at < len(s); n-- {
		_, size := utf8.DecodeRuneInString(s[at:])
		at += size
	}
	return at
}

// positionAt turns the result of a search into a position in characters.
func positionAt(s string, offset int) int64 {
	if offset < 0 {
		return 0
	}
	return characters(s[:offset]) + 1
}

func joinBytes(c *Call, a, b blob) (blob, error) {
	return c.blob(append(append(c.buffer(), a...), b...))
}

// joinStrings measures each result first, so as to copy its parts only once.
func joinStrings(c *Call) error {
	out := results[string](c)
	for i := range out {
		size := 0
		for _, v := range c.Args {
			size += len(columnOf(v, v.Texts).at(i))
		}
		if err := c.spend(size); err != nil {
			return err
		}
		joined := c.texts.take(size)[:0]
		for _, v := range c.Args {
			joined = append(joined, columnOf(v, v.Texts).at(i)...)
		}
		out[i] = value.Borrow(joined)
	}
	return nil
}

func joinValues(c *Call, a, b value.Value) (value.Value, error) {
	switch x, y := a.Kind(), b.Kind(); {
	case x == value.Array || y == value.Array:
		return c.joinArrays([]value.Value{a, b})
	case x == value.Object && y == value.Object:
		members, err := c.newMembers(len(a.Members()) + len(b.Members()))
		return value.NewObject(append(append(members, a.Members()...), b.Members()...)), err
	case x == value.String || y == value.String:
		s, err := c.joinTexts([]value.Value{a, b}, "")
		return value.NewString(s), err
	}
	return a, problemf("|| cannot be applied to (%s, %s)", a.Kind(), b.Kind())
}

// joinArrays joins arrays, taking anything else as one element.
func (c *Call) joinArrays(parts []value.Value) (value.Value, error) {
	list := c.elements()
	for _, part := range parts {
		if part.Kind() == value.Array {
			list = append(list, part.Elems()...)
		} else {
			list = append(list, part)
		}
		if err := fits(int64(len(list)), valueSize); err != nil {
			return part, err
		}
	}
	joined, err := c.array(list)
	return joined.Value, err
}

// joinTexts joins as text the parts that are not null.
func (c *Call) joinTexts(parts []value.Value, separator string) (string, error) {
	buf, between := c.buffer(), ""
	for _, part := range parts {
		if part.IsNull() {
			continue
		}
		if buf, between = value.AppendText(append(buf, between...), part), separator; len(buf) > MaxValueSize {
			return "", tooLarge()
		}
	}
	return c.text(buf)
}

func concat(c *Call, args []value.Value) (value.Value, error) {
	if !slices.ContainsFunc(args, func(v value.Value) bool { return v.Kind() != value.Array }) {
		return c.joinArrays(args)
	}
	s, err := c.joinTexts(args, "")
	return value.NewString(s), err
}

func initcap(c *Call, s string) (string, error) {
	buf, inWord := c.buffer(), false
	for _, r := range s {
		if inWord {
			r = unicode.ToLower(r)
		} else {
			r = unicode.ToUpper(r)
		}
		buf, inWord = utf8.AppendRune(buf, r), unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return c.text(buf)
}

// substringBounds returns how many characters to skip and then to take.
func substringBounds(start, length int64) (skip, take int64, err error) {
	switch {
	case length < 0:
		return 0, 0, problem("a substring's length cannot be negative")
	case start < 1:
		return 0, max(length+start, 1) - 1, nil
	}
	return start - 1, length, nil
}

func substring(_ *Call, s string, start, length int64) (string, error) {
	skip, take, err := substringBounds(start, length)
	s = s[offsetOf(s, skip):]
	return s[:offsetOf(s, take)], err
}

func overlay(c *Call, s, with string, start, length int64) (string, error) {
	if start < 1 {
		return "", problem("the start must be at least 1")
	}
	end, err := add(start-1, length)
	if err != nil {
		return "", err
	}
	return c.text(append(append(append(c.buffer(), s[:offsetOf(s, start-1)]...), with...), s[offsetOf(s, end):]...))
}

func replace(c *Call, s, old, with string) (string, error) {
	at := strings.Index(s, old)
	if at < 0 || old == "" {
		return s, nil
	}
	if growth := len(with) - len(old); fits(int64(len(s)), growth) != nil {
		if err := fits(int64(strings.Count(s, old)), growth); err != nil {
			return "", err
		}
	}
	buf := c.buffer()
	for ; at >= 0; at = strings.Index(s, old) {
		buf, s = append(append(buf, s[:at]...), with...), s[at+len(old):]
	}
	return c.text(append(buf, s...))
}

// appendCycle appends size bytes of s repeated.
func appendCycle(buf []byte, s string, size int) []byte {
	start := len(buf)
	buf = slices.Grow(buf, size)[:start+size]
	for done := copy(buf[start:], s); done < size; {
		done += copy(buf[start+done:], buf[start:start+done])
	}
	return buf
}

func padding(left bool) overload {
	return fn3(func(c *Call, s string, n int64, fill string) (string, error) {
		missing := max(n, 0) - characters(s)
		if missing <= 0 || fill == "" {
			return s[:offsetOf(s, n)], nil
		}
		width := characters(fill)
		if err := fits(missing/width, len(fill)); err != nil {
			return "", err
		}
		size := int(missing/width)*len(fill) + offsetOf(fill, missing%width)
		if left {
			return c.text(append(appendCycle(c.buffer(), fill, size), s...))
		}
		return c.text(appendCycle(append(c.buffer(), s...), fill, size))
	}).or(value.NewString(" "))
}

// footprint is the size of v for the limit. Copies share memory, but whoever stores or prints them pays for each.
func footprint(v value.Value) int {
	size := valueSize
	switch kind := v.Kind(); {
	case kind.IsText():
		size += len(v.Text())
	case kind == value.Array:
		for _, e := range v.Elems() {
			size += footprint(e)
		}
	case kind == value.Object:
		for _, m := range v.Members() {
			size += len(m.Key) + footprint(m.Value)
		}
	}
	return size
}

func repeatElement(c *Call, x value.Value, n int64) (array, error) {
	if err := fits(n, footprint(x)); err != nil {
		return array{}, err
	}
	list := c.elements()
	for range n {
		list = append(list, x)
	}
	return c.array(list)
}

func reverseString(c *Call, s string) (string, error) {
	buf := append(c.buffer(), s...)
	for at := asciiPrefix(s); at < len(s); { // Reversed twice, a character's own bytes keep their order.
		_, size := utf8.DecodeRuneInString(s[at:])
		slices.Reverse(buf[at : at+size])
		at += size
	}
	return c.text(reversed(buf))
}
