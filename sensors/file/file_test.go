package file

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/internal/sensortest"
)

func write(t *testing.T, path, text string, mode int) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if _, err := f.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func TestFollowsGrowthRotationAndRewriting(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	tap := sensortest.Start(t, &Source{Path: path})
	tap.Await(true)
	write(t, path, "a,b\n1,2\n3,", os.O_APPEND)
	tap.Expect("a,b", "1,2")
	write(t, path, "4\n", os.O_APPEND)
	tap.Expect("3,4")

	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	write(t, path+".1", "5,6\n", os.O_APPEND)
	write(t, path, "b,a\n7,8\n", os.O_APPEND)
	tap.Expect("5,6", "b,a", "7,8")

	write(t, path, "c,d\n", os.O_TRUNC)
	tap.Expect("c,d")
}

func TestResumesOnlyTheSameFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	write(t, path, "a,b\n1,2\n3,", os.O_APPEND)
	tap := sensortest.Start(t, &Source{Path: path})
	tap.Expect("a,b", "1,2")
	tap.Stop()
	position := tap.Batch.Receipt.Position()
	resume := func() *sensortest.Tap {
		source := &Source{Path: path}
		source.Resume(position)
		return sensortest.Start(t, source)
	}

	write(t, path, "4\n", os.O_APPEND)
	tap = resume()
	if first := tap.Next(); !first.Preamble || string(first.Messages[0].Text) != "a,b" {
		t.Errorf("the header was not repeated: %+v", first)
	}
	tap.Expect("3,4")
	tap.Stop()

	write(t, path, "a,b\n9,9\n8,8\n", os.O_TRUNC)
	resume().Expect("a,b", "9,9", "8,8")
}
