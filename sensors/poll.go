package sensors

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
)

// Channel is one value of a device.
type Channel struct {
	Name string // in messages
	From string // on the device
}

// Objects writes a device's values as JSON objects.
type Objects struct{ keys [][]byte }

// NewObjects prepares objects with one member for each channel.
func NewObjects(channels []Channel) Objects {
	var o Objects
	for _, c := range channels {
		key, _ := json.Marshal(c.Name) // a string always encodes
		o.keys = append(o.keys, append(key, ':'))
	}
	return o
}

// Append appends one object. A value that is not finite becomes null.
func (o Objects) Append(dst []byte, values []float64) []byte {
	dst = append(dst, '{')
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, o.keys[i]...)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			dst = append(dst, "null"...)
		} else {
			dst = strconv.AppendFloat(dst, value, 'g', -1, 64)
		}
	}
	return append(dst, '}')
}

// Sampler fills in the values that it can read, which start as NaN, and says
// why it could not read the others.
type Sampler func(values []float64) error

// Poll delivers one sample at each interval. A device that fails still gives a
// reading, with values missing, so that the failure shows in the records.
func Poll(ctx context.Context, every time.Duration, channels []Channel, sample Sampler, deliver Deliver) error {
	objects, values, message := NewObjects(channels), make([]float64, len(channels)), make([]Message, 1)
	for tick := time.Tick(every); ; {
		for i := range values {
			values[i] = math.NaN()
		}
		trouble := sample(values)
		message[0].Text = objects.Append(message[0].Text[:0], values)
		if err := deliver(Batch{Messages: message, Trouble: trouble}); err != nil {
			return err
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// SampleEach fills values by reading channels one at a time, and returns the first failure.
func SampleEach(values []float64, channels []Channel, read func(from string) (float64, error)) (first error) {
	for i, c := range channels {
		if value, err := read(c.From); err != nil {
			first = cmp.Or(first, fmt.Errorf("channel %s: %w", c.Name, err))
		} else {
			values[i] = value
		}
	}
	return first
}
