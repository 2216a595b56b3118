package pack

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"time"

	"github.com/goreleaser/nfpm/v2"

	"github.com/holdfast/holdfast/internal/version"
)

const maintainer = "Holdfast maintainers <maintainers@users.noreply.holdfast.example>"

// documents returns the files that Debian's policy asks of every package, by their paths.
func documents(info *nfpm.Info) map[string][]byte {
	own := func(name string) []byte {
		data, _ := debian.ReadFile("debian/" + name) // it is embedded
		return data
	}
	changelog := fmt.Appendf(nil, "holdfast (%s-%s) stable; urgency=medium\n\n  * The agent's changes are listed at\n    https://%s/blob/main/CHANGELOG.md\n\n -- %s  %s\n",
		info.Version, info.Release, version.Module, maintainer, info.MTime.UTC().Format(time.RFC1123Z))
	return map[string][]byte{
		"/usr/share/doc/holdfast/copyright":           own("copyright"),
		"/usr/share/doc/holdfast/changelog.Debian.gz": compress(changelog),
		"/usr/share/man/man8/holdfastd.8.gz":          compress(own("holdfastd.8")),
		"/usr/share/lintian/overrides/holdfast":       own("lintian-overrides"),
	}
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid, and a buffer takes anything
	_, _ = zip.Write(data)
	zip.Close()
	return packed.Bytes()
}
