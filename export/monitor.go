package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
)

// calibrate returns the monitor's calibration, and what the user should know of it.
func (e *evidence) calibrate(ctx context.Context, falseAlarmEvery int) (json.RawMessage, []string, error) {
	outputs := e.trained.Outputs()
	data := calibrate.Data{Reading: e.data.ReadingSize(), Grid: e.data.Grid, Window: e.data.Window}
	watched := slices.IndexFunc(outputs, func(o runtime.Output) bool { return o.Name == schema.WatchedOutput })
	if watched >= 0 {
		data.Watched = outputs[watched].Size
	}
	if e.regresses() {
		data.Targets = len(e.data.Targets)
	}
	for i := range e.data.Environments {
		env := &e.data.Environments[i]
		rows := calibrate.Environment{Readings: env.X, HeldOut: e.heldOutOf(i)}
		if env.Starts != nil || e.data.Window > 1 {
			rows.Readings = make([]float32, 0, env.Rows*data.Reading)
			for row := range env.Rows {
				rows.Readings = append(rows.Readings, env.Input(row)[e.data.InputSize()-data.Reading:]...)
			}
		}
		if watched >= 0 || data.Targets > 0 {
			results, err := predict(ctx, e.trained, env, marked(nil, env.Rows))
			if err != nil {
				return nil, nil, err
			}
			if watched >= 0 {
				rows.Watched = results[watched]
			}
			if data.Targets > 0 {
				rows.Predictions, rows.Labels = results[0], env.Y
			}
		}
		data.Environments = append(data.Environments, rows)
	}

	c, err := calibrate.Fit(data, falseAlarmEvery)
	if errors.Is(err, calibrate.ErrTooShort) {
		return nil, []string{"exported without a monitor: " + err.Error()}, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("calibrating the monitor: %w", err)
	}
	var notes []string
	if c.SupportedEvery < c.FalseAlarmEvery {
		notes = append(notes, fmt.Sprintf("the data is long enough to support one false alarm in %d rows; the budget of one in %d is extrapolated",
			c.SupportedEvery, c.FalseAlarmEvery))
	}
	text, err := json.Marshal(c)
	return text, notes, err
}
