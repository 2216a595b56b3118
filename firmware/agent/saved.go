package agent

import (
	"encoding/json"
	"slices"

	"github.com/holdfast/holdfast/firmware/agent/internal/alarm"
)

// savedPipeline is a pipeline's part of a checkpoint. The first release wrote only Run and Stream.
type savedPipeline struct {
	Run    string          `json:"run"`
	Stream json.RawMessage `json:"stream"`
	// Others are the streams that run beside the answering one, by version.
	Others map[int64]json.RawMessage `json:"others,omitempty"`
	Alarms json.RawMessage           `json:"alarms,omitempty"`
	// Reused is the span of rows that an earlier run may have given out too.
	Reused [2]int64 `json:"reused,omitzero"`
}

func (p *pipeline) save() (saved savedPipeline, err error) {
	saved.Run, saved.Reused = p.run, [2]int64{p.reusedFrom, p.reusedTo}
	if saved.Stream, saved.Others, err = p.rollout.Save(); err == nil {
		saved.Alarms, err = p.alarms.Save()
	}
	return saved, err
}

// restore reports whether the answering stream has kept all of its state.
func (p *pipeline) restore(saved savedPipeline) (whole bool, err error) {
	p.reusedFrom, p.reusedTo = saved.Reused[0], saved.Reused[1]
	if whole, err = p.rollout.Restore(saved.Stream, saved.Others); err != nil || saved.Alarms == nil {
		return whole, err
	}
	makesRows := func(s *alarm.Sender) bool {
		return slices.Contains(p.settings.From, s.Source) && !p.intake.Joins(s.Source) && (s.Device == "" || p.intake.HasDevices(s.Source))
	}
	if err := p.alarms.Restore(saved.Alarms, makesRows); err != nil {
		p.trouble.log.Warn("earlier alarms are forgotten", "why", err)
	}
	return whole, nil
}
