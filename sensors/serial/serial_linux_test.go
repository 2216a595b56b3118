package serial

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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
	if port, err := NewPort("p", 0, "7E2"); err != nil || port != (Port{"p", 9600, 7, 'E', 2, false}) {
		t.Errorf("got %+v, %v", port, err)
	}
	if _, err := NewPort("p", 0, "8X1"); err == nil {
		t.Error("8X1 was accepted")
	}
}

func TestClosingDoesNotHangUp(t *testing.T) {
	link := filepath.Join(t.TempDir(), "ttyACM0")
	device := int(sensortest.Plug(t, link).Fd())
	if err := unix.IoctlSetTermios(device, unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.B9600 | unix.HUPCL}); err != nil {
		t.Fatal(err)
	}
	port, _ := NewPort(link, 0, "")
	opened, err := port.Open()
	if err != nil {
		t.Fatal(err)
	}
	opened.Close()
	if settings, err := unix.IoctlGetTermios(device, unix.TCGETS); err != nil || settings.Cflag&unix.HUPCL != 0 {
		t.Errorf("DTR would drop, and so reset the board at the next opening (%v)", err)
	}
	port.RS485 = true
	if _, err := port.Open(); err == nil || !strings.Contains(err.Error(), "no RS-485 mode") {
		t.Errorf("RS-485 on a terminal without it gave %v", err)
	}
}
