package update

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/internal/onnx"
)

// SignatureSuffix turns a model's file name into its signature's.
const SignatureSuffix = ".minisig"

// maxSignatureBytes is well above the longest signature that minisign writes.
const maxSignatureBytes = 16 << 10

// ParseKeys reads public keys as minisign prints them.
func ParseKeys(texts []string) ([]minisign.PublicKey, error) {
	keys := make([]minisign.PublicKey, len(texts))
	for i, text := range texts {
		// The text stays out of the message: it may be a secret key.
		if keys[i].UnmarshalText([]byte(strings.TrimSpace(text))) != nil {
			return nil, fmt.Errorf("update key %d is not a public key: give the line of the .pub file that starts with RW", i+1)
		}
	}
	return keys, nil
}

// Digest identifies a model file.
func Digest(model []byte) string { return fmt.Sprintf("%x", sha256.Sum256(model))[:32] }

// ReadSignature returns the signature that lies beside a model, or nil.
func ReadSignature(model string) ([]byte, error) {
	info, err := os.Stat(model + SignatureSuffix)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() > maxSignatureBytes) {
		return nil, fmt.Errorf("%s is not a minisign signature", info.Name())
	}
	return os.ReadFile(model + SignatureSuffix)
}

// ReadSigned returns a file's bytes if one of keys signed them.
func ReadSigned(path string, signature []byte, keys []minisign.PublicKey) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, temporary{err}
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > onnx.MaxFileSize {
		return nil, errTooLarge
	}
	// The first pass keeps an unsigned file out of memory. The second checks
	// the very bytes that are returned, in case the file has changed.
	if err := verify(keys, file, signature); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, temporary{err}
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, 0); err != nil {
		return nil, temporary{err}
	}
	return data, verify(keys, bytes.NewReader(data), signature)
}

// signer returns the trusted key that a signature claims to be made with.
func signer(keys []minisign.PublicKey, signature []byte) (key minisign.PublicKey, err error) {
	var parsed minisign.Signature
	switch {
	case len(signature) == 0:
		return key, errors.New("it is not signed: make its " + SignatureSuffix + " file with `holdfast firmware sign`")
	case parsed.UnmarshalText(signature) != nil:
		return key, errors.New("its signature file is truncated or damaged: copy it again")
	case parsed.Algorithm != minisign.HashEdDSA:
		return key, errors.New("its signature has minisign's legacy format: sign it again without -l")
	}
	for _, key := range keys {
		if key.ID() == parsed.KeyID {
			return key, nil
		}
	}
	return key, fmt.Errorf("it is signed by key %016X, which is not among the trusted keys", parsed.KeyID)
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", onnx.MaxFileSize>>20)

// verify reads model to its end and checks that one of keys signed it.
func verify(keys []minisign.PublicKey, model io.Reader, signature []byte) error {
	key, err := signer(keys, signature)
	if err != nil {
		return err
	}
	hashed := minisign.NewReader(model)
	size, err := io.CopyN(io.Discard, hashed, onnx.MaxFileSize+1)
	switch {
	case err == nil:
		return errTooLarge
	case !errors.Is(err, io.EOF):
		return temporary{err}
	case hashed.Verify(key, signature):
		return nil
	}
	// The comment is unverified here, so it only words the refusal.
	var signed int64
	if _, err := fmt.Sscanf(trustedComment(signature), sizeComment, &signed); err == nil && size < signed {
		return fmt.Errorf("it is truncated: %d of %d bytes arrived", size, signed)
	}
	return errors.New("it does not match its signature: it was altered or truncated after signing")
}

const sizeComment, meantMark = "bytes:%d", "meant"

// Comment is the trusted comment that a model's signature carries. Meant says
// that the model is to answer however far it departs from the one before.
func Comment(task string, version int64, size int, meant bool) string {
	comment := fmt.Sprintf(sizeComment+"\tversion:%d\ttask:%.200q", size, version, task)
	if meant {
		comment += "\t" + meantMark
	}
	return comment
}

// Meant reports whether a signature has that mark. It does not verify it.
func Meant(signature []byte) bool {
	return slices.Contains(strings.Split(trustedComment(signature), "\t"), meantMark)
}

func trustedComment(signature []byte) string {
	var parsed minisign.Signature
	_ = parsed.UnmarshalText(signature) // a damaged one says nothing
	return parsed.TrustedComment
}

// temporary marks a failure of the disk or the network, which says nothing
// about the update.
type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }
