package signal

import (
	"math"
	"math/bits"

	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/network"
)

// BandEnergies adds to a graph the logarithms of the power in each channel and band.
func (v *Views) BandEnergies(b *network.Builder, in learn.Inputs) network.Value {
	w := v.scaled(b, v.byChannel(b, in))
	return w.bandEnergies(w.bands())
}

// Bands returns the middle of each band, in cycles per sample.
func (v *Views) Bands() []float32 {
	w, top := window{samples: v.samples, channels: v.channels}, float64(int(1)<<bits.Len(uint(v.samples-1))/2)
	middles := make([]float32, w.bands())
	for i := range middles {
		middles[i] = float32((1 + knee(top)*math.Expm1(float64(i)/float64(len(middles)-1)*math.Log1p((top-1)/knee(top)))) / (2 * top))
	}
	return middles
}

// knee is the frequency, in bins, from which bands widen.
func knee(top float64) float64 { return max(top/16, 4) }
