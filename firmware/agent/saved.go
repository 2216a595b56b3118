package agent

import "encoding/json"

// savedPipeline is a pipeline's part of a checkpoint.
type savedPipeline struct {
	Run    string          `json:"run"`
	Stream json.RawMessage `json:"stream"`
	// Others are the streams that run beside the answering one, by version.
	Others map[int64]json.RawMessage `json:"others,omitempty"`
}

func (p *pipeline) save() (saved savedPipeline, err error) {
	saved.Run = p.run
	saved.Stream, saved.Others, err = p.rollout.Save()
	return saved, err
}

// restore reports whether the answering stream has kept all of its state.
func (p *pipeline) restore(saved savedPipeline) (whole bool, err error) {
	return p.rollout.Restore(saved.Stream, saved.Others)
}
