package pattern

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

type opcode uint8

const (
	opFail    opcode = iota
	opMatch          // The end of the pattern.
	opSkip           // Goes on.
	opText           // Takes the text.
	opChar           // Takes a character of the source's class.
	opRun            // Takes as many characters as it can, by the opChar at next, and then gives them back one by one.
	opChoice         // Tries next, and then other.
	opCapture        // Notes the position.
	opAssert         // Tests what is on either side.
)

// byteSet is indexed by a byte, or by atEnd.
type byteSet [atEnd + 1]bool

// atEnd stands for the byte after a text's last.
const atEnd = 256

type instruction struct {
	op          opcode
	next, other *instruction
	source      *syntax.Inst
	text        string // For opText. For opChar, if it is not empty, the one ASCII character that is not in the class.
	allWide     bool   // The class has every character that is not ASCII.

	// starts has each byte with which the rest of a match can start here, and no byte from inside a character. For opChar
	// it is exact about ASCII.
	starts byteSet
}

// translate returns the instructions of a program, in its order.
func translate(p *syntax.Prog) []instruction {
	out := make([]instruction, len(p.Inst))
	for i := range out {
		in, source := &out[i], &p.Inst[i]
		in.source, in.next = source, &out[source.Out]
		switch source.Op {
		case syntax.InstMatch:
			in.op = opMatch
			in.allow(0, atEnd)
		case syntax.InstNop:
			in.op = opSkip
		case syntax.InstCapture:
			in.op = opCapture
		case syntax.InstEmptyWidth:
			in.op = opAssert
		case syntax.InstAlt, syntax.InstAltMatch:
			in.op, in.other = opChoice, &out[source.Arg]
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			in.classify()
		}
	}
	for i := range out {
		if in := &out[i]; in.op == opChoice && in.next.op == opChar && in.next.next == in {
			in.op = opRun
		}
	}
	for i := range out {
		out[i].joinText(out)
	}
	for grown := true; grown; {
		grown = false
		for i := range out {
			grown = out[i].inherit() || grown
		}
	}
	return out
}

func (in *instruction) allow(first, last int) {
	for b := first; b <= last; b++ {
		in.starts[b] = b == atEnd || utf8.RuneStart(byte(b))
	}
}

// classify makes an opChar.
func (in *instruction) classify() {
	in.op = opChar
	var others []byte
	for b := range rune(utf8.RuneSelf) {
		if in.starts[b] = in.source.MatchRune(b); !in.starts[b] {
			others = append(others, byte(b))
		}
	}
	runes, last := in.source.Rune, len(in.source.Rune)-1
	if last < 0 {
		return
	}
	if runes[last] >= utf8.RuneSelf || syntax.Flags(in.source.Arg)&syntax.FoldCase != 0 {
		in.allow(utf8.RuneSelf, atEnd-1)
	}
	if in.allWide = last > 0 && runes[last] == utf8.MaxRune && runes[last-1] <= utf8.RuneSelf; in.allWide && len(others) == 1 {
		in.text = string(others)
	}
}

// joinText makes an opText of several single characters in a row.
func (in *instruction) joinText(all []instruction) {
	var text strings.Builder
	end, count := in, 0
	for ; end.source.Op == syntax.InstRune1 && utf8.ValidRune(end.source.Rune[0]); end, count = &all[end.source.Out], count+1 {
		text.WriteRune(end.source.Rune[0])
	}
	if count > 1 {
		in.op, in.text, in.next = opText, text.String(), end
	}
}

// inherit adds to an instruction that takes no text the starts of those that follow it, and reports whether any was new.
func (in *instruction) inherit() bool {
	if in.op == opFail || in.op == opMatch || in.op == opText || in.op == opChar {
		return false
	}
	before := in.starts
	switch {
	case in.op == opAssert && syntax.EmptyOp(in.source.Arg) == syntax.EmptyEndText:
		in.starts[atEnd] = in.next.starts[atEnd]
	case in.other == nil:
		in.starts = in.next.starts
	default:
		for b := range in.starts {
			in.starts[b] = in.next.starts[b] || in.other.starts[b]
		}
	}
	return in.starts != before
}
