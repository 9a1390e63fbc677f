// Package textfile reads the small text files that an operator gives to catproxy: DSNs, certificates and keys.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is far above any bundle of certificates, and stops a wrong path from filling memory.
const MaxSize = 4 << 20

// Read returns the text of a file in UTF-8, or in the encoding that its byte order mark names.
// An error does not hold the name, which may be a secret that was given in a path's place.
func Read(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", withoutName(err)
	}
	defer func() { _ = f.Close() }()
	decoded := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxSize+1))
	if err != nil {
		return "", withoutName(err)
	}
	if len(text) > MaxSize {
		return "", errors.New("the file is too large")
	}
	return string(text), nil
}

func withoutName(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
