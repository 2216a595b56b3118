// Command trees writes the AVX2 kernels that grow trees. Their plain forms are
// in train/internal/trees/kernels.go.
//
//	go run ./trees ../../train/internal/trees/generated_amd64.s
package main

import (
	"bytes"
	_ "embed"
	"log"
	"os"
	"text/template"
)

//go:embed amd64.s.tmpl
var source string

// lane is one column of a block.
type lane struct {
	Index, Count int
	// Base is the register that points at the column's bin in the first row.
	Base string
	// The byte offsets of its column number, and of its sums in a bin.
	Column, Sums int
}

// Prefix returns the lanes up to and including l.
func (l lane) Prefix() []lane { return lanes()[:l.Count] }

func lanes() (all []lane) {
	for i, base := range []string{"R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"} {
		all = append(all, lane{i, i + 1, base, 4 * i, 16 * i})
	}
	return all
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: trees FILE")
	}
	var out bytes.Buffer
	if err := template.Must(template.New("").Parse(source)).Execute(&out, lanes()); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], out.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}
