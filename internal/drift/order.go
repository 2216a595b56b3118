package drift

// Order tells a series from independent rows. In a series a row is mostly nearer
// to the last than to an earlier one, and else just half of the time, whatever
// the rows' distribution. The exported fields are its whole state.
type Order struct {
	Last   Vector `json:"last"`
	Anchor Vector `json:"anchor"`
	// Age counts the rows since Anchor, and Rows those compared, up to orderMemory.
	Age  int `json:"age"`
	Rows int `json:"rows"`
	// Nearer is the share of rows that were nearer to the last.
	Nearer float32 `json:"nearer"`
	Series bool    `json:"series"`
}

const (
	anchorEvery, orderMemory = 16, 256
	// Rows become a series when Nearer passes seriesShare, and stay one down to independentShare.
	seriesShare, independentShare = 0.64, 0.57
)

// NewOrder takes rows for a series until they show otherwise.
func NewOrder(size int) *Order {
	return &Order{Last: make(Vector, size), Anchor: make(Vector, size), Rows: 8, Nearer: 0.7}
}

// Add takes the next standardised row, and reports whether the rows are a series.
func (o *Order) Add(row []float32) bool {
	if o.Age > 1 {
		outcome := float32(0.5)
		if last, anchor := Apart(row, o.Last), Apart(row, o.Anchor); last < anchor {
			outcome = 1
		} else if last > anchor {
			outcome = 0
		}
		o.Rows = min(o.Rows+1, orderMemory)
		o.Nearer += (outcome - o.Nearer) / float32(o.Rows)
	}
	if o.Age%anchorEvery == 0 {
		o.Age = 0
		copy(o.Anchor, row)
	}
	o.Age++
	copy(o.Last, row)
	o.Series = o.Nearer > seriesShare || o.Series && o.Nearer > independentShare
	return o.Series
}

// Valid reports whether a restored state suits rows of that size.
func (o *Order) Valid(size int) bool {
	return len(o.Last) == size && len(o.Anchor) == size && o.Rows > 0
}

// Apart is the squared distance between a and the start of b.
func Apart(a, b []float32) float32 {
	b = b[:len(a)]
	var squares float32
	for i, v := range a {
		squares += (v - b[i]) * (v - b[i])
	}
	return squares
}

// AllowForSeries lowers the statistics of a chart that was fitted to independent
// rows. The average of a series can lie as far out as a single row.
func (t *Tracker) AllowForSeries() {
	for i := range t.Statistics {
		rate := Rates[i/families]
		t.Statistics[i] *= rate / (2 - rate)
	}
}
