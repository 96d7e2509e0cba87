package csvdoc

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/basalt-db/basalt/internal/value"
)

// This file tells of cells that were kept as written, though they may have been meant otherwise. It looks only at the
// first rows, and decides no type.

const (
	// serialEpoch is 1970-01-01 as spreadsheets number days.
	serialEpoch = 25569
	// mostNoted is how many columns get a note.
	mostNoted = 10
)

var (
	dateName = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|datum|fecha|time|timestamp|created|updated|born)($|[^a-z])|_(at|on)$)|[a-z]Date`)
	withUnit = regexp.MustCompile(`^[-+]?\p{Sc}\pZ?-?\d[\d.,]*$|^[-+]?\d[\d.,]*(\pZ?[\p{Sc}%°]\pL?|\pZ\pL{1,4})$`)
)

// fromSerial reads a spreadsheet's number for a date, from March 1900, before which spreadsheets disagree.
func fromSerial(s string, mark byte, kind value.Kind) (value.Value, bool) {
	const first, last = 61, 2958465
	v, ok := readNumber(s, mark, value.Float)
	if !ok || !(v.Float() >= first && v.Float() <= last) || kind == value.Time {
		return v, false
	}
	days := v.Float() - serialEpoch
	if kind == value.Date {
		return value.NewWord(kind, int64(days)), days == math.Trunc(days)
	}
	return value.NewWord(kind, int64(math.Round(days*24*60*60))*value.MicrosPerSecond), kind == value.Datetime
}

// withoutZeros returns 12 for 12.0.
func withoutZeros(s string, mark byte) string {
	if i := strings.IndexByte(s, mark); i > 0 && strings.Trim(s[i+1:], "0") == "" {
		return s[:i]
	}
	return s
}

func (f *File) noteCells(head []byte, start int) {
	rows, _ := sample(f.dialect, head, start)
	for i, noted := 0, 0; i < len(f.columns) && noted < mostNoted && f.opts.Types == nil; i++ {
		var cells []string
		for _, r := range rows {
			if i < len(r.cells) && len(r.cells) >= f.needed && !isNullWord(trim(r.cells[i].text)) {
				if cells = append(cells, r.cells[i].text); f.padded && !r.cells[i].quoted {
					cells[len(cells)-1] = strings.TrimPrefix(r.cells[i].text, " ")
				}
			}
		}
		if len(cells) == 0 {
			continue
		} else if note := f.doubt(i, cells); note != "" {
			f.Notes, noted = append(f.Notes, fmt.Sprintf("column %.60q %s", f.names[i], note)), noted+1
		}
	}
}

// doubt returns what may be unexpected about a column, or "".
func (f *File) doubt(column int, cells []string) string {
	all := func(is func(string) bool) bool {
		return !slices.ContainsFunc(cells, func(s string) bool { return !is(trim(s)) })
	}
	as := func(kind string) string { return "--types " + strconv.Quote(f.names[column]+"="+kind) }
	isSerial := func(s string) bool {
		v, ok := readNumber(s, f.mark, value.Float)
		return ok && v.Float() >= serialEpoch && v.Float() < 60000
	}
	switch kind := f.columns[column].kind; {
	case kind.IsNumber() && dateName.MatchString(f.names[column]) && all(isSerial):
		return fmt.Sprintf("has numbers such as %s; if they are a spreadsheet's dates, give %s or datetime", cells[0], as("date"))
	case kind == value.Float && all(func(s string) bool { return withoutZeros(s, f.mark) != s }):
		return fmt.Sprintf("is float, since it has numbers such as %.40s; if they are all whole, %s reads them so", cells[0], as("int"))
	case kind != value.String:
		return ""
	case all(withUnit.MatchString):
		return fmt.Sprintf("is text, since its numbers have units, as in %.40q; a transformation can take those off", cells[0])
	}
	odd := slices.DeleteFunc(slices.Clone(cells), func(s string) bool {
		_, ok := readNumber(trim(s), f.mark, value.Float)
		return ok
	})
	if len(odd) > 0 && 4*len(odd) <= len(cells) {
		return fmt.Sprintf("is text, since it has %.40q among its numbers; %s refuses such rows, and --null makes one such text null", odd[0], as("float"))
	}
	for _, s := range cells {
		var hidden string
		switch {
		case trim(s) != s:
			hidden = "spaces around it"
		case strings.ContainsAny(s, "\u00a0\u202f\u200b"):
			hidden = "a no-break or zero-width space"
		case !norm.NFC.IsNormalString(s):
			hidden = "an accent as a character of its own"
		case strings.Contains(s, "\u2019"):
			hidden = "a curly apostrophe"
		default:
			continue
		}
		return fmt.Sprintf("has text with %s, %+.40q; it is kept as written, so it will not equal the same text typed plainly", hidden, s)
	}
	return ""
}
