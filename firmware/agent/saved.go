package agent

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
)

// savedPipeline is a pipeline's part of a checkpoint. The first release wrote only Run and Stream.
type savedPipeline struct {
	Run    string          `json:"run"`
	Stream json.RawMessage `json:"stream"`
	// Others are the streams that run beside the answering one, by version.
	Others map[int64]json.RawMessage `json:"others,omitempty"`
	Alarms json.RawMessage           `json:"alarms,omitempty"`
	// Episodes are those that have ended: JSON too, but as bytes, which cost least to encode again.
	Episodes []byte `json:"episodes,omitempty"`
	// Feed says what the alarms were raised on.
	Feed uint32 `json:"feed,omitempty"`
	// Reused is the span of rows that an earlier run may have given out too.
	Reused [2]int64 `json:"reused,omitzero"`
}

func (p *pipeline) save() (saved savedPipeline, err error) {
	saved.Run, saved.Feed, saved.Reused = p.run, p.feed(), [2]int64{p.reusedFrom, p.reusedTo}
	if saved.Stream, saved.Others, err = p.rollout.Save(); err == nil {
		saved.Alarms, saved.Episodes, err = p.alarms.Save()
	}
	return saved, err
}

// restore reports whether the answering stream has kept all of its state.
func (p *pipeline) restore(saved savedPipeline) (whole bool, err error) {
	p.run, p.reusedFrom, p.reusedTo = saved.Run, saved.Reused[0], saved.Reused[1]
	if whole, err = p.rollout.Restore(saved.Stream, saved.Others); err != nil || saved.Alarms == nil {
		return whole, err
	}
	if err := p.alarms.Restore(saved.Alarms, saved.Episodes); err != nil {
		p.trouble.log.Warn("earlier alarms are forgotten", "why", err)
	} else if saved.Feed != p.feed() {
		p.now = time.Now()
		p.alarms.Forget(p.now)
	}
	return whole, nil
}

// feed is a checksum of the settings that decide which groups and devices the pipeline hears of.
func (p *pipeline) feed() uint32 {
	text := []byte(p.settings.Group)
	for _, name := range p.settings.From {
		if source := p.agent.settings.Source(name); !p.intake.Joins(name) {
			text = fmt.Append(text, "\n", name, " ", config.Redact(source.URL), " ", source.OneDevice)
		}
	}
	return crc32.ChecksumIEEE(text)
}
