package train

import "github.com/holdfast/holdfast/train/internal/learn"

// noChange answers each row of a forecast's data with its targets as they are now. It is nil for other data.
func noChange(d *learn.Data) (answers []float32) {
	targets, classes := len(d.Targets), len(d.Classes)
	for _, example := range d.Examples {
		e := &d.Environments[example.Environment]
		if len(e.Present) != len(e.Y) {
			return nil
		}
		for _, y := range e.Present[int(example.Index)*targets:][:targets] {
			if classes == 0 {
				answers = append(answers, y)
				continue
			}
			answers = append(answers, make([]float32, classes)...)
			answers[len(answers)-classes+int(y)] = 1
		}
	}
	return answers
}
