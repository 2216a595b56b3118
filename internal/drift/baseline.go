package drift

// Baseline describes the training data, against which readings are judged.
type Baseline struct {
	// Whitening defines a reading's distance from the training data.
	Whitening Whitening `json:"space"`
	// Distances are the squared distances that have the p-values monitor.PValues.
	Distances Vector `json:"distances"`
	// Chart decides when the stream has shifted.
	Chart ControlChart `json:"chart"`
}
