package epidemic

import (
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"time"
)

// WriteSIR writes epidemics of the paper's model as CSV, a row for each state.
// The rates and flows lead to the next state. The loop signs and the polarity
// span the next two, and are the study's classifier's input and answer.
func WriteSIR(ctx context.Context, out io.Writer, count int, step float64, shifted bool, seed uint64) error {
	if err := CheckStep(step); err != nil {
		return err
	}
	header := slices.Concat([]string{"epidemic", "step", "S", "I", "R"}, RateNames[:], LoopNames[:], signColumns(), []string{"polarity", "phase"})
	return writeTable(ctx, out, header, count, func(i int) (rows [][]string) {
		e := simulateSIR(step, shifted, seed, i)
		for t, s := range e.States {
			row := appendNumbers(nil, float64(i), float64(t), s.S, s.I, s.R)
			if t < len(e.Rates) {
				rates := e.Rates[t].values()
				row = appendNumbers(appendNumbers(row, rates[:]...), e.Flows[t][:]...)
			}
			if t < spans {
				for _, sign := range e.LoopSigns(t) {
					row = appendNumbers(row, float64(sign))
				}
				row = append(row, polarities[int(indicator(e.Phase(t).Positive()))], e.Phase(t).String())
			}
			rows = append(rows, row)
		}
		return rows
	})
}

// WriteFeeds writes simulated feeds as CSV, with the phases that hindsight shows.
func (p *Period) WriteFeeds(ctx context.Context, out io.Writer, regime *Regime, count, days int, seed uint64) error {
	first := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	header := append([]string{"date", "region", CountColumn}, HorizonNames[:]...)
	return writeTable(ctx, out, header, count, func(i int) (rows [][]string) {
		counts := p.Sum(regime.Simulate(days, seed, i))
		for t, count := range counts {
			row := []string{first.AddDate(0, 0, t*p.days).Format(time.DateOnly), strconv.Itoa(i), strconv.FormatFloat(count, 'f', 0, 64)}
			for _, weeks := range horizonWeeks {
				if phase := p.phaseAt(counts, t+weeks*p.week()); phase < Flat {
					row = append(row, phase.String())
				} else {
					row = append(row, "")
				}
			}
			rows = append(rows, row)
		}
		return rows
	})
}

// writeTable writes the rows of several series, leaving the end of a short row empty.
func writeTable(ctx context.Context, out io.Writer, header []string, series int, rowsOf func(int) [][]string) error {
	w := csv.NewWriter(out)
	err := w.WriteAll([][]string{header})
	for i := 0; i < series && err == nil; i++ {
		rows := rowsOf(i)
		for r, row := range rows {
			rows[r] = append(row, make([]string, len(header)-len(row))...)
		}
		if err = w.WriteAll(rows); err == nil {
			err = ctx.Err()
		}
	}
	return err
}

func appendNumbers(row []string, values ...float64) []string {
	for _, value := range values {
		row = append(row, strconv.FormatFloat(value, 'g', -1, 64))
	}
	return row
}
