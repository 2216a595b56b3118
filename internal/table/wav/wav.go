// Package wav reads WAV recordings as tables, once it is imported. A row is one
// sample of each channel, with its time. Whole numbers become shares of full scale.
//
// The channels are ch1, ch2 and so on, or else the inputs that the reader expects,
// if there are as many. A part such as #fault=inner,site=north adds columns of those values.
package wav

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/table"
)

// timeColumn lets a model tell that a recording has another rate than its own.
const timeColumn = "elapsed_s"

// The encodings. An extensible header names its own further on.
const integers, floats, extensible = 1, 3, 0xfffe

func init() { table.Register("RIFF", convert) }

// format is the start of the "fmt " chunk.
type format struct {
	Encoding, Channels uint16
	Rate, _            uint32
	FrameSize, Bits    uint16
}

type recording struct {
	format
	data  []byte
	notes []string
}

func convert(file []byte, part string, opts table.Options) (*table.Converted, error) {
	r, err := parse(file)
	if err != nil {
		return nil, err
	}
	names := []string{timeColumn}
	for c := range r.Channels {
		names = append(names, fmt.Sprint("ch", c+1))
	}
	var constants []string
	for _, pair := range table.Parts(part) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("%q is no column's name and value: write them as in pump.wav#fault=inner,site=north", pair)
		}
		names, constants = append(names, name), append(constants, value)
	}
	given := table.NewIndex(names[1+int(r.Channels):])
	inputs := slices.DeleteFunc(slices.Clone(opts.Inputs), given.Has)
	if len(inputs) == int(r.Channels) && !slices.ContainsFunc(inputs, table.NewIndex(names).Has) {
		copy(names[1:], inputs)
		r.notes = append(r.notes, "reading the channels as "+table.List(inputs))
	}
	header, end := line(names), line(append([]string{""}, constants...))
	if constants == nil {
		end = []byte("\n")
	}
	return &table.Converted{
		Format: fmt.Sprintf("WAV, %d bits at %d Hz", r.Bits, r.Rate), Notes: r.notes,
		Text: func() io.Reader { return io.MultiReader(bytes.NewReader(header), &rows{recording: r, end: end}) },
	}, nil
}

func line(cells []string) []byte {
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll([][]string{cells}) // a buffer takes everything
	return text.Bytes()
}

func parse(file []byte) (*recording, error) {
	if len(file) < 12 || string(file[8:12]) != "WAVE" {
		return nil, errors.New("the file is RIFF, but no WAV recording")
	}
	r := new(recording)
	for rest := file[12:]; len(rest) >= 8; {
		name, size := string(rest[:4]), int64(binary.LittleEndian.Uint32(rest[4:]))
		rest = rest[8:]
		body := rest[:min(size, int64(len(rest)))]
		switch name {
		case "fmt ":
			_, _ = binary.Decode(body, binary.LittleEndian, &r.format) // one that is short fails the check
			if r.Encoding == extensible && len(body) >= 26 {
				r.Encoding = binary.LittleEndian.Uint16(body[24:])
			}
		case "data":
			// A recorder that was stopped, or that wrote to a pipe, leaves a wrong size.
			if r.data = body; size == 0 {
				r.data = rest
			} else if size > int64(len(rest)) {
				r.notes = append(r.notes, "the recording is shorter than its header says")
			}
			return r, r.check()
		}
		rest = rest[min(size+size%2, int64(len(rest))):]
	}
	return nil, errors.New("the WAV file is damaged: it has no samples")
}

func (r *recording) width() int { return int(r.FrameSize / r.Channels) }

func (r *recording) check() error {
	switch {
	case r.Channels == 0 || r.Rate == 0 || r.Bits == 0 && r.Encoding <= floats:
		return errors.New("the WAV file is damaged: it does not say how its samples are stored")
	case r.Encoding != integers && r.Encoding != floats:
		return errors.New("the WAV file is compressed: save it as PCM")
	case int(r.FrameSize) != int(r.Channels)*((int(r.Bits)+7)/8) || r.Encoding == integers && r.width() > 4 || r.Encoding == floats && r.Bits != 32 && r.Bits != 64:
		return fmt.Errorf("the WAV file is damaged: its frames have %d bytes, for %d channels of %d bits", r.FrameSize, r.Channels, r.Bits)
	case len(r.data) < int(r.FrameSize):
		return errors.New("the WAV file has no samples")
	}
	return nil
}

func (r *recording) sample(b []byte) float32 {
	switch {
	case r.Encoding == floats && len(b) == 4:
		return math.Float32frombits(binary.LittleEndian.Uint32(b))
	case r.Encoding == floats:
		return float32(math.Float64frombits(binary.LittleEndian.Uint64(b)))
	case len(b) == 1: // which alone has no sign
		return (float32(b[0]) - 128) / 128
	}
	var word [4]byte
	copy(word[4-len(b):], b)
	return float32(int32(binary.LittleEndian.Uint32(word[:]))) / (1 << 31)
}

// rows writes the samples as lines of CSV, as they are read.
type rows struct {
	*recording
	end   []byte
	frame int
	text  bytes.Buffer
}

func (r *rows) Read(p []byte) (int, error) {
	for size := int(r.FrameSize); r.text.Len() < len(p) && r.frame < len(r.data)/size; r.frame++ {
		line := strconv.AppendFloat(r.text.AvailableBuffer(), float64(r.frame)/float64(r.Rate), 'f', 8, 64)
		for b := range slices.Chunk(r.data[r.frame*size:][:size], r.width()) {
			line = strconv.AppendFloat(append(line, ','), float64(r.sample(b)), 'g', -1, 32)
		}
		r.text.Write(append(line, r.end...))
	}
	return r.text.Read(p)
}
