package export

import "github.com/holdfast/holdfast/train"

// FromRun returns the model of a training run, and the rows that the run kept.
func FromRun(run *train.Run) *Source {
	return &Source{Model: run.Model, Data: run.Data, HeldOut: run.HeldOut, Unseen: run.Unseen, Task: run.Task, Version: run.Version}
}
