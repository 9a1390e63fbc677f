package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/textfile"
)

const blockStart = "-----BEGIN"

// lineStart matches what editors leave before the text of a line, and encoding/pem does not allow there.
// Files that were joined have a byte order mark where each of them begins.
var lineStart = regexp.MustCompile(`(^|[\r\n])[\s\x{A0}\x{FEFF}]*`)

// ReadPair reads a PEM certificate chain and its key. Both may be in one file.
func ReadPair(certFile, keyFile string) (*tls.Certificate, error) {
	chain, err := readPEM(certFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(keyFile)
	if err != nil {
		return nil, err
	}
	if isEncrypted(key) {
		return nil, fmt.Errorf("%s: the key is encrypted: remove its passphrase with openssl pkey", keyFile)
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s with the key %s: %w", certFile, keyFile, err)
	}
	return &certificate, nil
}

// ReadRoots reads a PEM file of certificates to trust.
func ReadRoots(file string) (*x509.CertPool, error) {
	text, err := readPEM(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s: the file holds no valid certificate", file)
	}
	return roots, nil
}

// CheckFileName refuses a key that was pasted in place of its path. An error about the file would quote it.
func CheckFileName(file string) error {
	if strings.Contains(file, blockStart) {
		return errors.New("give the path of a PEM file, not its contents")
	}
	return nil
}

// readPEM returns the text of a file, in a form in which encoding/pem finds every block.
// It refuses a damaged block, which that package would skip in silence.
func readPEM(file string) (string, error) {
	if err := CheckFileName(file); err != nil {
		return "", err
	}
	text, err := textfile.Read(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	text = lineStart.ReplaceAllString(text, "\n")
	begun := strings.Count(text, "\n"+blockStart)
	if begun == 0 || countBlocks(text) < begun {
		return "", fmt.Errorf("%s: expected PEM: blocks of base64, each between a line -----BEGIN ...----- "+
			"and a line -----END ...-----", file)
	}
	return text, nil
}

func countBlocks(text string) int {
	count := 0
	block, rest := pem.Decode([]byte(text))
	for block != nil {
		count++
		block, rest = pem.Decode(rest)
	}
	return count
}

// isEncrypted knows the mark of PKCS #8, and that of OpenSSL's older format.
func isEncrypted(key string) bool {
	return strings.Contains(key, "\n-----BEGIN ENCRYPTED PRIVATE KEY") ||
		strings.Contains(key, "\nProc-Type: 4,ENCRYPTED")
}
