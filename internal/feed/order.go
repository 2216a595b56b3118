package feed

import (
	"cmp"
	"slices"
	"time"
)

// Order returns a file's rows from the oldest to the newest, given each one's time
// and the number of its series. It reports whether any series was out of order.
func Order(times []time.Time, series []int32) (order []int, moved bool) {
	rows, order := map[int32][]int{}, make([]int, len(times))
	for row, s := range series {
		rows[s], order[row] = append(rows[s], row), row
	}
	for s, own := range rows {
		ownTimes := make([]time.Time, len(own))
		for i, row := range own {
			ownTimes[i] = times[row]
		}
		ordered, changed := orderSeries(ownTimes)
		for i, at := range ordered {
			ordered[i] = own[at]
		}
		rows[s], moved = ordered, moved || changed
	}
	// The series take turns by their dates, each in its own order.
	if len(rows) > 1 && !Relative(slices.MaxFunc(times, time.Time.Compare)) {
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(times[a].Compare(times[b]), a-b) })
	}
	for i, row := range order {
		own := rows[series[row]]
		order[i], rows[series[row]] = own[0], own[1:]
	}
	return order, moved
}

// orderSeries turns round a series that is newest first. It sorts one only if
// that makes the steps more regular, since sorting would interleave the hour that
// a clock repeats, and move a row whose date is wrong among other rows. A row
// without a time stays beside its neighbour.
func orderSeries(times []time.Time) (order []int, moved bool) {
	order = make([]int, len(times))
	for i := range order {
		order[i] = i
	}
	forwards, backwards := directions(times)
	if backwards == 0 {
		return order, false
	}
	if times = slices.Clone(times); backwards > forwards {
		slices.Reverse(order)
		slices.Reverse(times)
		forwards, backwards, moved = backwards, forwards, true
	}
	dated := slices.DeleteFunc(slices.Clone(times), time.Time.IsZero)
	if backwards == 0 || backwards <= (forwards+1)/4 && irregularity(dated) < irregularity(slices.SortedFunc(slices.Values(dated), time.Time.Compare)) {
		return order, moved
	}
	key, last := make([]time.Time, len(times)), dated[0]
	for i, t := range times {
		last = cmp.Or(t, last)
		key[order[i]] = last
	}
	slices.SortStableFunc(order, func(a, b int) int { return key[a].Compare(key[b]) })
	return order, true
}

// Erratic reports whether times without a date rise and fall too often to be a clock's.
func Erratic(times []time.Time) bool {
	forwards, backwards := directions(times)
	return 3*min(forwards, backwards) > max(forwards, backwards) && Relative(slices.MaxFunc(times, time.Time.Compare))
}

// directions counts how the time changes from each row that has one to the next.
func directions(times []time.Time) (forwards, backwards int) {
	var last time.Time
	for _, t := range times {
		switch {
		case t.IsZero() || last.IsZero():
		case t.After(last):
			forwards++
		case t.Before(last):
			backwards++
		}
		last = cmp.Or(t, last)
	}
	return forwards, backwards
}

// irregularity counts the steps unlike the usual one. Where two orders would
// draw, a lone row out of line stays, and a block of rows moves.
func irregularity(times []time.Time) (count float64) {
	usual := paceOf(Steps(times)).Usual
	for i := 1; i < len(times); i++ {
		switch step := times[i].Sub(times[i-1]).Seconds(); {
		case step >= usual/slack && step <= usual*slack:
		case step >= 0:
			count++
		case i == 1 || i == len(times)-1 || times[i+1].After(times[i-1]) || times[i].After(times[i-2]):
			count += 0.75
		default:
			count += 1.25
		}
	}
	return count
}

// Permute moves row order[i] to row i, without a second copy of the values.
func Permute[T any](values []T, order []int) {
	width := len(values) / len(order)
	row := func(i int) []T { return values[i*width:][:width] }
	placed, first := make([]bool, len(order)), make([]T, width)
	for start := range order {
		if placed[start] {
			continue
		}
		copy(first, row(start))
		i := start
		for ; order[i] != start; i = order[i] {
			copy(row(i), row(order[i]))
			placed[i] = true
		}
		copy(row(i), first)
		placed[i] = true
	}
}
