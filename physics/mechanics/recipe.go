package mechanics

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Recipe says how to make one environment.
type Recipe struct {
	Name     string
	Bitmaps  [][]float32
	Contrast float64
	// Bias is the paper's r. If it is not zero, the environment is Draw of the
	// bitmaps, chosen with that bias.
	Bias float64
	Draw int
}

// AtContrast is the environment of all the bitmaps at one contrast.
func AtContrast(contrast float64, bitmaps [][]float32) Recipe {
	return Recipe{Name: fmt.Sprintf("s%g", contrast), Bitmaps: bitmaps, Contrast: contrast}
}

func withBias(bias float64, draw int, pool [][]float32) Recipe {
	return Recipe{Name: fmt.Sprintf("r%g", bias), Bitmaps: pool, Contrast: 100, Bias: bias, Draw: draw}
}

// paperRecipes lays out the paper's eleven environments as its authors did,
// given a collection's training and test bitmaps.
func paperRecipes(train, test [][]float32) ([]Recipe, error) {
	const fewestTrain, fewestTest = 24000, 6000
	if len(train) < fewestTrain || len(test) < fewestTest {
		return nil, fmt.Errorf("the paper's layout needs %d training and %d test bitmaps, in that order, but got %d and %d: give one file to have smaller sets drawn from it",
			fewestTrain, fewestTest, len(train), len(test))
	}
	even, odd := every(2, train), every(2, train[1:])
	return []Recipe{
		AtContrast(100, test[:2500]), AtContrast(90, even[:2500]),
		AtContrast(75, odd[10000:12000]), AtContrast(50, odd[4000:6000]),
		AtContrast(25, odd[:2000]), AtContrast(10, even[4000:6000]),
		withBias(15, 9800, even), withBias(-2, 200, odd),
		withBias(-5, 2000, every(3, test)), withBias(-10, 2000, every(3, test[1:])), withBias(1, 2000, every(3, test[2:])),
	}, nil
}

// pooledRecipes lays out the same environments from one collection. With
// 14,800 bitmaps the contrast sets have the paper's sizes, and with fewer all
// sets shrink in proportion. No bitmap is in two contrast sets or in two
// biased sets, but the two families share bitmaps.
func pooledRecipes(bitmaps [][]float32) ([]Recipe, error) {
	const full, fewest = 14800, 500
	if len(bitmaps) < fewest {
		return nil, fmt.Errorf("the benchmarks need at least %d bitmaps, but got %d: name the contrasts to label fewer", fewest, len(bitmaps))
	}
	bitmaps = shuffled(bitmaps)
	scaled := func(n int) int { return n * min(len(bitmaps), full) / full }
	rest := bitmaps
	take := func(n int) (taken [][]float32) {
		taken, rest = rest[:scaled(n)], rest[scaled(n):]
		return taken
	}
	recipes := []Recipe{AtContrast(100, take(2500)), AtContrast(90, take(2500))}
	for _, contrast := range []float64{75, 50, 25, 10} {
		recipes = append(recipes, AtContrast(contrast, take(2000)))
	}
	rest = bitmaps
	for _, bias := range []float64{-5, -10, 1} {
		recipes = append(recipes, withBias(bias, scaled(900), take(1900)))
	}
	return append(recipes, withBias(15, scaled(3100), take(7900)), withBias(-2, scaled(64), take(1200))), nil
}

// contrastRecipes deals the bitmaps out to one environment for each contrast.
func contrastRecipes(bitmaps [][]float32, contrasts []float64) ([]Recipe, error) {
	if len(bitmaps) < len(contrasts) {
		return nil, fmt.Errorf("%d bitmaps cannot fill %d environments", len(bitmaps), len(contrasts))
	}
	var recipes []Recipe
	for i, contrast := range contrasts {
		if err := CheckContrast(contrast); err != nil {
			return nil, err
		}
		if slices.Contains(contrasts[:i], contrast) {
			return nil, fmt.Errorf("the contrast %g is named twice", contrast)
		}
		recipes = append(recipes, AtContrast(contrast, every(len(contrasts), bitmaps[i:])))
	}
	return recipes, nil
}

// CheckContrast returns an error unless a contrast gives usable moduli.
func CheckContrast(contrast float64) error {
	if !(contrast >= 1e-6 && contrast <= 1e6) {
		return fmt.Errorf("the contrast is %g, but must be between 0.000001 and 1000000", contrast)
	}
	return nil
}

// shuffled returns the bitmaps in an order that is random but always the same.
// Some collections are sorted by class.
func shuffled(bitmaps [][]float32) [][]float32 {
	bitmaps = slices.Clone(bitmaps)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(bitmaps), func(i, j int) { bitmaps[i], bitmaps[j] = bitmaps[j], bitmaps[i] })
	return bitmaps
}

func every(step int, bitmaps [][]float32) (chosen [][]float32) {
	for i := 0; i < len(bitmaps); i += step {
		chosen = append(chosen, bitmaps[i])
	}
	return chosen
}
