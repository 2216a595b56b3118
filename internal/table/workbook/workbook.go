// Package workbook lets package table read Excel's .xlsx files. Import it for that effect.
package workbook

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/holdfast/holdfast/internal/table"
)

// maxUnzipped bounds a workbook's parts, and the text of its sheet.
const maxUnzipped = 2 << 30

func init() { table.Register("PK\x03\x04", convert) }

// convert writes a sheet as CSV, so that its titles, units and totals are found as in any table.
func convert(file []byte, sheet string, opts table.Options) (converted *table.Converted, err error) {
	defer func() {
		if failure := recover(); failure != nil { // the library trusts its input
			err = fmt.Errorf("the workbook is damaged: %v", failure)
		}
	}()
	book, err := excelize.OpenReader(bytes.NewReader(file), excelize.Options{UnzipSizeLimit: maxUnzipped, UnzipXMLSizeLimit: maxUnzipped})
	if err != nil {
		return nil, fmt.Errorf("this zip archive is no .xlsx workbook, or is damaged or past the limit of 2 GiB (%w): unpack it, or save it as CSV", err)
	}
	defer book.Close()
	sheet, others, err := chooseSheet(book, sheet, opts)
	if err != nil {
		return nil, err
	}
	text, err := sheetText(book, sheet, math.MaxInt)
	if err != nil {
		return nil, fmt.Errorf("sheet %q: %w", sheet, err)
	}
	converted = &table.Converted{Format: fmt.Sprintf("the sheet %q of a workbook", sheet), Text: func() io.Reader { return bytes.NewReader(text) }}
	if len(others) > 0 {
		converted.Notes = []string{fmt.Sprintf("reading the sheet %q, and not %s: name another as FILE#SHEET", sheet, table.List(others))}
	}
	return converted, nil
}

// chooseSheet takes the sheet that was named, or else the first with the most
// expected columns, or with the most numbers at its top. It lists the others that hold something.
func chooseSheet(book *excelize.File, named string, opts table.Options) (best string, others []string, err error) {
	sheets := book.GetSheetList()
	if len(sheets) == 0 {
		return "", nil, errors.New("this zip archive is no .xlsx workbook: unpack it, or save it as CSV")
	}
	if named != "" {
		i, err := table.Find(sheets, named)
		if err != nil {
			return "", nil, fmt.Errorf("no sheet %q: the sheets are %s", named, table.List(sheets))
		}
		return sheets[i], nil, nil
	}
	const topRows, fullSheet = 300, 20
	best, bestScore := sheets[0], -1
	for _, sheet := range sheets {
		if visible, _ := book.GetSheetVisible(sheet); !visible || len(sheets) == 1 {
			continue
		}
		text, _ := sheetText(book, sheet, topRows)
		r, err := table.NewReader(bytes.NewReader(text), table.Options{Expect: opts.Expect, Whole: true})
		if err != nil {
			continue
		}
		score, index := 0, table.NewIndex(r.Columns())
		for row, err := r.Next(); err == nil && score < fullSheet; row, err = r.Next() {
			if _, problem := row.Number(len(r.Columns()) - 1); problem == table.OK || row.Err == nil && len(r.Columns()) > 2 {
				score++
			}
		}
		for _, name := range opts.Expect {
			if index.Has(name) {
				score += fullSheet + 1
			}
		}
		if others = append(others, sheet); score > bestScore {
			best, bestScore = sheet, score
		}
	}
	return best, slices.DeleteFunc(others, func(sheet string) bool { return sheet == best }), nil
}

// look is how a cell's number is shown.
type look uint8

const (
	unseen look = iota
	plain
	date
	clock
	percent
	boolean
)

