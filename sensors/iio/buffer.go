package iio

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/internal/sysfs"
)

// bufferScans is the length of the kernel's buffer. Its default, 2, loses
// samples without a word.
const bufferScans = 4096

// element is where one channel stands in a scan, and how it is packed.
type element struct {
	column               int // among the source's channels
	index                float64
	bigEndian, signed    bool
	bits, storage, shift int
	at                   int
	units
	// failsWide is set for a driver that stores an error code as the sample.
	failsWide bool
}

// parseType reads a type such as le:s12/16>>4.
func (e *element) parseType(text string) error {
	var order, sign rune
	_, err := fmt.Sscanf(text, "%ce:%c%d/%d>>%d", &order, &sign, &e.bits, &e.storage, &e.shift)
	if err != nil || e.storage%8 != 0 || e.storage > 64 || e.bits < 1 || e.shift < 0 || e.bits+e.shift > e.storage {
		return fmt.Errorf("samples of type %q cannot be read from a buffer: poll this device", text)
	}
	e.bigEndian, e.signed = order == 'b', sign == 's'
	return nil
}

func (e *element) decode(scan []byte) float64 {
	var word uint64
	for i, b := range scan[e.at : e.at+e.storage/8] {
		if e.bigEndian {
			word = word<<8 | uint64(b)
		} else {
			word |= uint64(b) << (8 * i)
		}
	}
	if word >>= e.shift; e.failsWide && word>>e.bits != 0 {
		return math.NaN()
	}
	spare := 64 - e.bits
	if e.signed {
		return e.convert(float64(int64(word<<spare) >> spare))
	}
	return e.convert(float64(word << spare >> spare))
}

// arrange places elements in index order, each aligned to its own size, and
// returns the size of a scan.
func arrange(elements []element) int {
	slices.SortFunc(elements, func(a, b element) int { return cmp.Compare(a.index, b.index) })
	size, widest := 0, 1
	for i := range elements {
		width := elements[i].storage / 8
		if i > 0 && elements[i].index == elements[i-1].index {
			elements[i].at = elements[i-1].at
			continue
		}
		elements[i].at = (size + width - 1) / width * width
		size, widest = elements[i].at+width, max(widest, width)
	}
	return (size + widest - 1) / widest * widest
}

// choose enables the source's channels, whose elements come first.
func (s Source) choose(device sysfs.Device) ([]element, error) {
	scan := sysfs.Device(device.Path("scan_elements"))
	for _, channel := range scan.List("", "_en") {
		if err := scan.Set(channel+"_en", "0"); err != nil {
			return nil, err
		}
	}
	channels := slices.Clone(s.Channels)
	// HID sensors' drivers fill a scan from their first channel on, whichever
	// are enabled. So all must be, or values land in the wrong channels.
	if path, _ := filepath.EvalSymlinks(string(device)); strings.Contains(path, "HID-SENSOR") {
		for _, name := range scan.List("in_", "_en") {
			channels = append(channels, sensors.Channel{Name: name, From: name})
		}
	}
	elements := make([]element, len(channels))
	for i, c := range channels {
		channel, e := attributePrefix(c.From), &elements[i]
		layout, err := scan.Text(channel + "_type")
		if err != nil {
			return nil, fmt.Errorf("channel %s: the device buffers no %s, only %q", c.Name, c.From, scan.List("in_", "_en"))
		}
		if e.column, e.failsWide = i, isHX711(device); e.failsWide {
			_, _ = device.Text(channel + "_raw") // only to make the scale this channel's
		}
		var indexErr, unitsErr error
		e.index, indexErr = scan.Number(channel + "_index")
		e.units, unitsErr = unitsOf(device, channel)
		if err := cmp.Or(indexErr, unitsErr, e.parseType(layout), scan.Set(channel+"_en", "1")); err != nil {
			return nil, fmt.Errorf("channel %s: %w", c.Name, err)
		}
	}
	return elements, nil
}

func (s Source) capture(ctx context.Context, deliver sensors.Deliver) error {
	device, err := sysfs.Find(devices, s.Device)
	if err != nil {
		return err
	}
	// Opened first: it admits one reader, so another's capture is never disturbed.
	node, err := os.Open(filepath.Join("/dev", filepath.Base(string(device))))
	if err != nil {
		return err
	}
	defer node.Close()
	defer context.AfterFunc(ctx, func() { node.Close() })()
	if err := device.Set("buffer/enable", "0"); err != nil {
		return err
	}
	elements, err := s.choose(device)
	if err == nil && s.Trigger != "" {
		err = device.Set("trigger/current_trigger", s.Trigger)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(device.Set("buffer/length", strconv.Itoa(bufferScans)), device.Set("buffer/enable", "1")); err != nil {
		return fmt.Errorf("cannot start the buffer; the device may need a trigger, or fewer channels: %w", err)
	}
	defer func() { _ = device.Set("buffer/enable", "0") }() // it may be unplugged

	size := arrange(elements)
	objects, values, scans := sensors.NewObjects(s.Channels), make([]float64, len(elements)), make([]byte, 256*size)
	messages := make([]sensors.Message, 256)
	for n := 0; err == nil; n, err = node.Read(scans) {
		for i := range n / size {
			for _, e := range elements {
				values[e.column] = e.decode(scans[i*size:])
			}
			messages[i].Text = objects.Append(messages[i].Text[:0], values[:len(s.Channels)])
		}
		if err := deliver(sensors.Batch{Messages: messages[:n/size]}); err != nil {
			return err
		}
	}
	return err
}
