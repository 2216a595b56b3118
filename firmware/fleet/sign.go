// Package fleet is the host's side of model updates: it signs models, offers
// them on a broker, and reads what each device runs.
package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
)

// PublicKeyFile names the public half of a secret key's file.
func PublicKeyFile(secret string) string { return strings.TrimSuffix(secret, ".key") + ".pub" }

// GenerateKey writes a new key pair in minisign's format, and returns the
// public key as settings hold it. An empty password leaves the secret key
// unencrypted. It never replaces a file: a lost key strands a fleet.
func GenerateKey(path, password string) (string, error) {
	public, secret, err := minisign.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	secretText, err := secret.MarshalText()
	if password != "" {
		secretText, err = minisign.EncryptKey(password, secret)
	}
	publicText, publicErr := public.MarshalText()
	if err = cmp.Or(err, publicErr); err != nil {
		return "", err
	}
	if err := create(path, secretText, 0o600); err != nil {
		return "", err
	}
	if err := create(PublicKeyFile(path), publicText, 0o644); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return public.String(), nil
}

func create(path string, text []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and devices may trust it: choose another name with --key", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(append(text, '\n'))
	return cmp.Or(err, file.Sync(), file.Close())
}

// ReadKey reads a secret key, and calls password only if it is encrypted.
func ReadKey(path string, password func() (string, error)) (key minisign.PrivateKey, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return key, fmt.Errorf("%w: name the secret key with --key, or make one with `holdfast firmware keygen`", err)
	}
	if text = bytes.TrimSpace(text); !minisign.IsEncrypted(text) {
		if key.UnmarshalText(text) != nil {
			return key, fmt.Errorf("%s is not a minisign secret key, or is damaged: pass the .key file that keygen wrote", path)
		}
		return key, nil
	}
	word, err := password()
	if err != nil {
		return key, err
	}
	if key, err = minisign.DecryptKey(word, text); err != nil {
		return key, fmt.Errorf("the password does not open %s", path)
	}
	return key, nil
}

// Check returns a model's manifest if the model passes here the tests that a
// device will put it to.
func Check(model []byte) (*schema.Manifest, error) {
	described, err := update.Describe(model)
	if err != nil {
		return nil, err
	}
	loaded, err := runtime.Load(model)
	if err != nil {
		return nil, err
	}
	return described, loaded.SelfTest()
}

// Sign returns the contents of a model's signature file. Meant tells devices
// that its answers may be far from those of the model that they run.
func Sign(key minisign.PrivateKey, model []byte, described *schema.Manifest, meant bool) []byte {
	return sign(key, model, update.Comment(described.Task, described.Version, len(model), meant), "signature of a Holdfast model")
}

func sign(key minisign.PrivateKey, file []byte, trusted, untrusted string) []byte {
	hashed := minisign.NewReader(bytes.NewReader(file))
	_, _ = io.Copy(io.Discard, hashed) // from memory, so it cannot fail
	return hashed.SignWithComments(key, trusted, untrusted)
}

// ReadSigned returns a model and its signature. Only devices hold the keys to
// judge by, but a signature that is absent or out of date is caught here.
func ReadSigned(path string) (model, signature []byte, err error) {
	if model, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	described, err := Check(model)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot be an update: %w", path, err)
	}
	if signature, err = update.ReadSignature(path); err != nil {
		return nil, nil, err
	}
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) != nil {
		return nil, nil, fmt.Errorf("%s has no signature: run `holdfast firmware sign` on it", path)
	}
	if own := strings.HasPrefix(parsed.TrustedComment, "bytes:"); own && parsed.TrustedComment != update.Comment(described.Task, described.Version, len(model), update.Meant(signature)) {
		return nil, nil, fmt.Errorf("%s has changed since it was signed: run `holdfast firmware sign` on it again", path)
	}
	return model, signature, nil
}

// Postdated reports whether a version is dated more than a day after now.
func Postdated(version int64, now time.Time) bool {
	return version > schema.VersionAt(now.AddDate(0, 0, 1))
}

// Renew returns a model with the version of now and nothing else changed. It is
// how a fleet goes back to an old model, which devices would otherwise refuse.
func Renew(model []byte, now time.Time) ([]byte, error) {
	described, err := update.Describe(model)
	if err != nil {
		return nil, err
	}
	if Postdated(described.Version, now) {
		described.Version = 0
	}
	described.Version = max(schema.VersionAt(now), described.Version+1)
	text, err := json.Marshal(described)
	if err != nil {
		return nil, err
	}
	decoded, err := onnx.Decode(model)
	if err != nil {
		return nil, err
	}
	decoded.Set(schema.Key, string(text))
	return onnx.Encode(decoded), nil
}
