package stream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/holdfast/holdfast/models"
	"github.com/holdfast/holdfast/runtime/stream"
)

func ExampleStream_Predict() {
	model, err := models.Open("polarity-weekly") // or the path of an exported model
	if err != nil {
		log.Fatal(err)
	}
	s, err := stream.New(model, stream.Options{})
	if err != nil {
		log.Fatal(err)
	}
	week := time.Date(2024, 1, 6, 0, 0, 0, 0, time.UTC)
	for _, count := range []float64{68, 99, 152, 221, 340, 501, 765} {
		record, err := s.Predict(stream.Time("date", week), stream.Number("count", count))
		if err != nil {
			log.Fatal(err)
		}
		if record.Predicted() {
			fmt.Println(record.Date.Format(time.DateOnly), record.Classes[0].Name)
		}
		week = week.AddDate(0, 0, 7)
	}
	// Output: 2024-02-17 growth-accelerating
}
