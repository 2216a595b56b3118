package main

import (
	"encoding/binary"
	"encoding/hex"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
)

var emulated = flag.Bool("emulated", false, "the tests run in the machine of `make agent-arm`, and may make kernel devices")

func needKernel(t *testing.T) {
	if !*emulated {
		t.Skip("run make agent-arm")
	}
}

// accelerometer describes a HID sensor, after the USB HID Sensor Usage Tables.
const accelerometer = "0520 0973 a100 8501" + // a 3-axis accelerometer, in report 1
	"0a1603 1500 2505 7508 9501 a102 0a4008 0a4108 0a4208 0a4308 0a4408 0a4508 b100 c0" + // feature: reporting state
	"0a1903 1500 2505 7508 9501 a102 0a5008 0a5108 0a5208 0a5308 0a5408 0a5508 b100 c0" + // feature: power state
	"0a0e03 1500 26ff7f 7520 9501 5500 b102" + // feature: report interval
	"160180 26ff7f 7510 9501 550e 0a5304 8102 0a5404 8102 0a5504 8102 c0" // inputs: x, y and z, in hundredths of g

const hundredthOfG = 0.0980665

// Events of linux/uhid.h.
const (
	uhidGetReport, uhidGetReportReply uint32 = 9, 10
	uhidCreate, uhidInput             uint32 = 11, 12
	uhidSetReport, uhidSetReportReply uint32 = 13, 14
)

// plugAccelerometer makes a sensor that reads 100, -50, 7 when polled, and
// returns a function that has it send a sample.
func plugAccelerometer(t *testing.T) (send func(x, y, z int16)) {
	uhid, err := os.OpenFile("/dev/uhid", os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { uhid.Close() })
	pack := func(fields ...any) (event []byte) {
		for _, field := range fields {
			event, _ = binary.Append(event, binary.LittleEndian, field)
		}
		return event
	}
	descriptor, err := hex.DecodeString(strings.ReplaceAll(accelerometer, " ", ""))
	must(t, err)
	const usb = uint16(3)
	_, err = uhid.Write(pack(uhidCreate, [256]byte{'t'}, uint16(len(descriptor)), usb, [4]uint32{}, descriptor))
	must(t, err)
	go func() {
		const reportTypeAt, inputReport = 9, 2
		for event := make([]byte, 4400); ; {
			if _, err := uhid.Read(event); err != nil {
				return
			}
			report := pack([3]uint8{1, 1, 1}, uint32(10))
			if event[reportTypeAt] == inputReport {
				report = pack(uint8(1), [3]int16{100, -50, 7})
			}
			switch binary.LittleEndian.Uint32(event) {
			case uhidGetReport:
				_, _ = uhid.Write(pack(uhidGetReportReply, event[4:8], uint16(0), uint16(len(report)), report))
			case uhidSetReport:
				_, _ = uhid.Write(pack(uhidSetReportReply, event[4:8], uint16(0)))
			}
		}
	}()
	return func(x, y, z int16) {
		_, err := uhid.Write(pack(uhidInput, uint16(7), uint8(1), [3]int16{x, y, z}))
		must(t, err)
	}
}

func predicts(t *testing.T, r agenttest.Record, want float64) {
	t.Helper()
	if got, err := r.Prediction.Float64(); err != nil || math.Abs(got-want) > 1e-3 {
		t.Fatalf("got %+v, want a prediction of %v", r, want)
	}
}

func TestKernelAccelerometer(t *testing.T) {
	needKernel(t)
	send, model := plugAccelerometer(t), agenttest.Plant(t, schema.Schema{})
	const channels = "max_age = '1h'\nchannel = [{name = 'a', from = 'accel_z'}, {name = 'b', from = 'accel_y', scale = 2}]\n"

	polled := agenttest.New(t, oneSource+channels, model, "iio:accel_3d").Start().Ready()
	n := len(polled.Records(0))
	predicts(t, polled.Records(n + 1)[n], (7-2*50)*hundredthOfG)
	polled.Stop()

	const samples = 1000
	buffered := agenttest.New(t, oneSource+channels+"buffered = true", model, "iio:accel_3d").Start().Ready()
	for i := range int16(samples) {
		send(9999, -i, 3*i)
	}
	for i, r := range buffered.Records(samples) {
		predicts(t, r, float64(i)*hundredthOfG)
	}
	buffered.Stop()
}

// The emulated chip's data line stays low, which is a reading of zero.
func TestKernelHX711(t *testing.T) {
	needKernel(t)
	a := agenttest.New(t, oneSource+"max_age = '1h'\nchannel = [{name = 'a', from = 'voltage0', offset = 3}, {name = 'b', from = 'voltage1'}]",
		agenttest.Plant(t, schema.Schema{}), "iio:hx711").Start()
	predicts(t, a.Records(1)[0], 3)
}

func TestKernelClockJumpsFrom1970(t *testing.T) {
	needKernel(t)
	setClock := func(seconds string) { must(t, exec.Command("date", "-s", "@"+seconds).Run()) }
	model, readings := agenttest.Plant(t, schema.Schema{Window: 3}), agenttest.Readings(60)
	chip := sensortest.Folder(t, map[string]string{"in0_input": "500"})
	for i := range readings {
		readings[i] = strings.Split(readings[i], `,"b"`)[0] + "}"
	}
	setClock("100")
	a := agenttest.New(t, oneSource+"max_age = '1h'\n[[source]]\nurl = 'hwmon:%s'\nevery = '1h'\nchannel = [{name = 'b', from = 'in0'}]",
		model, "stdin:", chip).Start().Ready()
	for i, seconds := range []string{"1800000000", "200", "1800000100"} {
		fmt.Fprint(a.Stdin, lines(readings[20*i:][:20]))
		a.Records(20 * (i + 1))
		setClock(seconds)
		time.Sleep(time.Second)
	}
	a.Ready().Stop()
	got := a.Records(0)
	agenttest.Same(t, got, predict(t, model, strings.ReplaceAll(lines(readings), "}", `,"b":0.5}`)))
	if !strings.HasPrefix(got[0].Time, "1970") || !strings.HasPrefix(got[20].Time, "2027") {
		t.Errorf("the clock did not jump: %s, then %s", got[0].Time, got[20].Time)
	}
}
