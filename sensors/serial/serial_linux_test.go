package serial

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/internal/sensortest"
)

func TestNoFragmentPassesForARow(t *testing.T) {
	link := filepath.Join(t.TempDir(), "ttyUSB0")
	port, err := NewPort(link, 115200, "")
	if err != nil {
		t.Fatal(err)
	}
	device := sensortest.Plug(t, link)
	tap := sensortest.Start(t, port)
	tap.Await(false)
	fmt.Fprint(device, "112.5,3\r\n113.5,4\r\n114.5,5")
	tap.Expect("112.5,3", "113.5,4")

	sensortest.Unplug(t, link, device)
	if batch := tap.Await(true); len(batch.Messages) > 0 {
		t.Fatalf("got %+v", batch)
	}
	tap.Stop()

	fmt.Fprint(sensortest.Plug(t, link), "5.5,6\r\n116.5,7\r\n")
	sensortest.Start(t, port).Expect("116.5,7")
}

func TestFraming(t *testing.T) {
	if port, err := NewPort("p", 0, "7E2"); err != nil || port != (Port{"p", 9600, 7, 'E', 2}) {
		t.Errorf("got %+v, %v", port, err)
	}
	if _, err := NewPort("p", 0, "8X1"); err == nil {
		t.Error("8X1 was accepted")
	}
}