// lookOf compares a stored number with the text that the sheet shows for it.
func lookOf(stored float64, shown string) look {
	_, isBoolean := table.Boolean([]byte(shown))
	_, isClock := new(table.Dates).TimeOfDay([]byte(shown))
	switch {
	case isBoolean && len(shown) > 1:
		return boolean
	case strings.HasSuffix(shown, "%"):
		return percent
	case stored < 1 && (isClock || strings.Contains(shown, ":")):
		return clock
	case isClock || table.IsDate([]byte(shown)) || stored > 1e4 && stored < 1e5 && hasDateMarks(shown):
		return date
	}
	return plain
}

// hasDateMarks finds the marks of any language's dates, which stand between digits or beside a month's name.
func hasDateMarks(shown string) bool {
	inner := strings.TrimLeft(shown, "-+($€£¥ ")
	marks := strings.IndexAny(inner, "-/:年月")
	return marks > 0 && strings.ContainsAny(inner[marks:], "0123456789") && !strings.Contains(inner, "E-") ||
		slices.ContainsFunc(strings.FieldsFunc(shown, func(r rune) bool { return r < 'A' }), func(word string) bool { return table.Month([]byte(word)) > 0 })
}

// sheetText gives the numbers as they are stored, without the rounding of their
// formats. Formatting is slow, so it stops once the top rows have shown how each column looks.
func sheetText(book *excelize.File, sheet string, mostRows int) ([]byte, error) {
	const topRows = 500
	stored, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	shown, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	defer shown.Close()
	props, err := book.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	var rows [][]string
	var looks []look
	width, cellCount, formatted := 0, 0, 0
	for len(rows) < mostRows && stored.Next() {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return nil, err
		}
		var texts []string
		width = max(width, len(cells))
		looks = append(looks, make([]look, width-len(looks))...)
		for column, cell := range cells {
			number, err := strconv.ParseFloat(cell, 64)
			if err != nil {
				continue
			}
			if texts == nil && (len(rows) < topRows || looks[column] == unseen) {
				for ; formatted <= len(rows) && shown.Next(); formatted++ {
					if texts, err = shown.Columns(); err != nil {
						return nil, err
					}
				}
			}
			if column < len(texts) {
				looks[column] = lookOf(number, texts[column])
			}
			cells[column] = spell(cell, number, looks[column], props.Date1904 != nil && *props.Date1904)
		}
		if rows, cellCount = append(rows, cells), (len(rows)+1)*width; width > table.MaxColumns || cellCount > maxUnzipped/8 {
			return nil, errors.New("it has more than the limit of 10,000 columns or 268,435,456 cells")
		}
	}
	return asCSV(rows, width), stored.Error()
}

func spell(cell string, number float64, as look, from1904 bool) string {
	const day = 24 * time.Hour
	switch as {
	case boolean:
		return strings.ToUpper(strconv.FormatBool(number != 0))
	case percent:
		return strconv.FormatFloat(100*number, 'g', 15, 64) + "%"
	case clock:
		return time.Time{}.Add(time.Duration(number * float64(day)).Round(time.Millisecond)).Format("15:04:05.999")
	case date:
		// The library rounds away parts of a second.
		whole, part := math.Modf(number)
		if t, err := excelize.ExcelDateToTime(whole, from1904); err == nil && part == 0 {
			return t.Format(time.DateOnly)
		} else if err == nil {
			return t.Add(time.Duration(part * float64(day)).Round(time.Millisecond)).Format("2006-01-02 15:04:05.999")
		}
	default:
		if len(cell) > 16 && strings.Contains(cell, ".") { // 0.1 may be stored as 0.10000000000000001
			return strconv.FormatFloat(number, 'g', -1, 64)
		}
	}
	return cell
}

// asCSV gives every row the same width, and leaves out the empty columns on the left.
func asCSV(rows [][]string, width int) []byte {
	margin := width
	for _, cells := range rows {
		if first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" }); first >= 0 {
			margin = min(margin, first)
		}
	}
	var text bytes.Buffer
	w, line := csv.NewWriter(&text), make([]string, width)
	for _, cells := range rows {
		clear(line[copy(line, cells):])
		_ = w.Write(line[margin:]) // a buffer takes everything
	}
	w.Flush()
	return text.Bytes()
}
