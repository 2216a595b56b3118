package update

import (
	"slices"

	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// heldRows bounds the records that wait to be compared.
const heldRows = 256

// Emit receives each record, with the lane that gave it.
type Emit func(by *Lane, record *stream.Record) error

// Lineup stands in for a stream.Stream. It runs every model of a slot on each
// reading, and gives one record for it whatever a model on trial does. It
// serves one goroutine.
type Lineup struct {
	slot    *Slot
	options stream.Options
	// lanes holds the good model's, then the trials'.
	lanes     []*Lane
	answering *Lane
	schema    *schema.Schema
	// united is the number of lanes that schema was made for.
	united int
	// waiting counts the readings that are held for the comparison.
	waiting int
	emit    Emit
	forward stream.Emit
}

// NewLineup starts a slot's models on a stream of readings.
func NewLineup(slot *Slot, options stream.Options) (*Lineup, error) {
	first, err := stream.New(slot.good.Model, options)
	if err != nil {
		return nil, err
	}
	l := &Lineup{slot: slot, options: options, lanes: []*Lane{newLane(slot.good, first)}}
	l.forward = func(r *stream.Record) error { return l.emit(l.lanes[0], r) }
	l.Refresh()
	return l, nil
}

// Answering is the lane whose records go out.
func (l *Lineup) Answering() *Lane { return l.answering }

// Rows is the number of readings taken so far.
func (l *Lineup) Rows() int64 { return l.lanes[0].Stream.Rows() }

// Schema describes the readings that Push takes, which hold the columns of
// every running model. Only Refresh changes it.
func (l *Lineup) Schema() *schema.Schema { return l.schema }

// Refresh starts the models that have arrived. Call it between batches.
func (l *Lineup) Refresh() {
	s := l.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.arrange(); l.schema != nil && len(l.lanes) == l.united && len(l.lanes) == 1+len(s.trials) {
		return
	}
	l.schema = l.lanes[0].Stream.Schema()
	running := l.lanes[1:]
	l.lanes = l.lanes[:1:1]
	for _, m := range s.trials {
		lane, err := l.laneOf(m, running)
		var union *schema.Schema
		if err == nil {
			union, err = unite(l.schema, lane.Stream.Schema())
		}
		if err != nil {
			s.reject(m.progress, err.Error())
			continue
		}
		l.lanes, l.schema = append(l.lanes, lane), union
	}
	for _, lane := range l.lanes {
		if len(l.lanes) > 1 {
			lane.view = newView(l.schema, lane.Stream.Schema())
		} else {
			lane.forget()
		}
	}
	l.united = len(l.lanes)
	l.arrange()
}

func (l *Lineup) laneOf(m *Model, running []*Lane) (lane *Lane, err error) {
	defer survive(&err)
	if i := slices.IndexFunc(running, func(lane *Lane) bool { return lane.Model == m }); i >= 0 {
		return running[i], nil
	}
	next, err := l.lanes[0].Stream.Successor(m.Model)
	if err != nil {
		return nil, err
	}
	return newLane(m, next), nil
}

// arrange drops the lanes of models that the slot has dropped, and chooses the
// one that answers. The caller holds the slot's lock.
func (l *Lineup) arrange() {
	s := l.slot
	l.lanes = slices.DeleteFunc(l.lanes, func(lane *Lane) bool { return lane.Model != s.good && !slices.Contains(s.trials, lane.Model) })
	if l.answering = l.lanes[0]; len(l.lanes) > 1 && l.lanes[1].progress.Phase == Probation {
		l.answering = l.lanes[1]
	}
}

// Push takes the next reading. Any model takes labels, by which updates are
// judged; a classifier's is the index of a class.
func (l *Lineup) Push(r *stream.Reading, emit Emit) error {
	good := l.lanes[0]
	if len(l.lanes) == 1 {
		l.emit = emit
		return good.push(good.view.of(r), l.forward)
	}
	if err := good.hold(r); err != nil {
		return err
	}
	for _, lane := range l.lanes[1:] {
		lane.guard(func() error { return lane.hold(r) })
	}
	if l.waiting++; l.waiting >= heldRows {
		return l.Flush(emit)
	}
	return nil
}

// Flush answers every reading that waits.
func (l *Lineup) Flush(emit Emit) error {
	good := l.lanes[0]
	l.waiting, l.emit = 0, emit
	if len(l.lanes) == 1 {
		return good.Stream.Flush(l.forward)
	}
	defer func() {
		for _, lane := range l.lanes {
			lane.records, lane.labels = lane.records[:0], lane.labels[:0]
		}
		l.slot.locked(l.arrange)
	}()
	if err := good.Stream.Flush(good.keep); err != nil {
		return err
	}
	for _, lane := range l.lanes[1:] {
		lane.guard(func() error { return lane.Stream.Flush(lane.keep) })
	}
	l.judge()
	by := l.answering
	if by.failure != nil {
		by = good
	}
	for i := range by.records {
		if err := emit(by, &by.records[i]); err != nil {
			return err
		}
	}
	return nil
}

// judge weighs the batch that each trial has just answered.
func (l *Lineup) judge() {
	s, good := l.slot, l.lanes[0]
	good.remember(l.options.LabelRows)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lane := range l.lanes[1:] {
		var t tally
		lane.guard(func() (err error) {
			lane.remember(l.options.LabelRows)
			t, err = lane.compare(good)
			return err
		})
		switch {
		case !slices.Contains(s.trials, lane.Model): // a newer one has replaced it
		case lane.failure != nil:
			s.reject(lane.progress, lane.failure.Error())
		default:
			s.advance(lane.Model, t)
		}
	}
}

// Label gives the reference values of an earlier row, as Stream.Label does.
// Call Flush first.
func (l *Lineup) Label(row int64, labels []float64) error {
	good := l.lanes[0]
	truth := good.view.labels(labels)
	result := good.learn(row, truth)
	for _, lane := range l.lanes[1:] {
		lane.guard(func() error {
			own := lane.view.labels(labels)
			if err := lane.learn(row, own); lane == l.answering {
				result = err
			}
			return lane.score(good, row, own, truth)
		})
	}
	if len(l.lanes) > 1 {
		l.judge()
		l.slot.locked(l.arrange)
	}
	return result
}

// Save returns the state of the lane that answers. Call Flush first.
func (l *Lineup) Save() ([]byte, error) { return l.answering.Stream.Save() }

// Restore continues from a state that Save returned, as Stream.Restore does.
func (l *Lineup) Restore(state []byte) (whole bool, err error) {
	if whole, err = l.lanes[0].Stream.Restore(state); err != nil {
		return false, err
	}
	for _, lane := range l.lanes[1:] {
		lane.guard(func() error {
			kept, err := lane.Stream.Restore(state)
			if lane == l.answering {
				whole = kept
			}
			return err
		})
	}
	return whole, nil
}
