package update

import (
	"fmt"
	"os"
	"regexp"
)

// A minisign secret key is a line of base64 that begins with "Ed" and the name
// of its key derivation: "Sc", or zeros if it is not encrypted.
var secretKey = regexp.MustCompile(`(?m)^\s*(RWRTY0Iy|RWQAAEIy)[A-Za-z0-9+/]{200}`)

// CheckNotSigningKey refuses a file that holds a key for signing models, which
// no device may have. A file that cannot be read holds none.
func CheckNotSigningKey(file string) error {
	if info, _ := os.Stat(file); info == nil || !info.Mode().IsRegular() {
		return nil
	}
	if data, _ := os.ReadFile(file); !secretKey.Match(data) {
		return nil
	}
	return fmt.Errorf("%s is the secret key that signs models, and must stay off the devices: they need only its public key, in keys = [...]; "+
		"key_file is for the key of a TLS certificate", file)
}
