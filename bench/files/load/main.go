// Command load reads one file for training, and prints the CPU seconds, the rows and the sum of the targets.
package main

import (
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/train/dataset"
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func main() {
	start := cpuSeconds()
	set, err := dataset.Load(os.Args[1:], dataset.Options{Targets: []string{"y"}})
	if err != nil {
		log.Fatal(err)
	}
	sum := 0.0
	for _, y := range set.Environments[0].Y {
		sum += float64(y)
	}
	fmt.Println(cpuSeconds()-start, set.Rows(), sum)
}
