package file

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

func TestReadsWhatWasRotatedAway(t *testing.T) {
	const head, read, rest = "a,b\n", "1,2\n", "3,4\n"
	for name, c := range map[string]struct {
		// files lists names and texts, oldest first. The first is the followed file renamed, unless it is copied.
		files  []string
		copied bool
		want   string
	}{
		"renamed":         {[]string{"log.csv.1", "", "log.csv", head + "5,6\n"}, false, "3,4 a,b 5,6"},
		"not made anew":   {[]string{"log.csv.1", ""}, false, "3,4"},
		"any name":        {[]string{"monday", "", "log.csv", head + "5,6\n"}, false, "3,4 a,b 5,6"},
		"begun alike":     {[]string{"log.csv.1", "", "log.csv", head + read}, false, "3,4 a,b 1,2"},
		"twice":           {[]string{"log.csv.2", "", "log.csv.1", "5,6", "log.csv", "7,8\n"}, false, "3,4 5,6 7,8"},
		"by date":         {[]string{"log-2027-01-01.csv", "", "log-2027-01-02.csv", "5,6\n", "log-2.csv", "0,0\n", "log.csv", "7,8\n"}, false, "3,4 5,6 7,8"},
		"copied and cut":  {[]string{"log.csv.1", head + read + rest, "log.csv", "5,6\n"}, true, "3,4 5,6"},
		"compressed":      {[]string{"log.csv.2.gz", head + read + rest, "log.csv.1.gz", "5,6\n", "log.csv", "7,8\n"}, true, "3,4 5,6 7,8"},
		"copied by date":  {[]string{"log-20270101.csv", head + read + rest, "log.csv", "5,6\n"}, true, "3,4 5,6"},
		"gone, and named": {[]string{"log.csv.1", "5,6\n", "log.csv", "7,8\n"}, true, "lost 5,6 7,8"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			path := filepath.Join(dir, "log.csv")
			write(t, path+".9", "0,0\n", 0)
			write(t, path, head+read, 0)
			must(t, os.Chtimes(path+".9", time.Time{}, time.Now().Add(-time.Hour)))
			tap := sensortest.Start(t, &Source{Path: path})
			tap.Expect("a,b", "1,2")
			tap.Stop()
			write(t, path, rest, os.O_APPEND)
			for i := 0; i < len(c.files); i += 2 {
				file, text := filepath.Join(dir, c.files[i]), c.files[i+1]
				if strings.HasSuffix(file, ".gz") {
					var packed bytes.Buffer
					zip := gzip.NewWriter(&packed)
					fmt.Fprint(zip, text)
					zip.Close()
					text = packed.String()
				}
				if i == 0 && !c.copied {
					must(t, os.Rename(path, file))
				} else {
					write(t, file, text, os.O_TRUNC)
				}
				must(t, os.Chtimes(file, time.Time{}, time.Now().Add(time.Duration(1+i)*time.Second)))
			}
			source := &Source{Path: path}
			source.Resume(tap.Batch.Receipt.Position())
			tap = sensortest.Start(t, source)
			want, lost := strings.CutPrefix(c.want, "lost ")
			if first := tap.Next(); lost != (first.Lost != nil) || !lost && string(first.Messages[0].Text) != "a,b" {
				t.Fatalf("it began with %+v", first)
			}
			tap.Expect(strings.Fields(want)...)
		})
	}
}

func TestAPositionOfTheFirstFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	write(t, path+".1", "1,2\n3,4\n", 0)
	write(t, path, "5,6\n", 0)
	source := &Source{Path: path}
	source.Resume(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, 4), crc32.ChecksumIEEE([]byte("1,2\n"))))
	sensortest.Start(t, source).Expect("3,4", "5,6")
}

func TestResumesAfterLongAndUnfinishedLines(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "log"), strings.Repeat("7", 300<<10)
	write(t, path, strings.Repeat("8", 5<<20)+"\n"+long+"\n1\n"+long, 0)
	tap := sensortest.Start(t, &Source{Path: path})
	tap.Expect("", long, "1")
	tap.Stop()
	write(t, path, "\n2\n", os.O_APPEND)
	source := &Source{Path: path}
	source.Resume(tap.Batch.Receipt.Position())
	sensortest.Start(t, source).Expect(long, "2")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADamagedArchiveCostsOnlyItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	write(t, path, "1\n", 0)
	tap := sensortest.Start(t, &Source{Path: path})
	tap.Expect("1")
	tap.Stop()
	must(t, os.Remove(path))
	write(t, path+".1.gz", "no archive at all", 0)
	must(t, os.Chtimes(path+".1.gz", time.Time{}, time.Now().Add(time.Second)))
	write(t, path, "2\n", 0)
	source := &Source{Path: path}
	source.Resume(tap.Batch.Receipt.Position())
	for tap = sensortest.Start(t, source); !strings.Contains(fmt.Sprint(tap.Next().Lost), "log.1.gz cannot be read"); {
		must(t, tap.Batch.Trouble)
	}
	tap.Expect("2")
}
