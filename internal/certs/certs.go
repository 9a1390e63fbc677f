// Package certs reads certificate, key and root files, and holds the certificate that catproxy shows to its clients.
//
// A Store always has a usable certificate: a reload that fails leaves the last good one in place.
package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A Store serves one certificate, which can be replaced while in use. It is safe for concurrent use.
type Store struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
	config            *tls.Config
}

// Load reads a PEM certificate chain and its key. With both names empty it makes a self-signed certificate, which
// satisfies sslmode=require but proves nothing.
func Load(certFile, keyFile string) (*Store, error) {
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("a TLS certificate needs its key: name both files, or neither for a self-signed one")
	}
	s := &Store{certFile: certFile, keyFile: keyFile}
	s.config = &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"postgresql"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.current.Load(), nil },
	}
	if certFile == "" {
		certificate, err := selfSigned()
		if err != nil {
			return nil, fmt.Errorf("make a self-signed certificate: %w", err)
		}
		s.current.Store(certificate)
	}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// TLSConfig returns the server configuration. Each handshake gets the certificate current at that moment, so the
// result stays good across reloads. It is shared, which lets clients resume sessions: clone it before changing it.
func (s *Store) TLSConfig() *tls.Config {
	return s.config
}

// Expiry returns when the current certificate expires.
func (s *Store) Expiry() time.Time { return s.current.Load().Leaf.NotAfter }

// Reload reads the files again. It keeps the old certificate on failure, and a self-signed one always.
func (s *Store) Reload() error {
	if s.certFile == "" {
		return nil
	}
	certificate, err := ReadPair(s.certFile, s.keyFile)
	if err != nil {
		return fmt.Errorf("load the TLS certificate and key: %w", err)
	}
	s.current.Store(certificate)
	return nil
}
