// Package pack builds the Debian package that puts an agent, its models and
// its settings on a device.
package pack

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/version"
)

// Where things are on a device.
const (
	settingsDir = "/etc/holdfast"
	modelDir    = "/usr/share/holdfast"
	stateDir    = "/var/lib/holdfast"
	logDir      = config.LogDir
)

//go:embed debian
var debian embed.FS

// Options say what to package.
type Options struct {
	// Settings is the agent's settings file.
	Settings string
	// Models replace those that the settings name. Each is a path or a built-in
	// name, after NAME= where there are several pipelines.
	Models []string
	// Arch is arm64, armhf or amd64.
	Arch string
	// Agent is a build of holdfastd for Arch. Empty finds or builds one.
	Agent string
	// Out is the folder for the package.
	Out string
}

// Package is a package that has been written.
type Package struct {
	Path string
	// Notes say where the settings will not act on a device as they do here.
	Notes []string
}

// Build checks that the settings can feed their models, and writes the package.
func Build(ctx context.Context, o Options) (*Package, error) {
	if targets[o.Arch] == nil {
		return nil, fmt.Errorf("unknown architecture %q: use arm64 or armhf, as `dpkg --print-architecture` on the device says, or amd64", o.Arch)
	}
	load, err := gather(o.Settings, o.Models)
	if err != nil {
		return nil, err
	}
	// nfpm takes everything from files.
	scratch, err := os.MkdirTemp("", "holdfast-pack")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if o.Agent == "" {
		if o.Agent, err = findAgent(ctx, o.Arch, scratch); err != nil {
			return nil, err
		}
	}
	if err := checkAgent(o.Agent, o.Arch); err != nil {
		return nil, err
	}
	info, err := describe(o, load, scratch)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	if err := deb.Default.Package(info, &archive); err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o644)
	if load.secret {
		mode = 0o600
		load.note("the package holds a password, token or key: keep it as private as they are")
	}
	built := &Package{Path: filepath.Join(o.Out, deb.Default.ConventionalFileName(info)), Notes: load.notes}
	if err := os.MkdirAll(o.Out, 0o755); err != nil {
		return nil, err
	}
	// An earlier package of this name would pass on its mode.
	_ = os.Chmod(built.Path, mode)
	return built, maybe.WriteFile(built.Path, archive.Bytes(), mode)
}

func describe(o Options, load *payload, scratch string) (*nfpm.Info, error) {
	if err := os.CopyFS(scratch, debian); err != nil {
		return nil, err
	}
	own := func(name string) string { return filepath.Join(scratch, "debian", name) }
	// nfpm would package a link, not the agent behind it.
	agent, err := filepath.EvalSymlinks(o.Agent)
	if err != nil {
		return nil, err
	}
	contents := files.Contents{
		{Source: agent, Destination: "/usr/bin/holdfastd", FileInfo: &files.ContentFileInfo{Mode: 0o755}},
		{Source: own("holdfast.service"), Destination: "/usr/lib/systemd/system/holdfast.service", FileInfo: &files.ContentFileInfo{Mode: 0o644}},
		{Source: own("holdfast.rules"), Destination: "/usr/lib/udev/rules.d/60-holdfast.rules", FileInfo: &files.ContentFileInfo{Mode: 0o644}},
	}
	info := nfpm.WithDefaults(&nfpm.Info{
		Name: "holdfast", Arch: o.Arch, Section: "science",
		// A newer agent or a newer model makes a newer package.
		Version: debianVersion(version.String()), VersionSchema: "none", Release: strconv.FormatInt(load.newest, 10),
		Maintainer:  maintainer,
		Homepage:    "https://" + version.Module,
		Description: "agent that runs models on live sensors\nIt says whether to trust each prediction, and takes signed model updates.",
		Overridables: nfpm.Overridables{
			Contents: contents,
			Depends:  []string{"init-system-helpers (>= 1.54)"},
			Deb:      nfpm.Deb{Predepends: []string{"passwd"}},
			Scripts:  nfpm.Scripts{PreInstall: own("preinst"), PostInstall: own("postinst"), PreRemove: own("prerm"), PostRemove: own("postrm")},
		},
		DisableGlobbing: true,
	})
	if info.MTime.IsZero() {
		info.MTime = time.Now()
	}
	all := documents(info)
	maps.Copy(all, load.files)
	for destination, data := range all {
		c := &files.Content{Source: filepath.Join(scratch, strconv.Itoa(len(info.Contents))), Destination: destination, FileInfo: &files.ContentFileInfo{Mode: 0o644}}
		if strings.HasPrefix(destination, settingsDir) {
			c.Type, c.FileInfo = files.TypeConfigNoReplace, &files.ContentFileInfo{Mode: 0o640, Group: "holdfast"}
		}
		if err := os.WriteFile(c.Source, data, 0o600); err != nil {
			return nil, err
		}
		info.Contents = append(info.Contents, c)
	}
	return info, nil
}

// debianVersion spells a Go version so that dpkg orders it as Go does.
func debianVersion(v string) string {
	if !strings.HasPrefix(v, "v") {
		v = "v0.0.0-" + v
	}
	return strings.ReplaceAll(v[1:], "-", "~")
}
