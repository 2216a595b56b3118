package pack

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/internal/version"
)

// targets maps Debian's architectures to Go's. Raspberry Pi OS's armhf is
// ARMv6, unlike Debian's own, and the Pi Zero needs that.
var targets = map[string][]string{
	"arm64": {"GOOS=linux", "GOARCH=arm64"},
	"armhf": {"GOOS=linux", "GOARCH=arm", "GOARM=6"},
	"amd64": {"GOOS=linux", "GOARCH=amd64"},
}

// findAgent returns the path of an agent for arch: the one that the release
// archive keeps beside this program, or else one built into scratch.
func findAgent(ctx context.Context, arch, scratch string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	home := filepath.Dir(self)
	bundled := filepath.Join(home, "agents", "holdfastd-"+arch)
	if _, err := os.Stat(bundled); err == nil {
		return bundled, nil
	}
	built := filepath.Join(scratch, "holdfastd")
	source, err := findSource(ctx, home)
	if err == nil {
		env := append([]string{"CGO_ENABLED=0", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0"}, targets[arch]...)
		_, err = goTool(ctx, source, env, "build", "-trimpath", "-buildvcs=false",
			"-ldflags", version.LinkerFlags(version.String()), "-o", built, "./cmd/holdfastd")
	}
	if err != nil {
		return "", fmt.Errorf("%s is absent and cannot be built (%w): run holdfast from its unpacked release archive, or pass --agent", bundled, err)
	}
	return built, nil
}

// findSource returns a folder with this program's source: the checkout that
// holds the program or the user, or else its own version in Go's module cache.
func findSource(ctx context.Context, home string) (string, error) {
	for _, dir := range []string{home, "."} {
		out, err := goTool(ctx, dir, nil, "list", "-m", "-f", "{{if .Main}}{{.Dir}}{{end}}", version.Module)
		if checkout := strings.TrimSpace(string(out)); err == nil && checkout != "" {
			return checkout, nil
		}
	}
	if version.String() == version.Unreleased {
		return "", errors.New("this build has no version to fetch, and is outside its checkout")
	}
	out, err := goTool(ctx, os.TempDir(), nil, "mod", "download", "-json", version.Module+"@"+version.String())
	var module struct{ Dir, Error string }
	if json.Unmarshal(out, &module) == nil && module.Error != "" {
		return "", errors.New(module.Error)
	}
	return module.Dir, err
}

func goTool(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("go %s: %w %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// checkAgent refuses a file that would not start on every device of arch.
func checkAgent(path, arch string) error {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%s is not a build of holdfastd: %w", path, err)
	}
	if info.Path != version.Module+"/cmd/holdfastd" {
		return fmt.Errorf("%s is a build of %s, not of holdfastd", path, info.Path)
	}
	built := map[string]string{}
	for _, s := range info.Settings {
		built[s.Key], _, _ = strings.Cut(s.Value, ",")
	}
	for _, want := range targets[arch] {
		if key, value, _ := strings.Cut(want, "="); built[key] != value {
			return fmt.Errorf("%s was built with %s=%s: an agent for %s needs %s",
				path, key, built[key], arch, strings.Join(targets[arch], " "))
		}
	}
	return nil
}
