package certs

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "saved.pem")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// newPEM returns a new certificate and its key as text.
func newPEM(t *testing.T) (cert, key string, leaf *x509.Certificate) {
	t.Helper()
	certFile, keyFile, leaf := writePair(t, t.TempDir())
	certBytes, err := os.ReadFile(certFile)
	check(t, err)
	keyBytes, err := os.ReadFile(keyFile)
	check(t, err)
	return string(certBytes), string(keyBytes), leaf
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	cert, key, leaf := newPEM(t)
	issuerCert, _, issuer := newPEM(t)
	both := x509.NewCertPool()
	both.AddCert(leaf)
	both.AddCert(issuer)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			check(t, err)
			return encoded
		}
	}

	for name, saved := range map[string]func(string) string{
		"plain":               func(text string) string { return text },
		"byte order mark":     func(text string) string { return "\uFEFF" + text },
		"UTF-16LE":            utf16(unicode.LittleEndian),
		"UTF-16BE":            utf16(unicode.BigEndian),
		"CRLF":                strings.NewReplacer("\n", "\r\n").Replace,
		"CR":                  strings.NewReplacer("\n", "\r").Replace,
		"empty lines":         strings.NewReplacer("\n", "\n\n").Replace,
		"trailing spaces":     strings.NewReplacer("\n", " \n").Replace,
		"indented":            func(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") },
		"text before a block": func(text string) string { return "Bag Attributes\n# -----BEGIN OLD-----\n" + text },
	} {
		t.Run(name, func(t *testing.T) {
			chainFile := save(t, saved(cert)+saved(issuerCert)) // as cat joins two files
			pair, err := ReadPair(chainFile, save(t, saved(key)))
			check(t, err)
			if !pair.Leaf.Equal(leaf) || len(pair.Certificate) != 2 {
				t.Errorf("got a chain of %d, want the leaf and its issuer", len(pair.Certificate))
			}
			roots, err := ReadRoots(chainFile)
			check(t, err)
			if !roots.Equal(both) {
				t.Error("a root is missing")
			}
		})
	}
}

func TestABadFileIsNamedWithItsFault(t *testing.T) {
	cert, key, leaf := newPEM(t)
	encrypted := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("secret")})
	encryptedTheOldWay := pem.EncodeToMemory(&pem.Block{
		Type:    "RSA PRIVATE KEY",
		Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC,00"},
		Bytes:   []byte("secret"),
	})
	asKey := func(file string) error {
		_, err := ReadPair(save(t, cert), file)
		return err
	}
	asChain := func(file string) error {
		_, err := ReadPair(file, save(t, key))
		return err
	}
	asRoots := func(file string) error {
		_, err := ReadRoots(file)
		return err
	}

	for _, tc := range []struct {
		name, text string
		read       func(file string) error
		want       string
	}{
		{"PKCS #8", string(encrypted), asKey, "the key is encrypted"},
		{"OpenSSL's older format", string(encryptedTheOldWay), asKey, "the key is encrypted"},
		{"encrypted, after its certificate", cert + string(encrypted), asKey, "the key is encrypted"},
		{"empty", "", asKey, "expected PEM"},
		{"on one line", strings.ReplaceAll(key, "\n", " "), asKey, "expected PEM"},
		{"DER", string(leaf.Raw), asChain, "expected PEM"},
		{"cut short", cert + cert[:100], asChain, "expected PEM"},
		{"joined without a line break", strings.TrimSpace(cert) + cert + cert, asRoots, "expected PEM"},
		{"a key for a root", key, asRoots, "no valid certificate"},
	} {
		file := save(t, tc.text)
		err := tc.read(file)
		if err == nil || !strings.HasPrefix(err.Error(), file) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want the file's name and %q", tc.name, err, tc.want)
		}
	}

	if err := asKey(key); err == nil || strings.Contains(err.Error(), blockStart) {
		t.Errorf("a key in place of its path gave %v", err)
	}
}
