package chart

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryKindDrawsAwkwardValues(t *testing.T) {
	const name = `<b>"A" & $B$`
	for kind := range Grouped + 1 {
		for _, values := range [][]float64{{}, {1}, {0, 0}, {0, 1, math.NaN(), -2, math.Inf(1), 300}} {
			for _, logY := range []bool{false, true} {
				c := Chart{Title: name, LogY: logY, Diagonal: kind == Scatter && !logY, Series: []Series{{Kind: kind, Name: name, X: values, Y: values}}}
				svg, err := c.Render("svg")
				if err != nil {
					t.Fatal(err)
				}
				var page struct {
					Texts []string `xml:"g>text"`
				}
				if err := xml.Unmarshal(svg, &page); err != nil || !slices.Contains(page.Texts, name) {
					t.Errorf("kind %d of %v: texts %q, error %v", kind, values, page.Texts, err)
				}
			}
		}
	}
}

func TestADensityIntegratesToOne(t *testing.T) {
	values := []float64{1, 2, 2, 3, 7, math.NaN()}
	edges, heights := Chart{Series: []Series{{Kind: Histogram, X: values}}}.density(values)
	area := 0.0
	for i := range len(edges) - 1 {
		area += heights[i] * (edges[i+1] - edges[i])
	}
	if math.Abs(area-1) > 1e-9 {
		t.Errorf("the area is %g", area)
	}
}

func TestFormats(t *testing.T) {
	c := Chart{Groups: []string{"a", "b"}, Series: []Series{{Kind: Grouped, X: []float64{0, 1}, Y: []float64{2, 3}}}}
	image, err := c.Render("png")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := png.Decode(bytes.NewReader(image)); err != nil {
		t.Error(err)
	}
	if c.Save(filepath.Join(t.TempDir(), "plot.bmp")) == nil {
		t.Error("an unknown format was accepted")
	}
}
