package onewire

import (
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/sensors"
)

func TestOnlySoundConversionsGiveAValue(t *testing.T) {
	for _, c := range []struct{ name, scratchpad, verdict, milli, want string }{
		{"warm", "72 01 4b 46 7f ff 0e 10 57", "YES", "23125", "23.125"},
		{"frost", "5e ff 4b 46 7f ff 02 10 b6", "YES", "-10125", "-10.125"},
		{"truly 85", "50 05 4b 46 7f ff 10 10 bd", "YES", "85000", "85"},
		{"power-on", "50 05 4b 46 7f ff 0c 10 1c", "YES", "85000", "null"},
		{"underpowered", "ff 07 4b 46 7f ff 01 10 2f", "YES", "127937", "null"},
		{"bad checksum", "72 01 4b 46 7f ff 0e 10 00", "NO", "23125", "null"},
		{"shorted", "00 00 00 00 00 00 00 00 00", "YES", "0", "null"},
		{"thermocouple in a kiln", "80 3e 90 17 f0 ff ff ff 00", "YES", "1000000", "1000"},
		{"thermocouple in nitrogen", "c4 f3 90 17 f3 ff ff ff 00", "YES", "-195750", "-195.75"},
		{"thermocouple open", "fd 7f 91 17 f0 ff ff ff 00", "YES", "2047750", "null"},
		{"thermocouple with a fault", "91 01 90 17 f0 ff ff ff 00", "YES", "25000", "null"},
		{"gone", "", "", "", "null"},
	} {
		t.Run(c.name, func(t *testing.T) {
			id := sensortest.Folder(t, map[string]string{"w1_slave": c.scratchpad + " : crc=57 " + c.verdict + "\n" + c.scratchpad + " t=" + c.milli})
			tap := sensortest.Start(t, Source{ID: id, Every: time.Hour, Channels: []sensors.Channel{{Name: "t"}}})
			if tap.Expect(`{"t":` + c.want + `}`); (tap.Batch.Trouble != nil) != (c.want == "null") {
				t.Errorf("trouble: %v", tap.Batch.Trouble)
			}
		})
	}
}
