package config

import (
	"fmt"
	"slices"
)

// What a sink can be sent.
const (
	SendRecords = "records"
	SendChanges = "changes" // the records whose status or class differs from the last of their group
	SendAlarms  = "alarms"  // the start, spread and end of each episode
)

// Delivery says what a sink is sent, and in what form.
type Delivery struct {
	// Send defaults to SendRecords.
	Send string `toml:"send"`
}

func (s Sink) checkDelivery() error {
	if !slices.Contains([]string{"", SendRecords, SendChanges, SendAlarms}, s.Send) {
		return fmt.Errorf("send is %q, %q or %q", SendRecords, SendChanges, SendAlarms)
	}
	return nil
}
