// Command holdfast is the least program that answers with Holdfast's runtime.
//
//	holdfast MODEL REPEATS
package main

import (
	"log"
	"os"
	"strconv"

	"github.com/holdfast/holdfast/runtime"
)

func main() {
	model, err := runtime.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	session, dst, src := model.NewSession(), make([]float32, model.OutputSize()), make([]float32, model.InputSize())
	for i := range src {
		src[i] = float32(1+i*37%101) / 101
	}
	for repeats, _ := strconv.Atoi(os.Args[2]); repeats > 0; repeats-- {
		if err := session.Run(dst, src); err != nil {
			log.Fatal(err)
		}
	}
}
