package onnx

import (
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Type is the element type of a tensor, numbered as in the ONNX standard.
type Type int

// The element types whose values can be read.
const (
	Float  Type = 1
	Uint8  Type = 2
	Int8   Type = 3
	Uint16 Type = 4
	Int16  Type = 5
	Int32  Type = 6
	Int64  Type = 7
	String Type = 8 // in Strings, not Data
	Bool   Type = 9
	Double Type = 11
	Uint32 Type = 12
	Uint64 Type = 13
)

var typeNames = [...]string{
	"undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
	"float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16",
}

func (t Type) String() string {
	if t >= 0 && int(t) < len(typeNames) {
		return typeNames[t]
	}
	return fmt.Sprintf("type %d", int(t))
}

// Size is the bytes in one element, or zero for a type that cannot be read.
func (t Type) Size() int {
	switch t {
	case Uint8, Int8, Bool:
		return 1
	case Uint16, Int16:
		return 2
	case Float, Int32, Uint32:
		return 4
	case Int64, Uint64, Double:
		return 8
	}
	return 0
}

// Tensor is a stored array.
type Tensor struct {
	Name string
	Type Type
	Dims []int
	// Data holds the elements in row-major order, little-endian. After Decode
	// it may point into the decoded bytes.
	Data    []byte
	Strings []string
	// external says where the elements are when they lie in another file.
	external []Entry
}

// FloatTensor returns a float32 tensor that holds a copy of values.
func FloatTensor(name string, dims []int, values []float32) Tensor {
	data := make([]byte, 4*len(values))
	for i, v := range values {
		binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(v))
	}
	return Tensor{Name: name, Type: Float, Dims: dims, Data: data}
}

// IntTensor returns a tensor of the integer type t that holds a copy of values.
func IntTensor[T int | int8 | int64](name string, t Type, dims []int, values []T) Tensor {
	data := make([]byte, 0, t.Size()*len(values))
	for _, v := range values {
		data = appendElement(data, uint64(int64(v)), t.Size())
	}
	return Tensor{Name: name, Type: t, Dims: dims, Data: data}
}

func appendElement(data []byte, bits uint64, size int) []byte {
	for i := range size {
		data = append(data, byte(bits>>(8*i)))
	}
	return data
}

// Len is the number of elements that the dimensions call for.
func (t *Tensor) Len() int {
	n := 1
	for _, d := range t.Dims {
		n *= d
	}
	return n
}

// Floats returns a copy of the elements, each as the nearest float32. The
// type must be one that can be read.
func (t *Tensor) Floats() []float32 {
	values := make([]float32, t.Len())
	switch t.Type {
	case Float:
		if cpu.IsBigEndian {
			_, _ = binary.Decode(t.Data, binary.LittleEndian, values) // Data holds Len elements
		} else {
			copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values)), t.Data)
		}
	default:
		for i := range values {
			values[i] = float32(t.Number(i))
		}
	}
	return values
}

// Number returns element i of a tensor of any type that can be read.
func (t *Tensor) Number(i int) float64 {
	switch t.Type {
	case Float:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
	case Double:
		return math.Float64frombits(binary.LittleEndian.Uint64(t.Data[8*i:]))
	}
	return float64(t.Int(i))
}

// Int returns element i of a tensor of integers or booleans.
func (t *Tensor) Int(i int) int64 {
	switch t.Type {
	case Int8:
		return int64(int8(t.Data[i]))
	case Uint16:
		return int64(binary.LittleEndian.Uint16(t.Data[2*i:]))
	case Int16:
		return int64(int16(binary.LittleEndian.Uint16(t.Data[2*i:])))
	case Int32:
		return int64(int32(binary.LittleEndian.Uint32(t.Data[4*i:])))
	case Uint32:
		return int64(binary.LittleEndian.Uint32(t.Data[4*i:]))
	case Int64:
		return int64(binary.LittleEndian.Uint64(t.Data[8*i:]))
	case Uint64:
		return int64(min(binary.LittleEndian.Uint64(t.Data[8*i:]), math.MaxInt64))
	default:
		return int64(t.Data[i])
	}
}

// byteSize is the length that Data must have.
func (t *Tensor) byteSize() (int, error) {
	size := int64(1)
	for _, d := range t.Dims {
		// Counting an empty dimension as one keeps every partial product small.
		size *= int64(max(d, 1))
		if d < 0 || size*int64(max(t.Type.Size(), 1)) > MaxFileSize {
			return 0, fmt.Errorf("tensor %q claims the shape %v, past the limit of %d MiB", t.Name, t.Dims, MaxFileSize>>20)
		}
	}
	return t.Len() * t.Type.Size(), nil
}
