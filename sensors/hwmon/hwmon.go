// Package hwmon polls the kernel's hardware monitors.
//
// See https://docs.kernel.org/hwmon/sysfs-interface.html.
package hwmon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/internal/sysfs"
)

// Source polls one chip. Channels are the kernel's, such as temp1 or in0, in
// °C, V, A, W, J, per cent and revolutions a minute.
type Source struct {
	// Chip is the chip's name, or the path of its folder.
	Chip     string
	Every    time.Duration
	Channels []sensors.Channel
}

var stepsInUnit = map[string]float64{"temp": 1e3, "in": 1e3, "curr": 1e3, "humidity": 1e3, "power": 1e6, "energy": 1e6}

// Read implements sensors.Source.
func (s Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	return sensors.Poll(ctx, s.Every, s.Channels, s.sample, deliver)
}

func (s Source) sample(values []float64) error {
	chip, err := sysfs.Find("/sys/class/hwmon/*", s.Chip)
	if err != nil {
		return err
	}
	return sensors.SampleEach(values, s.Channels, func(channel string) (float64, error) {
		channel = strings.TrimSuffix(channel, "_input")
		if fault, _ := chip.Text(channel + "_fault"); fault == "1" {
			return 0, errors.New("the chip reports a fault, such as an open circuit")
		}
		steps, err := chip.Number(channel + "_input")
		if errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("the chip has no %s: set from to one of %q", channel, chip.List("", "_input"))
		}
		return steps / cmp.Or(stepsInUnit[strings.TrimRight(channel, "0123456789")], 1), err
	})
}
