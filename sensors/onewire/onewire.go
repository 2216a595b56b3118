// Package onewire polls a DS18B20, a MAX31850 or a like thermometer through the kernel's
// w1_therm driver.
//
// See https://docs.kernel.org/w1/slaves/w1_therm.html.
package onewire

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/internal/sysfs"
)

// Source polls one thermometer, in °C. A conversion takes up to 750 ms.
type Source struct {
	// ID is such as 28-0316a2795eff, or the path of the device's folder.
	ID       string
	Every    time.Duration
	Channels []sensors.Channel
}

// Read implements sensors.Source.
func (s Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	return sensors.Poll(ctx, s.Every, s.Channels, s.sample, deliver)
}

func (s Source) sample(values []float64) error {
	device, err := sysfs.Find("/sys/bus/w1/devices/*", s.ID)
	if err != nil {
		return err
	}
	report, err := device.Text("w1_slave")
	if err != nil {
		return err
	}
	celsius, err := parse(report, filepath.Base(string(device)))
	return sensors.SampleEach(values, s.Channels, func(string) (float64, error) { return celsius, err })
}

// parse reads the driver's two lines: the scratchpad with its checksum's
// verdict, and again with the temperature.
func parse(report, id string) (float64, error) {
	verdict, second, _ := strings.Cut(report, "\n")
	scratchpad, digits, _ := strings.Cut(second, "t=")
	milli, err := strconv.Atoi(digits)
	bytes := strings.Fields(scratchpad)
	switch {
	case err != nil || len(bytes) != 9:
		return 0, fmt.Errorf("the thermometer did not answer, or is no thermometer: %.80q", report)
	case !strings.HasSuffix(verdict, "YES"):
		return 0, errors.New("the thermometer's checksum failed: check the wiring and the pull-up resistor")
	case strings.Trim(scratchpad, "0 ") == "":
		return 0, errors.New("the data line is held low") // all zeros pass the checksum
	// A MAX31850 shares the DS1825's family, 3b, and differs in the top bit of its settings.
	case bytes[4] >= "80" && (strings.HasPrefix(id, "3b-") || bytes[5]+bytes[6]+bytes[7] == "ffffff"):
		return thermocouple(bytes)
	case milli == 85000 && bytes[6] == "0c", milli >= 127900:
		// A true 85 °C leaves 0x10 in that byte; 0x0c is its value at power-on.
		return 0, errors.New("the thermometer lost power while converting")
	}
	return float64(milli) / 1000, nil
}

// thermocouple reads a MAX31850's scratchpad itself, since the driver's figure hides a fault.
func thermocouple(scratchpad []string) (float64, error) {
	raw, err := hex.DecodeString(strings.Join(scratchpad[:4], ""))
	if err != nil || len(raw) != 4 {
		return 0, fmt.Errorf("the thermocouple's converter gave %q", scratchpad)
	}
	for bit, fault := range []string{"is not connected", "is shorted to ground", "is shorted to the supply"} {
		if raw[2]>>bit&1 != 0 {
			return 0, errors.New("the thermocouple " + fault)
		}
	}
	if raw[0]&1 != 0 {
		return 0, errors.New("the thermocouple has a fault")
	}
	return float64(int16(binary.LittleEndian.Uint16(raw))>>2) / 4, nil
}
