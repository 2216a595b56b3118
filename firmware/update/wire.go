package update

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// WireFormat is the version of the offers and reports that this build writes.
const WireFormat = 1

// ChunkSize is the most of a model that one message holds. Some brokers stop
// at 128 KiB.
const ChunkSize = 120 << 10

// LeastChunkSize is how far a broker with a lower limit is followed.
const LeastChunkSize = 256

// Stage names one of the two offers that a broker keeps for a task. With both,
// a device that was offline still gets the fleet's model while a few others
// try a newer one.
type Stage string

// The stages.
const (
	Staged Stage = "staged"
	All    Stage = "all"
)

// Offer announces a model. It is small, so devices hear it on every connection
// and fetch the model only when they want it. None of it is trusted: all that
// a device acts on is checked again in the signed file.
type Offer struct {
	Format int `json:"format"`
	Release
	Size int64 `json:"size"`
	// ChunkSize is set only if it is less than the usual.
	ChunkSize int    `json:"chunk_size,omitempty"`
	Signature string `json:"signature"`
	// Reach is the highest Rank of the devices that should take it.
	Reach float64 `json:"reach"`
}

// Chunks is the number of messages that hold the model.
func (o Offer) Chunks() int {
	size := int64(min(max(cmp.Or(o.ChunkSize, ChunkSize), LeastChunkSize), ChunkSize))
	return int((o.Size + size - 1) / size)
}

// Rank places a device between 0 and 1. It never changes, so widening an offer
// keeps the devices that have it.
func Rank(device string) float64 {
	sum := sha256.Sum256([]byte(device))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// Topics names a fleet's topics, all of whose messages are retained. Its value
// is their common prefix.
type Topics string

// TopicsUnder returns the topics below a prefix, which defaults to holdfast.
func TopicsUnder(prefix string) Topics {
	return Topics(cmp.Or(strings.TrimRight(prefix, "/"), "holdfast"))
}

var level = strings.NewReplacer("%", "%25", "/", "%2F", "+", "%2B", "#", "%23")

// Offer holds an Offer.
func (t Topics) Offer(task string, stage Stage) string {
	return fmt.Sprintf("%s/offers/%s/%s", t, level.Replace(task), stage)
}

// Offers is the filter for every offer.
func (t Topics) Offers() string { return string(t) + "/offers/+/+" }

// TaskOf returns the task in the topic of an offer.
func TaskOf(topic string) string {
	task, _ := url.PathUnescape(path.Base(path.Dir(topic))) // empty for another kind of topic
	return task
}

// Chunk holds one piece of a model.
func (t Topics) Chunk(digest string, n int) string {
	return fmt.Sprintf("%s/models/%s/%d", t, level.Replace(digest), n)
}

// Report holds a device's Report.
func (t Topics) Report(device string) string { return fmt.Sprintf("%s/reports/%s", t, device) }

// Online holds true or false.
func (t Topics) Online(device string) string { return fmt.Sprintf("%s/online/%s", t, device) }
