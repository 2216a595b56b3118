// Command onnxruntime is the least program that answers with ONNX Runtime. It
// is told the model's tensors, so that it need not read the file twice.
//
//	onnxruntime MODEL REPEATS LIBRARY TENSORS_AS_JSON
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"strconv"

	"github.com/holdfast/holdfast/bench/peers/ort"
)

func main() {
	var tensors [2]ort.Tensor
	if err := errors.Join(ort.Start(os.Args[3]), json.Unmarshal([]byte(os.Args[4]), &tensors)); err != nil {
		log.Fatal(err)
	}
	session, err := ort.Bind(os.Args[1], tensors[0], tensors[1])
	for repeats, _ := strconv.Atoi(os.Args[2]); repeats > 0 && err == nil; repeats-- {
		err = session.Run()
	}
	if err != nil {
		log.Fatal(err)
	}
}
