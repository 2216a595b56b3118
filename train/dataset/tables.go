package dataset

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/table"
)

// readTables surveys the files, chooses the schema unless it is known, and reads
// their rows.
func readTables(set *Set, paths []string, known bool, opts Options) ([]*pile, error) {
	expect := slices.Concat(opts.Targets, opts.Features, opts.Ignore, []string{opts.Env, opts.Date, opts.Group})
	if known {
		expect = append(expect, table.Expected(&set.Schema, nil)...)
	}
	expect = slices.DeleteFunc(expect, func(name string) bool { return name == "" })
	sources := make([]*source, len(paths))
	err := inParallel(len(paths), func(i int) error {
		sources[i] = &source{path: paths[i], settings: table.Options{Expect: expect, Missing: opts.Missing, Whole: true}}
		return sources[i].survey(opts, !known)
	})
	if err != nil {
		return nil, err
	}
	names, pileOf, err := nameEnvironments(sources, paths)
	if err != nil {
		return nil, err
	}
	if !known {
		if err := set.chooseSchema(sources, opts, len(names)); err != nil {
			return nil, err
		}
	}
	piles, parts, err := set.allocate(sources, names, pileOf)
	if err != nil {
		return nil, err
	}
	fillers := make([]*filler, len(sources))
	err = inParallel(len(sources), func(i int) error {
		fillers[i] = &filler{source: sources[i], set: set, parts: parts[i], series: int32(i), stride: int32(len(sources))}
		return fillers[i].fill(opts)
	})
	if err != nil {
		return nil, err
	}
	for i, f := range fillers {
		for _, at := range pileOf[i] {
			if f.date >= 0 {
				piles[at].dateColumn = f.columns[f.date]
			}
		}
		set.Notes = append(set.Notes, f.notes...)
		// Environments that take turns in a file are series, which a feed must part too.
		if !known && set.Window > 1 && set.Group == "" && f.turns > len(f.parts) {
			set.Group = opts.Env
		}
	}
	return piles, nil
}

func (s *Set) chooseSchema(sources []*source, opts Options, environments int) error {
	if err := s.chooseTargets(sources, opts); err != nil {
		return err
	}
	if len(opts.Features) > 0 {
		return s.takeFeatures(sources, opts.Features)
	}
	if s.Grid = sources[0].grid; s.Grid != nil {
		return nil
	}
	return s.chooseFeatures(sources, opts, environments)
}

// nameEnvironments returns all environments, and which of them each file's are.
func nameEnvironments(sources []*source, paths []string) (names []string, pileOf [][]int, err error) {
	pileOf = make([][]int, len(sources))
	var all table.Labels
	for i, s := range sources {
		if s.env < 0 {
			pileOf[i] = []int{i}
		}
		for _, name := range s.envs.Names {
			pileOf[i] = append(pileOf[i], all.Add([]byte(name)))
		}
	}
	if names = all.Names; len(names) > MaxEnvironments {
		return nil, nil, errManyEnvironments
	} else if len(names) == 0 {
		names, err = fileNames(paths)
	}
	return names, pileOf, err
}

// allocate makes the piles, and gives each file an empty part of those that it adds to.
func (s *Set) allocate(sources []*source, names []string, pileOf [][]int) (piles []*pile, parts [][]pile, err error) {
	size, targets := s.ReadingSize(), len(s.Targets)
	totals := make([]int, len(names))
	for i, source := range sources {
		for env, rows := range source.envRows {
			totals[pileOf[i][env]] += rows
		}
	}
	for i, rows := range totals {
		if int64(rows)*int64(size) > math.MaxInt32 {
			return nil, nil, fmt.Errorf("%s has %d rows of %d inputs, past the limit of 2,147,483,647 values: use fewer rows or features", names[i], rows, size)
		}
		piles = append(piles, &pile{name: names[i], x: make([]float32, rows*size), y: make([]float32, rows*targets), rows: make([]rowInfo, rows)})
	}
	parts = make([][]pile, len(sources))
	clear(totals)
	for i, source := range sources {
		for env, rows := range source.envRows {
			p, at := piles[pileOf[i][env]], totals[pileOf[i][env]]
			parts[i] = append(parts[i], pile{x: p.x[at*size:], y: p.y[at*targets:], rows: p.rows[at : at : at+rows]})
			totals[pileOf[i][env]] += rows
		}
	}
	return piles, parts, nil
}
