package iio

import (
	"math"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/sensors"
)

func TestPolledValues(t *testing.T) {
	for _, c := range []struct {
		from, want string
		files      map[string]string
	}{
		{"voltage0", "250", map[string]string{"in_voltage0_raw": "2000", "in_voltage0_scale": "0.125", "in_voltage_scale": "9"}},
		{"voltage0-voltage1", "-4", map[string]string{"in_voltage0-voltage1_raw": "-8", "in_voltage-voltage_scale": "0.5", "in_voltage_scale": "9"}},
		{"accel_x", "30", map[string]string{"in_accel_x_raw": "10", "in_accel_offset": "5", "in_accel_scale": "2"}},
		{"in_temp_input", "21500", map[string]string{"in_temp_input": "21500", "in_temp_scale": "9"}},
		{"voltage0", "-2", map[string]string{"name": "hx711", "in_voltage0_raw": "8388600", "in_voltage_scale": "0.25"}},
		{"voltage1", "null", map[string]string{"in_voltage0_raw": "1"}},
		{"voltage0", "null", map[string]string{"in_voltage0_raw": "1", "in_voltage_scale": "garbled"}},
	} {
		source := Source{Device: sensortest.Folder(t, c.files), Every: time.Hour, Channels: []sensors.Channel{{Name: "v", From: c.from}}}
		sensortest.Start(t, source).Expect(`{"v":` + c.want + `}`)
	}
}

func TestScans(t *testing.T) {
	elements := make([]element, 4)
	for i, layout := range []string{"le:u24/32>>0", "le:s12/16>>4", "be:u10/16>>2", "le:u8/8>>0"} {
		elements[i] = element{index: []float64{3, 1, 2, 0}[i], units: units{scale: 1}}
		if err := elements[i].parseType(layout); err != nil {
			t.Fatal(err)
		}
	}
	scan := []byte{7, 0xaa, 0xef, 0xff, 0xf0, 0x17, 0xaa, 0xaa, 0xfb, 0xff, 0xff, 0xff}
	if size := arrange(elements); size != len(scan) {
		t.Fatalf("a scan has %d bytes", size)
	}
	for i, want := range []float64{7, -2, 5, 0xfffffb} {
		if got := elements[i].decode(scan); got != want {
			t.Errorf("element %d is %v, want %v", i, got, want)
		}
	}
	if elements[3].failsWide = true; !math.IsNaN(elements[3].decode(scan)) {
		t.Error("the HX711's error code passed for a sample")
	}
	if elements[0].parseType("le:s16/16X4>>0") == nil {
		t.Error("a repeated element was accepted")
	}
}
