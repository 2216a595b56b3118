package update

// Phase is how far a trial has come.
type Phase string

const (
	// Shadow runs beside the model that answers, and its records go nowhere.
	Shadow Phase = "shadow"
	// Probation answers, while the good model runs beside it, ready to take over.
	Probation Phase = "probation"
)

// Status is what one store runs.
type Status struct {
	Name string `json:"name"`
	Task string `json:"task"`
	// Good is the last model known to be good.
	Good Release `json:"good"`
	// Trials are newer models that may yet be dropped, oldest first.
	Trials []Trial `json:"trials,omitempty"`
	// Rejected are the newer models that failed here, oldest first.
	Rejected []Refusal `json:"rejected,omitempty"`
	// Recalled are the versions that the device has been told to leave.
	Recalled []int64 `json:"recalled,omitempty"`
}

// Release identifies a model.
type Release struct {
	Version int64  `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// Is reports whether a device that has r has other too. An installed model has
// no digest, and stands for both files of its export.
func (r Release) Is(other Release) bool {
	return r.Version == other.Version && (r.Digest == "" || r.Digest == other.Digest)
}

// Trial is a model that is being tried.
type Trial struct {
	Release
	Phase Phase `json:"phase"`
	// Held says why it stays in shadow, if it does.
	Held string `json:"held,omitempty"`
}

// Refusal says why a model does not run. Its Release is as much as is known.
type Refusal struct {
	Release
	// Signature is the digest of an offer's signature, which tells a refused
	// offer from the same model signed anew.
	Signature string `json:"signature,omitempty"`
	Reason    string `json:"reason"`
}

// Answering is the model whose records go out.
func (s Status) Answering() Release {
	if len(s.Trials) > 0 && s.Trials[0].Phase == Probation {
		return s.Trials[0].Release
	}
	return s.Good
}

// Status describes the store.
func (s *Store) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.ledger.clone()
	status := Status{Name: s.name, Task: s.task, Good: s.good.Release, Rejected: kept.Rejected, Recalled: kept.Recalled}
	for _, m := range s.trials {
		status.Trials = append(status.Trials, Trial{m.Release, m.progress.Phase, m.progress.Held})
	}
	return status
}
