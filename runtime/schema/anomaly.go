package schema

// The parts of a model whose schema says Anomaly. Its first output has a value for
// each of [Verdicts], and the larger is its verdict.
const (
	// ScoreOutput is minus the decimal logarithm of the share of normal rows that are as strange.
	ScoreOutput = "score"
	// BlameOutput says, for each value of a reading, how much of the strangeness goes with it.
	BlameOutput = "blame"
	// BandsOutput has, for each channel and each of the schema's Bands, the square of how many deviations it is out.
	BandsOutput = "bands"
	// ThresholdValue names the initializer that holds the score above which a row is an anomaly.
	ThresholdValue = "threshold"
)

// AnomalyColumn is where a table says which rows are anomalies, unless the user names another.
const AnomalyColumn = "anomaly"

// Verdicts returns the classes of an anomaly model.
func Verdicts() []string { return []string{"normal", "anomaly"} }
