package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/firmware/agent/internal/spool"
)

// spoolNames lists the sinks' folders, in the order of the settings.
func (a *Agent) spoolNames() (names []string) {
	for _, o := range a.sinks {
		names = append(names, filepath.Base(o.spool.Dir()))
	}
	return names
}

// adoptSpools hands the records of a sink that has left the settings to one
// that has joined them, since that is what a corrected URL looks like. It must
// be of the same kind or a file, lest old records set off a webhook. Before lists
// the spools of the last start, and is nil if they are unknown.
func (a *Agent) adoptSpools(before []string) {
	names := a.spoolNames()
	var stranded []string
	entries, _ := os.ReadDir(a.path("spool")) // absent until the first outage
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name()) && spool.Size(a.path("spool/"+entry.Name())) > 0 {
			stranded = append(stranded, entry.Name())
		}
	}
	// Several that changed at once pair off in the order of the settings.
	slices.SortStableFunc(stranded, func(x, y string) int {
		return cmp.Compare(uint(slices.Index(before, x)), uint(slices.Index(before, y)))
	})
	fresh := make([]bool, len(names))
	for i, name := range names {
		fresh[i] = !slices.Contains(before, name) && (before != nil || a.sinks[i].spool.Stats().Waiting == 0)
	}
	for _, alike := range []bool{true, false} {
		stranded = slices.DeleteFunc(stranded, func(old string) bool {
			for i, o := range a.sinks {
				if fresh[i] && (kindOfSpool(names[i]) == kindOfSpool(old) || !alike && before != nil && kindOfSpool(names[i]) == "file") {
					fresh[i] = false
					a.adopt(o, a.path("spool/"+old))
					return true
				}
			}
			return false
		})
	}
	for _, old := range stranded {
		dir := a.path("spool/" + old)
		a.log.Warn("records wait for a sink that the settings no longer have: add one of its kind or a file to take them, or delete the folder", "folder", dir, "bytes", spool.Size(dir))
	}
}

func (a *Agent) adopt(o *output, dir string) {
	o.trouble.log.Info("taking over the records of a sink that the settings no longer have", "bytes", spool.Size(dir))
	if err := o.spool.Adopt(dir); err != nil {
		o.trouble.log.Error("some of those records stay behind", "folder", dir, "why", err)
	}
}

// kindOfSpool is its sink's scheme, with or without TLS.
func kindOfSpool(name string) string {
	scheme, _, _ := strings.Cut(name, "-")
	return strings.TrimSuffix(scheme, "s")
}
