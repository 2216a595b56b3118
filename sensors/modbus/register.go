package modbus

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Register says where a value is and how it is laid out.
type Register struct {
	Name string
	Unit uint8
	// Table is holding (the default), input, coil or discrete.
	Table string
	// Address is the one on the wire: a manual's register 40001 is holding address 0.
	Address uint16
	// Type is uint16 (the default), int16, uint32, int32, float32, uint64, int64 or float64.
	Type string
	// Order is that of the bytes, where A is the most significant: ABCD (the
	// default), CDAB, BADC or DCBA. Longer values follow the same pattern.
	Order string
}

var widths = map[string]int{"uint16": 1, "int16": 1, "uint32": 2, "int32": 2, "float32": 2, "uint64": 4, "int64": 4, "float64": 4}

func (r *Register) complete() error {
	r.Table, r.Type, r.Order = cmp.Or(r.Table, "holding"), cmp.Or(r.Type, "uint16"), cmp.Or(strings.ToUpper(r.Order), "ABCD")
	switch {
	case !slices.Contains([]string{"holding", "input", "coil", "discrete"}, r.Table):
		return fmt.Errorf("table %q is not holding, input, coil or discrete", r.Table)
	case widths[r.Type] == 0:
		return fmt.Errorf("type %q is not uint16, int16, uint32, int32, float32, uint64, int64 or float64", r.Type)
	case !slices.Contains([]string{"ABCD", "CDAB", "BADC", "DCBA"}, r.Order):
		return fmt.Errorf("order %q is not ABCD, CDAB, BADC or DCBA", r.Order)
	case r.isBit() && (r.Type != "uint16" || r.Order != "ABCD"):
		return fmt.Errorf("a %s is one bit, and has no type or order", r.Table)
	case r.end() > math.MaxUint16+1:
		return fmt.Errorf("a %s at address %d runs past the last register", r.Type, r.Address)
	}
	return nil
}

func (r *Register) isBit() bool { return r.Table == "coil" || r.Table == "discrete" }

func (r *Register) end() int { return int(r.Address) + widths[r.Type] }

// decode reads the value from words, which start at its address.
func (r *Register) decode(words []uint16) float64 {
	words = slices.Clone(words[:widths[r.Type]])
	if r.Order == "CDAB" || r.Order == "DCBA" {
		slices.Reverse(words)
	}
	var bits uint64
	for _, word := range words {
		if r.Order == "BADC" || r.Order == "DCBA" {
			word = word<<8 | word>>8
		}
		bits = bits<<16 | uint64(word)
	}
	switch r.Type {
	case "float32":
		// By way of its shortest decimal, so that 230.1 is not shown as 230.10000610351562.
		value, _ := strconv.ParseFloat(fmt.Sprint(math.Float32frombits(uint32(bits))), 64)
		return value
	case "float64":
		return math.Float64frombits(bits)
	case "int16", "int32", "int64":
		spare := 64 - 16*len(words)
		return float64(int64(bits<<spare) >> spare)
	}
	return float64(bits)
}
