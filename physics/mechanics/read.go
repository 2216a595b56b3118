package mechanics

import (
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/physics/mechanics/fem"
)

// ReadBlocks reads moduli from any file that ReadBitmaps reads.
func ReadBlocks(path string) ([][]float32, error) {
	blocks, err := readGrids(path)
	for i, block := range blocks {
		if err := fem.Check(block); err != nil {
			return nil, fmt.Errorf("%s: sample %d: %w; if these are grey levels, give a contrast (--contrast 100)", path, i, err)
		}
	}
	return blocks, err
}

// ReadBitmaps reads grey levels from IDX, .npy, .npz (array x), PNG, or text
// with one sample, or one row of pixels, on each line.
func ReadBitmaps(path string) ([][]float32, error) {
	bitmaps, err := readGrids(path)
	var brightest float32
	for i, bitmap := range bitmaps {
		for _, grey := range bitmap {
			if !(grey >= 0 && grey <= white) {
				return nil, fmt.Errorf("%s: sample %d has the grey level %g, which is not between 0 and 255", path, i, grey)
			}
			brightest = max(brightest, grey)
		}
	}
	if brightest > 0 && brightest <= 1 {
		return nil, fmt.Errorf("%s: no grey level is above 1, but white is 255: multiply them by 255", path)
	}
	return bitmaps, err
}

func readGrids(path string) ([][]float32, error) {
	values, err := readValues(path)
	if err != nil {
		return nil, err
	}
	shape := slices.DeleteFunc(slices.Clone(values.Shape), func(n int) bool { return n == 1 })
	flat := len(shape) > 0 && len(shape) <= 2 && shape[len(shape)-1] == fem.Pixels
	square := len(shape) >= 2 && len(shape) <= 3 && slices.Equal(shape[len(shape)-2:], []int{fem.Side, fem.Side})
	if len(values.Data) == 0 || !flat && !square {
		return nil, fmt.Errorf("%s has the shape %v, but samples of 28×28 or 784 values are needed", path, values.Shape)
	}
	return slices.Collect(slices.Chunk(values.Data, fem.Pixels)), nil
}

func readValues(path string) (*array.Array, error) {
	switch {
	case strings.EqualFold(filepath.Ext(path), ".png"):
		values, err := readPNG(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return values, nil
	case array.Is(path):
		return array.Load(path, "x")
	}
	return readText(path)
}

func readPNG(path string) (*array.Array, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	size, err := png.DecodeConfig(file)
	if err != nil {
		return nil, err
	}
	if size.Width != fem.Side || size.Height != fem.Side {
		return nil, fmt.Errorf("the picture is %d×%d pixels: resize it to 28×28", size.Width, size.Height)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	picture, err := png.Decode(file)
	if err != nil {
		return nil, err
	}
	values := &array.Array{Shape: []int{fem.Side, fem.Side}}
	for i := range fem.Pixels {
		grey := color.Gray16Model.Convert(picture.At(i%fem.Side, i/fem.Side)).(color.Gray16)
		values.Data = append(values.Data, float32(grey.Y)/0x101)
	}
	return values, nil
}

func readText(path string) (*array.Array, error) {
	reader, err := table.Open(path, table.Options{Whole: true})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	first, end := 0, len(reader.Columns())
	if end > 0 && reader.Columns()[0] == table.RowNames {
		first++
	}
	values := &array.Array{Shape: []int{0, end - first}}
	for {
		row, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		} else if row.Err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, row.Line, row.Err)
		}
		for column := first; column < end; column++ {
			value, problem := row.Number(column)
			if problem != table.OK {
				return nil, fmt.Errorf("%s: line %d: value %d (%.40q) is %v", path, row.Line, column+1, row.Text(column), problem)
			}
			values.Data = append(values.Data, float32(value))
		}
		values.Shape[0]++
	}
}

// transpose swaps each bitmap's rows and columns in place. EMNIST is stored so.
func transpose(bitmaps [][]float32) {
	for _, b := range bitmaps {
		for row := range fem.Side {
			for col := range row {
				b[row*fem.Side+col], b[col*fem.Side+row] = b[col*fem.Side+row], b[row*fem.Side+col]
			}
		}
	}
}
