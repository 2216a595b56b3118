package table

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

const (
	// stepsOld is how many of its own steps a value stays usable.
	stepsOld = 2.5
	// roundShare is how much of its first sensor's step a round may last.
	roundShare = 0.9
	// firstLife is the seconds that a value lasts before any sensor has shown its pace.
	firstLife = 3600
	// mostPlaces bounds the places of one long table.
	mostPlaces = 100_000
)

// role is what a column of an aligned row is for.
type role uint8

const (
	unread role = iota
	input       // a row waits for it, and it is carried forward
	extra       // carried forward, and never the cause of a row
	target      // used once, and only with inputs that came no later
)

// aligner gathers the reports of sensors into rows. A round of reports becomes a
// row once every input that is due has come, so a row holds only the past.
type aligner struct {
	roles []role // for each column
	// maxAge is the user's limit for a value's age, in seconds, or 0.
	maxAge float64
	// timed says that times are real. Otherwise they count reports.
	timed bool
	// defers says that a whole round may wait for the next report, in case that belongs to it.
	defers bool
	places []*place

	// ready holds the rows made, of which taken have been given out.
	ready []*Row
	taken int
	spare []*Row
}

// place holds the sensors that belong together, such as those of one site.
type place struct {
	sensors []sensor // for each column
	// shared holds the cells of the row's own columns, such as its time.
	shared []sharedCell
	rounds int
	// waitsFor is the column that last held the round open, and slowest the longest life of a value.
	waitsFor int
	slowest  float64

	open, whole, sealed bool
	// The round began at start with a sensor whose step is span, and has come as far as now.
	start, span, now, sealedAt float64
	// before is when the round before began.
	before float64
	line   int
}

type sharedCell struct {
	column int
	text   []byte
}

// sensor is the latest report in one column, and the pace of those before.
type sensor struct {
	text  []byte
	at    float64
	came  bool
	fresh bool // in this round
	// steady says that it reports by the clock. A switch that only reports changes stays valid.
	steady     bool
	steps      [8]float64
	count      int
	pace, life float64
}

func (s *sensor) report(text []byte, at float64) {
	if !s.steady {
		s.steady = len(text) > 0 && !isLetter(text[0]) || s.came && bytes.Equal(text, s.text)
	}
	if step := at - s.at; s.came && step > 0 {
		slot := &s.steps[s.count%len(s.steps)]
		changed := math.Abs(*slot-step) > step/64
		if s.count++; changed {
			*slot = step
			steps, n := s.steps, min(s.count, len(s.steps))
			slices.Sort(steps[:n])
			// The longest step may be an outage.
			s.pace, s.life = steps[(n-1)/2], stepsOld*steps[max(n-2, 0)]
		}
	}
	s.text, s.at, s.came, s.fresh = text, at, true, true
}

func (a *aligner) place(i int) *place {
	for len(a.places) <= i {
		a.places = append(a.places, &place{})
	}
	p := a.places[i]
	if len(p.sensors) < len(a.roles) {
		p.sensors = append(p.sensors, make([]sensor, len(a.roles)-len(p.sensors))...)
	}
	return p
}

// isLater reports whether a time is past the moment of another. Sensors that are
// polled together differ by a trifle.
func (p *place) isLater(at, moment float64) bool {
	return at > moment && (at-moment >= 0.999 || p.span > 0 && at-moment >= p.span/50)
}

// add takes one report, and says whether it sets the row's time. The caller
// then gives the shared cells, and calls settle. Texts are kept, and must not change.
func (a *aligner) add(p *place, column int, text []byte, at float64, line int) (leads bool) {
	s, role := &p.sensors[column], a.roles[column]
	switch {
	case role == unread, s.came && at == s.at && bytes.Equal(text, s.text):
		return false
	case role == extra:
		s.report(text, at)
		return false
	case !p.open:
	case s.fresh && p.span == 0 && at == p.now && at > s.at: // the first round began in the middle of one
		p.start = at
	case s.fresh, p.span > 0 && math.Abs(at-p.start) > roundShare*p.span,
		role == input && (p.whole && p.isLater(at, p.now) || p.sealed && p.isLater(at, p.sealedAt)):
		a.emit(p)
	}
	late := !p.open && p.rounds > 0 && role == input && at == p.now && at != s.at
	s.report(text, at)
	if s.life > p.slowest {
		p.slowest = s.life
	}
	switch {
	case late: // for a row that has gone
		s.fresh = false
		return false
	case !p.open:
		p.open, p.start, p.span, p.now, p.line, leads = true, at, s.pace, at, line, true
	case role == input && at >= p.now:
		p.now, leads = at, true
	}
	if s.pace > 0 && s.pace < p.span {
		p.span = s.pace
	}
	if role == target && a.timed && !p.sealed {
		p.sealed, p.sealedAt = true, at
	}
	return leads
}

