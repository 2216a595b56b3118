package hwmon

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/sensors"
)

func TestUnitsAndFailures(t *testing.T) {
	chip := sensortest.Folder(t, map[string]string{
		"temp1_input": "-23500", "in0_input": "3300", "power1_input": "1500000", "fan1_input": "900", "temp2_input": "0", "temp2_fault": "1",
	})
	source := Source{Chip: chip, Every: time.Hour}
	for _, name := range []string{"temp9", "temp1", "in0", "power1", "fan1", "temp2"} {
		source.Channels = append(source.Channels, sensors.Channel{Name: name, From: name})
	}
	tap := sensortest.Start(t, source)
	tap.Expect(`{"temp9":null,"temp1":-23.5,"in0":3.3,"power1":1.5,"fan1":900,"temp2":null}`)
	if text := tap.Batch.Trouble.Error(); !strings.Contains(text, "no temp9") || !strings.Contains(text, `"fan1"`) {
		t.Errorf("the trouble does not list the channels: %s", text)
	}
}
