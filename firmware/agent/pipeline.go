package agent

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/flagged"
	"github.com/holdfast/holdfast/firmware/agent/internal/intake"
	"github.com/holdfast/holdfast/firmware/agent/internal/status"
	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/sensors"
)

const (
	// labelRows is how many of the latest rows can still take a late label.
	labelRows = 1 << 14
	// A batch of many short lines is answered in parts, to bound its memory.
	mostNotes, mostOutput = 1024, 128 << 10
)

// pipeline is one model at work. The agent's lock guards it.
type pipeline struct {
	settings config.Pipeline
	agent    *Agent
	lineup   *update.Lineup
	intake   *intake.Intake
	strays   strays
	numbering

	history status.History
	flagged *flagged.Keeper
	trouble trouble
	// flaggedTrouble is only logged: the records do not depend on it.
	flaggedTrouble trouble

	emit update.Emit // write, as a value made once
	writer
}

func (a *Agent) newPipeline(settings config.Pipeline) (*pipeline, error) {
	model, err := a.openModel(settings)
	if err != nil {
		return nil, err
	}
	columns := []string{table.GridKey}
	described, err := model.Manifest()
	if err != nil {
		return nil, err
	}
	if described != nil {
		columns = table.Expected(&described.Schema, nil)
	}
	if err := a.settings.Supplies(settings, columns); err != nil {
		return nil, err
	}
	// An update may drop a column that the settings rename.
	supplies := func(columns []string) error {
		rest := settings
		rest.Rename = maps.Clone(settings.Rename)
		maps.DeleteFunc(rest.Rename, func(column, _ string) bool { return !slices.Contains(columns, column) })
		return a.settings.Supplies(rest, columns)
	}
	options := stream.Options{Cumulative: settings.Cumulative}
	if settings.Labels != "" {
		options.LabelRows = labelRows
	}
	log := a.log.With("pipeline", settings.Name)
	p := &pipeline{settings: settings, agent: a, strays: strays{}, trouble: trouble{log: log}, flaggedTrouble: trouble{log: log}}
	if p.lineup, err = update.NewLineup(a.updater.Open(settings.Name, model, supplies), options); err != nil {
		return nil, err
	}
	if p.intake, err = intake.New(a.settings, settings, p.lineup.Schema()); err != nil {
		return nil, err
	}
	p.flagged = flagged.New(a.path("flagged"), settings.Name, int64(a.settings.FlaggedMiB)<<20, p.intake.Grouped())
	p.emit = p.write
	p.severalSources = slices.ContainsFunc(settings.From[1:], func(name string) bool { return !p.intake.Joins(name) })
	return p, nil
}

func (p *pipeline) schema() *schema.Schema { return p.lineup.Answering().Stream.Schema() }

// take adds the records of a source's batch to the agent's output, and returns
// why any message was unreadable.
func (p *pipeline) take(source string, batch sensors.Batch, now time.Time) (unreadable error) {
	p.begin(now, batch.Receipt != nil)
	defer p.finish()
	p.intake.Begin(source, batch.Fresh, now)
	preface := p.intake.Preface(batch.Messages)
	for i, message := range batch.Messages {
		if batch.Preamble || i < preface {
			p.intake.Skim(message)
			continue
		}
		kind, err := p.intake.Next(message)
		if err != nil {
			unreadable = err
		}
		switch kind {
		case intake.Row:
			p.push(message.Redelivered)
		case intake.Label:
			p.label()
		case intake.Nothing:
		}
	}
	return unreadable
}

// silence records that the pipeline's first source has gone quiet.
func (p *pipeline) silence(now time.Time) {
	p.begin(now, false)
	defer p.finish()
	p.intake.Silence(now)
	p.push(false)
}

// begin starts on a batch, with any model that an update has brought.
func (p *pipeline) begin(now time.Time, canRepeat bool) {
	p.lineup.Refresh()
	p.now, p.ending, p.failure = now, p.ending[:0], p.intake.Bind(p.lineup.Schema())
	p.canRepeat = canRepeat
}

func (p *pipeline) finish() {
	p.flush()
	p.trouble.set(p.failure)
}

// push answers the intake's row. Where predict would stop at a reading that the
// stream refuses, a device goes on, and records a fault.
func (p *pipeline) push(redelivered bool) {
	p.noteRow(p.canRepeat)
	p.note(redelivered)
	reading := p.intake.Reading()
	err := p.lineup.Push(reading, p.emit)
	if p.strays.confirm(reading, err) {
		reading.Restart = true
		err = p.lineup.Push(reading, p.emit)
		reading.Restart = false
	}
	if errors.Is(err, stream.ErrRefused) {
		p.intake.Refuse(strings.TrimPrefix(err.Error(), stream.ErrRefused.Error()+": "))
		err = p.lineup.Push(p.intake.Reading(), p.emit)
	}
	if err != nil {
		p.notes, p.failure = p.notes[:len(p.notes)-1], err
	}
	if err != nil || len(p.notes) >= mostNotes {
		p.flush()
	}
}

func (p *pipeline) flush() {
	if len(p.notes) > 0 {
		p.failure = cmp.Or(p.lineup.Flush(p.emit), p.failure)
		p.notes, p.written = p.notes[:0], 0
	}
	if len(p.agent.out) >= mostOutput {
		p.agent.publish()
	}
}

func (p *pipeline) label() {
	p.flush()
	row := p.intake.LabelRow()
	if row == intake.Latest {
		row = p.lineup.Rows() - 1
	}
	p.history.CountLabel(p.lineup.Label(row, p.intake.Labels()) == nil)
}

func (p *pipeline) status() status.Pipeline {
	s, schema := p.history.Snapshot(), p.schema()
	s.Name, s.Version, s.Run, s.Problem = p.settings.Name, p.lineup.Answering().Version, p.run, p.trouble.text
	if s.Target, s.Classes = "prediction", schema.Classes; len(schema.Targets) > 0 {
		s.Target = schema.Targets[0]
	}
	s.FlaggedKept, s.FlaggedSkipped = p.flagged.Counts()
	return s
}
