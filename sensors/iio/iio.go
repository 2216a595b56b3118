// Package iio reads the kernel's Industrial I/O devices: the HX711 and ADS1115
// behind strain bridges, accelerometers and many more.
//
// See https://docs.kernel.org/iio/iio_devbuf.html and the kernel's
// Documentation/ABI/testing/sysfs-bus-iio.
package iio

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/internal/sysfs"
)

const (
	devices = "/sys/bus/iio/devices/iio:device*"
	// The HX711's driver gives unsigned values with this as zero, and no offset to say so.
	hx711Zero = 1 << 23
)

// Source reads one device. Channels are the kernel's, such as voltage0,
// voltage0-voltage1 or accel_x, in the kernel's units: mV, mA, m/s², milli-°C.
type Source struct {
	// Device is the device's name, or the path of its folder.
	Device   string
	Channels []sensors.Channel
	Every    time.Duration
	// Buffered takes every sample at the device's own pace, in place of polling.
	Buffered bool
	// Trigger names the trigger of a buffered device. Empty keeps its current one.
	Trigger string
}

// Read implements sensors.Source.
func (s Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	if s.Buffered {
		return s.capture(ctx, deliver)
	}
	return sensors.Poll(ctx, s.Every, s.Channels, s.sample, deliver)
}

func (s Source) sample(values []float64) error {
	device, err := sysfs.Find(devices, s.Device)
	if err != nil {
		return err
	}
	return sensors.SampleEach(values, s.Channels, func(from string) (float64, error) {
		channel := attributePrefix(from)
		if value, err := device.Number(channel + "_input"); !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
		raw, err := device.Number(channel + "_raw")
		if errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("the device has no %s: set from to one of %q", from, append(device.List("in_", "_raw"), device.List("in_", "_input")...))
		} else if err != nil {
			return 0, err
		}
		// After the value, since the HX711's one scale follows the channel read last.
		units, err := unitsOf(device, channel)
		return units.convert(raw), err
	})
}

func attributePrefix(from string) string {
	return "in_" + strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(from, "in_"), "_raw"), "_input")
}

type units struct{ offset, scale float64 }

func (u units) convert(raw float64) float64 { return (raw + u.offset) * u.scale }

func unitsOf(device sysfs.Device, channel string) (u units, err error) {
	if isHX711(device) {
		u.offset = -hx711Zero
	}
	if u.offset, err = sharedNumber(device, channel, "offset", u.offset); err != nil {
		return u, err
	}
	u.scale, err = sharedNumber(device, channel, "scale", 1)
	return u, err
}

func isHX711(device sysfs.Device) bool {
	name, _ := device.Text("name") // optional
	return name == "hx711"
}

var channelNumbers = regexp.MustCompile(`\d+`)

// sharedNumber reads a channel's own attribute, or else the one that it shares
// with its type, its direction or the whole device.
func sharedNumber(device sysfs.Device, channel, attribute string, otherwise float64) (float64, error) {
	kind, _, _ := strings.Cut(channelNumbers.ReplaceAllString(channel[len("in_"):], ""), "_")
	single, _, _ := strings.Cut(kind, "-")
	for _, prefix := range []string{channel + "_", "in_" + kind + "_", "in_" + single + "_", "in_", ""} {
		if value, err := device.Number(prefix + attribute); !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
	}
	return otherwise, nil
}
