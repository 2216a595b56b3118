package update

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/runtime/stream"
)

// Lane is one model with its own windows and monitor.
type Lane struct {
	*Model
	Stream *stream.Stream

	// The rest is used only while a trial runs.
	view    *view
	keep    stream.Emit
	records []stream.Record
	labels  []float64 // a value for each record and target, or NaN
	targets int
	// rows and answers are rings of recent predictions, for late labels. A row
	// is stored as its number plus one. Its answer is each target's prediction,
	// then each target's before recalibration, which can mask a bad model for
	// as long as labels keep coming.
	rows    []int64
	answers []float32
	// losses holds the evidence on each value of an answer, against one good model.
	losses  []losses
	against *Model
	failure error
}

func newLane(m *Model, s *stream.Stream) *Lane {
	lane := &Lane{Model: m, Stream: s, targets: len(s.Schema().Targets)}
	if lane.classifies() {
		lane.targets = 1
	}
	lane.keep = func(r *stream.Record) error {
		n := len(lane.records)
		lane.records = slices.Grow(lane.records, 1)[:n+1]
		copyRecord(&lane.records[n], r)
		return nil
	}
	return lane
}

// copyRecord makes dst independent of the stream, reusing dst's memory.
func copyRecord(dst, src *stream.Record) {
	old := *dst
	*dst = *src
	dst.Prediction = append(old.Prediction[:0], src.Prediction...)
	dst.Uncorrected = append(old.Uncorrected[:0], src.Uncorrected...)
	dst.Lower = append(old.Lower[:0], src.Lower...)
	dst.Upper = append(old.Upper[:0], src.Upper...)
	dst.Values = append(old.Values[:0], src.Values...)
	dst.Channels = append(old.Channels[:0], src.Channels...)
	dst.Classes = slices.Grow(old.Classes[:0], len(src.Classes))[:len(src.Classes)]
	for i, class := range src.Classes {
		class.Probabilities = append(dst.Classes[i].Probabilities[:0], class.Probabilities...)
		dst.Classes[i] = class
	}
}

func (l *Lane) classifies() bool { return len(l.Stream.Schema().Classes) > 0 }

// forget frees what only a trial needs.
func (l *Lane) forget() {
	l.view, l.records, l.labels, l.rows, l.answers, l.against = nil, nil, nil, nil, nil, nil
}

// guard runs a step of a trial. An error or a panic ends the trial, not the agent.
func (l *Lane) guard(step func() error) {
	if l.failure == nil {
		defer survive(&l.failure)
		l.failure = step()
	}
}

func (l *Lane) push(r *stream.Reading, emit stream.Emit) error {
	if len(r.Labels) > 0 && !l.Stream.Recalibrates() {
		unlabelled := *r
		unlabelled.Labels = nil
		r = &unlabelled
	}
	return l.Stream.Push(r, emit)
}

// hold pushes a reading, and keeps its label and record for the comparison.
func (l *Lane) hold(r *stream.Reading) error {
	r = l.view.of(r)
	if err := l.push(r, l.keep); err != nil {
		return err
	}
	for i := range l.targets {
		if l.labels = append(l.labels, math.NaN()); i < len(r.Labels) {
			l.labels[len(l.labels)-1] = r.Labels[i]
		}
	}
	return nil
}

func (l *Lane) learn(row int64, labels []float64) error {
	if !l.Stream.Recalibrates() {
		return nil
	}
	return l.Stream.Label(row, labels)
}

// remember notes the held records' predictions.
func (l *Lane) remember(labelRows int) {
	if l.rows == nil {
		l.rows = make([]int64, max(labelRows, heldRows))
		l.answers = make([]float32, len(l.rows)*2*l.targets)
	}
	for i := range l.records {
		r := &l.records[i]
		if !r.Predicted() {
			continue
		}
		l.rows[r.Row%int64(len(l.rows))] = r.Row + 1
		answer := l.answer(r.Row)
		if l.classifies() {
			answer[0] = float32(r.Classes[0].Index)
		}
		copy(answer[:l.targets], r.Prediction)
		copy(answer[l.targets:], answer)
		copy(answer[l.targets:], r.Uncorrected)
	}
}

// answer returns a recent row's prediction, or nil.
func (l *Lane) answer(row int64) []float32 {
	if row < 0 || len(l.rows) == 0 {
		return nil
	}
	at := int(row % int64(len(l.rows)))
	if l.rows[at] != row+1 {
		return nil
	}
	return l.answers[2*at*l.targets:][:2*l.targets]
}

// compare sets the held records against the good lane's. An error condemns the trial.
func (l *Lane) compare(good *Lane) (t tally, err error) {
	if len(l.records) != len(good.records) {
		return t, errors.New("it did not give one record for each reading")
	}
	for i := range l.records {
		own, other := &l.records[i], &good.records[i]
		switch {
		case own.Predicted():
			t.answered++
			from, to := i*l.targets, (i+1)*l.targets
			if err := l.score(good, own.Row, l.labels[from:to], good.labels[from:to]); err != nil {
				return t, err
			}
		case !other.Predicted(): // the reading is at fault
		case own.Reason == stream.NonFiniteOutput:
			return t, fmt.Errorf("it gave a non-finite answer at row %d, where version %d did not", own.Row, good.Version)
		case own.Status == stream.Warming:
			t.warming = true
		default:
			t.missed++
		}
	}
	return t, nil
}

// score adds one labelled row to the evidence. An error condemns the trial.
func (l *Lane) score(good *Lane, row int64, ownLabels, goodLabels []float64) error {
	own, other := l.answer(row), good.answer(row)
	if l.against != good.Model {
		l.against, l.losses = good.Model, make([]losses, 2*l.targets)
	}
	for i := range min(len(own), len(other)) {
		target := i % l.targets
		if target >= min(len(ownLabels), len(goodLabels)) {
			continue
		}
		mine, theirs := l.loss(own[i], ownLabels[target]), good.loss(other[i], goodLabels[target])
		if sum := mine + theirs; math.IsNaN(sum) || math.IsInf(sum, 0) {
			continue
		}
		evidence := &l.losses[i]
		if evidence.add(mine, theirs); evidence.clearlyWorse() {
			return fmt.Errorf("it does clearly worse: over %.0f labels its mean error in %s is %.3g, and version %d's is %.3g",
				evidence.n, l.Stream.Schema().Targets[target], evidence.candidate/evidence.n, good.Version, evidence.good/evidence.n)
		}
	}
	return nil
}

// loss is the absolute error, or 1 for a wrong class. It is NaN without a label.
func (l *Lane) loss(answer float32, label float64) float64 {
	distance := math.Abs(float64(answer) - label)
	if l.classifies() {
		return min(distance, 1)
	}
	return distance
}
