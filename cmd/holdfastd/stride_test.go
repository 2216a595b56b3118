package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

func stridedPlant(t *testing.T, columns ...string) string {
	reads := schema.Schema{Window: 8, Stride: 5}
	for _, name := range columns {
		reads.Features = append(reads.Features, schema.Feature{Name: name})
	}
	return agenttest.Plant(t, reads)
}

func TestBlocksAndAStrideAcrossARestart(t *testing.T) {
	t.Parallel()
	model, random := stridedPlant(t, "x", "y2"), rand.New(rand.NewPCG(1, 2))
	rows, blocks := "x,y2\n", []string(nil)
	for range 30 {
		var x, y []string
		for range 1 + random.IntN(20) {
			x, y = append(x, fmt.Sprintf("%.3f", random.NormFloat64())), append(y, fmt.Sprintf("%.3f", random.NormFloat64()))
			rows += x[len(x)-1] + "," + y[len(y)-1] + "\n"
		}
		blocks = append(blocks, fmt.Sprintf(`{"x":[%s],"note":"a\tb","y2":[%s]}`+"\n", strings.Join(x, ","), strings.Join(y, ",")))
	}
	want := agenttest.Predict(t, model, stream.File{Path: agenttest.File(t, "rows.csv", rows)}, stream.Options{})
	if samples := strings.Count(rows, "\n") - 1; len(want) != 1+(samples-8)/5 {
		t.Fatalf("%d samples give %d records", samples, len(want))
	}
	a := agenttest.New(t, "model = %q\n[[source]]\nurl = \"stdin:\"\n", model)
	for part := range slices.Chunk(blocks, 11) {
		must(t, a.Run(strings.Join(part, "")))
	}
	agenttest.Same(t, a.Records(len(want)), want)

	_ = a.Run(`{"x":[1,2,3],"y2":[1,2]}` + "\n") // it fails, having answered nothing
	contains(t, a.Log(), "has 3 samples and")
	contains(t, string(a.Output()), `"status":"fault"`)
}

func TestExampleAccelerometer(t *testing.T) {
	t.Parallel()
	// A folder has no buffer to read, so this one is polled.
	sensor := sensortest.Folder(t, map[string]string{"name": "mpu6050", "in_accel_x_raw": "1", "in_accel_y_raw": "2", "in_accel_z_raw": "5", "in_accel_scale": "0.5"})
	a := example(t, "accelerometer", "run/model.int8.onnx", stridedPlant(t, "ax", "ay", "az"), "iio:mpu6050", "iio:"+sensor, "buffered = true", `every = "10ms"`).Start()
	if records := a.Records(2); records[0].Row != 7 || records[1].Row != 12 || records[0].Prediction != "32" {
		t.Errorf("the records are %+v", records)
	}
}
