package parquet_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/table"
	_ "github.com/holdfast/holdfast/internal/table/parquet"
	"github.com/holdfast/holdfast/internal/table/tabletest"
)

func TestEveryType(t *testing.T) {
	const want = `at|day|0|half|count|price|on|site|air.temp|block.0|block.1|block
2024-05-01T10:00:00.25Z|2024-05-01|0.1|1.5|4000000000|-1250e-2|true|a "b"|21.5|1|2|[1,2]
null|null|null|-2|0|1e-2|false|é|null|||null
1969-12-31T23:59:59Z|1969-12-31|NaN|0.25|null|null|null|null|-3|null|4|[null,4]`
	for _, path := range []string{"testdata/zstd.parquet", "testdata/int96.parquet"} {
		if lines, err := tabletest.Lines(table.Open(path, table.Options{})); strings.Join(lines, "\n") != want {
			t.Errorf("%s: %v\n%s", path, err, strings.Join(lines, "\n"))
		}
	}
}

func TestACutFileIsRefused(t *testing.T) {
	file, err := os.ReadFile("testdata/zstd.parquet")
	if err != nil {
		t.Fatal(err)
	}
	for size := 8; size < len(file); size += 97 {
		if _, err := tabletest.Lines(table.NewReader(bytes.NewReader(file[:size]), table.Options{})); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
