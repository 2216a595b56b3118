// Package sysfs finds kernel devices by name and reads their attributes.
package sysfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Device is a device's folder.
type Device string

// Find returns the device among the folders matching pattern whose name
// attribute or folder is called name. A path stands for itself, and may hold
// wildcards. The kernel's numbering changes between boots, so names are safer.
func Find(pattern, name string) (Device, error) {
	isPath := filepath.IsAbs(name)
	if isPath {
		pattern = name
	}
	folders, err := filepath.Glob(pattern)
	if err != nil {
		return "", err
	}
	var found, others []string
	for _, folder := range folders {
		own, err := Device(folder).Text("name")
		if isPath || own == name || filepath.Base(folder) == name {
			found = append(found, folder)
		} else if err == nil {
			others = append(others, own)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("no device %s in %s, which has %q: check that its driver or overlay is loaded", name, filepath.Dir(pattern), others)
	case 1:
		return Device(found[0]), nil
	}
	return "", fmt.Errorf("several devices match %s: name one by its path, of %q", name, found)
}

// Path is the path of an attribute.
func (d Device) Path(attribute string) string { return filepath.Join(string(d), attribute) }

// Text reads an attribute.
func (d Device) Text(attribute string) (string, error) {
	text, err := os.ReadFile(d.Path(attribute))
	return strings.TrimSpace(string(text)), err
}

// Number reads an attribute that holds one number.
func (d Device) Number(attribute string) (float64, error) {
	text, err := d.Text(attribute)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(text, 64)
}

// Set writes an attribute.
func (d Device) Set(attribute, value string) error {
	return os.WriteFile(d.Path(attribute), []byte(value), 0o600)
}

// List returns what stands between prefix and suffix in the attributes that have both.
func (d Device) List(prefix, suffix string) []string {
	entries, _ := os.ReadDir(string(d)) // an unreadable folder lists nothing
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && strings.HasPrefix(name, prefix) {
			names = append(names, name[len(prefix):])
		}
	}
	return names
}