func (p *place) share(i, column int, text []byte) {
	if i == len(p.shared) {
		p.shared = append(p.shared, sharedCell{})
	}
	p.shared[i] = sharedCell{column, text}
}

// settle makes the round a row, unless some input is due.
func (a *aligner) settle(p *place) {
	if !p.open || p.whole {
		return
	}
	for range p.sensors {
		if a.roles[p.waitsFor] == input && a.isDue(p, &p.sensors[p.waitsFor]) {
			return
		}
		if p.waitsFor++; p.waitsFor == len(p.sensors) {
			p.waitsFor = 0
		}
	}
	if p.whole = true; !a.defers {
		a.emit(p)
	}
}

func (a *aligner) isDue(p *place, s *sensor) bool {
	switch {
	case s.fresh:
		return false
	case !s.came:
		return p.rounds == 0
	case s.pace == 0 || p.span == 0:
		return p.slowest == 0 || p.now-s.at <= p.slowest
	}
	// One that has missed several turns is not waited for, but one that was silent with all the others is.
	return s.at+s.pace < p.start+roundShare*p.span && (p.now-s.at <= s.life || s.at >= p.before)
}

func (a *aligner) isUsable(p *place, s *sensor) bool {
	age := p.now - s.at
	switch {
	case !s.came || age < 0:
		return false
	case a.maxAge > 0 && a.timed:
		return age <= a.maxAge
	case s.life > 0:
		return age <= s.life || !s.steady
	}
	return age <= cmp.Or(p.slowest, firstLife) || !s.steady
}

// emit ends a place's round with a row.
func (a *aligner) emit(p *place) {
	row := a.newRow(p.line)
	put := func(column int, text []byte) {
		row.cells[column] = span{int32(len(row.scratch)), int32(len(row.scratch) + len(text))}
		row.scratch = append(row.scratch, text...)
	}
	for _, cell := range p.shared {
		put(cell.column, cell.text)
	}
	for column := range p.sensors {
		s := &p.sensors[column]
		if a.roles[column] == target && s.fresh || a.roles[column] != target && a.isUsable(p, s) {
			put(column, s.text)
		}
		s.fresh = false
	}
	row.text = row.scratch
	p.open, p.whole, p.sealed, p.rounds, p.before = false, false, false, p.rounds+1, p.start
}

// newRow adds an empty row to those that are ready.
func (a *aligner) newRow(line int) *Row {
	if len(a.spare) == 0 {
		a.spare = append(a.spare, new(Row))
	}
	row := a.spare[len(a.spare)-1]
	a.spare = a.spare[:len(a.spare)-1]
	row.Line, row.Err, row.scratch = line, nil, row.scratch[:0]
	row.cells = slices.Grow(row.cells[:0], len(a.roles))[:len(a.roles)]
	clear(row.cells)
	a.ready = append(a.ready, row)
	return row
}

// flush ends every round, at the end of the input.
func (a *aligner) flush() {
	for _, p := range a.places {
		if p.open {
			a.emit(p)
		}
	}
}

// next moves the oldest row that is ready into row.
func (a *aligner) next(row *Row, d *dialect) bool {
	if a.taken == len(a.ready) {
		return false
	}
	made := a.ready[a.taken]
	*row, *made = *made, *row
	row.dialect, a.spare = d, append(a.spare, made)
	if a.taken++; a.taken == len(a.ready) {
		a.ready, a.taken = a.ready[:0], 0
	}
	return true
}
