package agent

import (
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/firmware/agent/internal/intake"
	"github.com/holdfast/holdfast/runtime/stream"
)

var errUnanswered = errors.New("a label came with a reading that has no prediction")

// label applies the intake's message to the row that it is for, or says why not.
func (p *pipeline) label() error {
	p.flush()
	row, err := p.labelledRow()
	if err == nil {
		err = p.rollout.Label(row)
	}
	if errors.Is(err, stream.ErrNoSuchRow) {
		err = fmt.Errorf("row %d has no prediction among the last %d rows since the agent started", row, labelRows)
	}
	if p.history.CountLabel(err); err != nil && p.labelLog.allows() {
		p.trouble.log.Warn("label refused", "why", err)
	}
	return err
}

func (p *pipeline) labelledRow() (int64, error) {
	row, run := p.intake.LabelRow()
	switch {
	case row == intake.Latest:
		return p.latestRow(p.rollout.Answering().Reader.Own().Group)
	case run != "" && run != p.run:
		return 0, fmt.Errorf("row %d is of run %.20q, which has ended; this is run %q", row, run, p.run)
	case run == "" && p.reused(row):
		return 0, fmt.Errorf(`row %d may name a reading from before the agent was cut off; for this run's, add "run":%q`, row, p.run)
	}
	return row, nil
}

// latestRow returns that of the group that a label names, or of the only one.
func (p *pipeline) latestRow(group string) (row int64, err error) {
	groups := 0
	for _, s := range p.alarms.Series() {
		if group != "" && strings.EqualFold(s.Group, group) || s.Group == "" && len(p.alarms.Series()) == 1 {
			return s.Row, nil
		} else if s.Group != "" {
			row, groups = s.Row, groups+1
		}
	}
	switch {
	case group != "" || groups == 0:
		return 0, fmt.Errorf("no reading has come for the label of %q", group)
	case groups > 1:
		return 0, errors.New("there are several groups, so a label must name its group or its row")
	}
	return row, nil
}
