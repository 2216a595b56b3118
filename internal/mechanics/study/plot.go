package study

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/physics/mechanics"
)

// plot draws the charts of one benchmark's cells.
func plot(dir string, cells []cell) (err error) {
	b := cells[0].benchmark
	save := func(name string, c chart.Chart) {
		c.Title = fmt.Sprintf("%s, %s: %s", b.collection, b.name, c.Title)
		err = errors.Join(err, c.Save(filepath.Join(dir, fmt.Sprintf("%s-%s-%s.png", b.collection, b.name, name))))
	}
	moduli, energies := b.distributions()
	save("moduli", moduli)
	save("energies", energies)
	save("errors", errorsBySeed(cells))
	for sameNet := range slices.Chunk(cells, len(methods)) {
		best := slices.MinFunc(sameNet, func(x, y cell) int { return cmp.Compare(x.scores()[0].ensemble, y.scores()[0].ensemble) })
		save(best.net, best.againstTruth())
	}
	return err
}

func (b *benchmark) distributions() (moduli, energies chart.Chart) {
	moduli = chart.Chart{Title: "inputs", XLabel: "mean modulus", YLabel: "density"}
	energies = chart.Chart{Title: "labels", XLabel: "strain energy", YLabel: "density"}
	for _, set := range slices.Concat(b.train, b.test) {
		var means []float64
		for _, block := range set.Blocks {
			means = append(means, stat.Mean(mechanics.Wide(block), nil))
		}
		moduli.Series = append(moduli.Series, chart.Series{Kind: chart.Histogram, Name: set.Name, X: means})
		energies.Series = append(energies.Series, chart.Series{Kind: chart.Histogram, Name: set.Name, X: mechanics.Wide(set.Energies)})
	}
	return moduli, energies
}

func errorsBySeed(cells []cell) chart.Chart {
	c := chart.Chart{Title: "error of each seed", YLabel: "RMSE", LogY: true, Width: 840, Height: 320}
	for _, set := range cells[0].scored() {
		c.Series = append(c.Series, chart.Series{Kind: chart.Grouped, Name: set.Name})
	}
	for group, cell := range cells {
		c.Groups = append(c.Groups, cell.net+"\n"+string(cell.method))
		for i, s := range cell.scores() {
			series := &c.Series[i]
			series.X, series.Y = append(series.X, slices.Repeat([]float64{float64(group)}, len(s.seeds))...), append(series.Y, s.seeds...)
		}
	}
	return c
}

func (c *cell) againstTruth() chart.Chart {
	const shown = 300 // more points would hide each other
	drawn := chart.Chart{Title: c.net + " " + string(c.method), XLabel: "true energy", YLabel: "predicted energy", Diagonal: true}
	for i, set := range c.scored() {
		n := min(shown, len(set.Energies))
		drawn.Series = append(drawn.Series, chart.Series{Kind: chart.Scatter, Name: set.Name, X: mechanics.Wide(set.Energies[:n]), Y: mechanics.Wide(c.ensemble(i)[:n])})
	}
	return drawn
}
