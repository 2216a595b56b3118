// Package parquet lets package table read Parquet files. Import it for that effect.
package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/table"
)

func init() { table.Register("PAR1\x15", convert) }

// column is a leaf of the file's schema.
type column struct {
	key    []byte // its name in JSON, with the colon
	isList bool
	// present is the level of definition at which a list has an element, if only a null one.
	present int
	append  func(dst []byte, v pq.Value) []byte
}

// convert gives the rows as JSON Lines, which keeps names exact and lists whole.
func convert(data []byte, part string, _ table.Options) (converted *table.Converted, err error) {
	defer explain(&err)
	if part != "" {
		return nil, errors.New("a Parquet file has no parts to name after #")
	}
	file, err := pq.OpenFile(bytes.NewReader(data), int64(len(data)), pq.SkipBloomFilters(true), pq.SkipPageIndex(true))
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
	}
	paths := file.Schema().Columns()
	if len(paths) > table.MaxColumns {
		return nil, errors.New("the file has more than the limit of 10,000 columns")
	} else if file.NumRows() == 0 {
		return nil, errors.New("the Parquet file has no rows")
	}
	columns := make([]column, len(paths))
	for i, path := range paths {
		leaf, _ := file.Schema().Lookup(path...)
		name := strings.NewReplacer(".list.element", "", ".list.item", "", "__index_level_0__", table.RowNames).Replace(strings.Join(path, "."))
		key, _ := json.Marshal(name) // a string always can be
		columns[i] = column{key: append(key, ':'), isList: leaf.MaxRepetitionLevel > 0, present: leaf.MaxDefinitionLevel, append: appender(leaf.Node.Type())}
		if leaf.Node.Optional() {
			columns[i].present--
		}
	}
	text := func() io.Reader {
		return &lines{columns: columns, groups: file.RowGroups(), batch: make([]pq.Row, 256)}
	}
	return &table.Converted{Format: "Parquet", Text: text}, nil
}

// explain turns a panic of the library, which trusts its input, into an error.
func explain(err *error) {
	if failure := recover(); failure != nil {
		*err = fmt.Errorf("the Parquet file is damaged: %v", failure)
	}
}

// lines reads the rows as text.
type lines struct {
	columns []column
	groups  []pq.RowGroup
	rows    pq.Rows
	batch   []pq.Row
	text    bytes.Buffer
}

func (l *lines) Read(p []byte) (n int, err error) {
	defer explain(&err)
	for l.text.Len() == 0 {
		if l.rows == nil && len(l.groups) == 0 {
			return 0, io.EOF
		} else if l.rows == nil {
			l.rows, l.groups = l.groups[0].Rows(), l.groups[1:]
		}
		n, err := l.rows.ReadRows(l.batch)
		for _, row := range l.batch[:n] {
			l.text.Write(l.appendRow(l.text.AvailableBuffer(), row))
		}
		if errors.Is(err, io.EOF) || err == nil && n == 0 {
			err, l.rows = l.rows.Close(), nil
		}
		if err != nil {
			return 0, fmt.Errorf("the Parquet file is damaged: %w", err)
		}
	}
	return l.text.Read(p)
}

func (l *lines) appendRow(dst []byte, row pq.Row) []byte {
	dst = append(dst, '{')
	row.Range(func(i int, values []pq.Value) bool {
		c := &l.columns[i]
		dst = append(dst, c.key...)
		isList := c.isList && values[0].DefinitionLevel() >= c.present
		if isList {
			dst = append(dst, '[')
		}
		for _, v := range values {
			if v.IsNull() {
				dst = append(dst, "null,"...)
			} else {
				dst = append(c.append(dst, v), ',')
			}
		}
		if isList {
			dst = append(dst[:len(dst)-1], "],"...)
		}
		return true
	})
	return append(dst[:len(dst)-1], "}\n"...)
}

func appender(t pq.Type) func([]byte, pq.Value) []byte {
	var logical format.LogicalTypeValue
	if t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch logical := logical.(type) {
	case *format.TimestampType:
		layout := "2006-01-02T15:04:05.999999999"
		if logical.IsAdjustedToUTC {
			layout += "Z"
		}
		unit := int64(logical.Unit.Value.Duration())
		return func(dst []byte, v pq.Value) []byte {
			return appendTime(dst, time.Unix(v.Int64()/(1e9/unit), v.Int64()%(1e9/unit)*unit), layout)
		}
	case *format.DateType:
		return func(dst []byte, v pq.Value) []byte {
			return appendTime(dst, time.Unix(int64(v.Int32())*86400, 0), time.DateOnly)
		}
	case *format.TimeType:
		unit := logical.Unit.Value.Duration()
		return func(dst []byte, v pq.Value) []byte {
			return appendTime(dst, time.Time{}.Add(time.Duration(integer(v))*unit), "15:04:05.999999999")
		}
	case *format.DecimalType:
		return func(dst []byte, v pq.Value) []byte { return fmt.Appendf(dst, "%ve%d", unscaled(v), -logical.Scale) }
	case *format.Float16Type:
		return func(dst []byte, v pq.Value) []byte {
			return strconv.AppendFloat(dst, float64(array.FromHalf(binary.LittleEndian.Uint16(v.ByteArray()))), 'g', -1, 32)
		}
	case *format.IntType:
		if !logical.IsSigned {
			return func(dst []byte, v pq.Value) []byte {
				return strconv.AppendUint(dst, uint64(integer(v))&(math.MaxUint64>>(64-logical.BitWidth)), 10)
			}
		}
	}
	return appendPlain
}

func appendPlain(dst []byte, v pq.Value) []byte {
	switch v.Kind() {
	case pq.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case pq.Int32, pq.Int64:
		return strconv.AppendInt(dst, integer(v), 10)
	case pq.Float:
		return strconv.AppendFloat(dst, float64(v.Float()), 'g', -1, 32)
	case pq.Double:
		return strconv.AppendFloat(dst, v.Double(), 'g', -1, 64)
	case pq.Int96: // the nanoseconds of a Julian day, as Spark and Hive write time
		const julian1970 = 2440588
		words := v.Int96()
		return appendTime(dst, time.Unix((int64(words[2])-julian1970)*86400, int64(words[1])<<32|int64(words[0])), time.RFC3339Nano)
	}
	text := string(v.ByteArray())
	if !utf8.ValidString(text) {
		text = hex.EncodeToString(v.ByteArray())
	}
	quoted, _ := json.Marshal(text) // a string always can be
	return append(dst, quoted...)
}

func appendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

func integer(v pq.Value) int64 {
	if v.Kind() == pq.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// unscaled returns a decimal's digits, which long ones hold in two's complement.
func unscaled(v pq.Value) *big.Int {
	if v.Kind() == pq.Int32 || v.Kind() == pq.Int64 {
		return big.NewInt(integer(v))
	}
	digits := v.ByteArray()
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n
}
