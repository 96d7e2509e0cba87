// Package xlsxdoc turns a sheet of an Excel workbook into CSV, so that its title, header and types are found by the
// same rules.
package xlsxdoc

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
)

// maxSize limits a workbook, since the library holds its compressed bytes in memory.
const maxSize = 256 << 20

// ToCSV writes a sheet, by default the first that is visible, with a line for each of its rows and what formulas last
// gave. A note says which sheets were left.
func ToCSV(ctx context.Context, w io.Writer, book *io.SectionReader, sheet, tempDir string) (note string, err error) {
	if book.Size() > maxSize {
		return "", fault.New(fault.TooLarge, "a workbook may have %d MiB; save the sheet as CSV", maxSize>>20)
	}
	limit := record.Expanded(book.Size() / 50)
	f, err := excelize.OpenReader(book, excelize.Options{UnzipSizeLimit: limit, TmpDir: tempDir})
	if err != nil {
		return "", fault.New(fault.Invalid, "the input is not an xlsx workbook that can be read (a zip archive must be unpacked first): %.200v", err)
	}
	defer func() { err = cmp.Or(err, f.Close()) }()
	sheets := f.GetSheetList()
	if sheet == "" && len(sheets) > 0 {
		sheet = sheets[max(0, slices.IndexFunc(sheets, func(name string) bool {
			visible, _ := f.GetSheetVisible(name) // It fails only for a name that is no sheet's.
			return visible
		}))]
		if len(sheets) > 1 {
			note = fmt.Sprintf("only the sheet %q was read, of %.300q; --sheet names another", sheet, sheets)
		}
	} else if len(sheets) == 0 {
		return "", fault.New(fault.Invalid, "the input is a zip archive with no sheets; unpack it first")
	} else if !slices.Contains(sheets, sheet) {
		return "", fault.New(fault.Invalid, "there is no sheet %.60q; the sheets are %.300q", sheet, sheets)
	}
	if err := restyle(f); err != nil {
		return "", err
	}
	// Rows stop at their last filled cell, so the first pass finds the width to pad them to.
	width, written := 0, int64(0)
	if err := eachRow(ctx, f, sheet, true, func(cells []string) error { width = max(width, len(cells)); return nil }); err != nil {
		return "", err
	}
	out := csv.NewWriter(w)
	err = eachRow(ctx, f, sheet, false, func(cells []string) error {
		if len(cells) > 0 {
			cells = append(cells, make([]string, max(0, width-len(cells)))...)
		}
		for _, cell := range cells {
			if written += int64(len(cell)) + 1; written > limit {
				return record.ErrExpansion
			}
		}
		return out.Write(cells)
	})
	out.Flush()
	return note, cmp.Or(err, out.Error())
}

func eachRow(ctx context.Context, f *excelize.File, sheet string, raw bool, visit func([]string) error) error {
	rows, err := f.Rows(sheet)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		var cells []string
		if cells, err = rows.Columns(excelize.Options{RawCellValue: raw}); err == nil {
			err = cmp.Or(visit(cells), ctx.Err())
		}
	}
	return cmp.Or(err, rows.Error(), rows.Close())
}

// Codes of number formats.
const (
	dateCode  = "yyyy-mm-dd"
	clockCode = "hh:mm:ss"
)

var decoration = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`)

// plainCode returns the format that shows what a style's cells mean, or "" for a bare number.
func plainCode(s *excelize.Style) string {
	id := s.NumFmt
	date := id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58
	clock := id >= 18 && id <= 22 || id >= 32 && id <= 35 || id == 45 || id == 47
	if s.CustomNumFmt != nil {
		code := strings.ToLower(*s.CustomNumFmt)
		if strings.HasPrefix(code, "00") && strings.Trim(code, "0-") == "" { // A postal code, say, with its leading zeros.
			return code
		} else if strings.Contains(code, "[h") || strings.Contains(code, "[m]") { // A length of time, in days.
			return ""
		}
		code = decoration.ReplaceAllString(code, "")
		date, clock = strings.ContainsAny(code, "yd"), strings.ContainsAny(code, "hs")
	}
	switch {
	case date && clock:
		return dateCode + " " + clockCode
	case date:
		return dateCode
	case clock:
		return clockCode
	}
	return ""
}

// restyle makes the workbook in memory show dates in ISO form, and numbers without rounding or signs of currency. The
// library's streaming reader gives only what a cell shows, and not its style.
func restyle(f *excelize.File) error {
	if f.Styles == nil || f.Styles.CellXfs == nil {
		return nil
	}
	styles := f.Styles.CellXfs
	formats, wanted := map[string]*int{"": new(-1)}, make([]*int, len(styles.Xf))
	for i := range wanted {
		style, err := f.GetStyle(i)
		if err != nil {
			return err
		}
		code := plainCode(style)
		if formats[code] == nil {
			made, err := f.NewStyle(&excelize.Style{CustomNumFmt: &code})
			if err != nil {
				return err
			}
			formats[code] = styles.Xf[made].NumFmtID
		}
		wanted[i] = formats[code]
	}
	for i, id := range wanted {
		styles.Xf[i].NumFmtID = id
	}
	return nil
}
