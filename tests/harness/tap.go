package harness

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/catproxy/catproxy/tests/harness/selfsigned"
)

// Statement is a statement seen by a Tap.
type Statement struct {
	Conn     int      // which of the Tap's connections, from 1
	SQL      string   // without the comment that gives its Purpose
	Purpose  string   // is set for one of catproxy's own
	Params   []string // as bound, with Null for NULL
	Extended bool     // sent by Parse and not as a simple query
	// Source is the query of the light source that catproxy has put into the statement, if it has.
	Source string
	// Light is set if it has a Source, or was sent while the light source was in place as a macro.
	Light bool
}

// Matcher selects statements. It must not call the Tap.
type Matcher func(Statement) bool

// Containing matches statements whose SQL has all of texts, in any case.
func Containing(texts ...string) Matcher {
	return func(s Statement) bool {
		sql := strings.ToLower(s.SQL)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(sql, strings.ToLower(text)) })
	}
}

// Traffic is what a Tap has seen. Everything is recorded before it is passed on.
type Traffic struct {
	// Statements has each Query and Execute, even one that the server skips
	// after an error or that resumes a suspended portal.
	Statements []Statement
	// Described has the statement of each Describe, which duckgres may run.
	Described []Statement
	// Sent and Received count the client's and the server's messages by type byte.
	Sent, Received map[byte]int
	// ServerNames has the SNI of each startup message, "" for none.
	ServerNames []string
	// Cancels counts cancel requests.
	Cancels int
}

// Tap is a relay that records, holds and cuts the traffic to any upstream. Its
// endpoint is the upstream's login at the Tap's address. It speaks TLS exactly
// when client and upstream agree to, and ends it on both sides, so SCRAM with
// channel binding cannot pass.
type Tap struct {
	Endpoint

	upstream string
	tls      *tls.Config
	listener net.Listener
	stop     context.CancelFunc
	relays   sync.WaitGroup

	mu      sync.Mutex
	traffic Traffic
	holds   []*Hold // waiting for their statement
	cuts    map[int]context.CancelFunc
	refuse  bool
}

// StartTap starts a Tap in front of upstream.
func StartTap(ctx context.Context, upstream Endpoint) (*Tap, error) {
	cert, err := selfsigned.New()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &Tap{
		Endpoint: upstream.At(listener.Addr().String()), upstream: upstream.Addr, listener: listener,
		tls:  &tls.Config{Certificates: []tls.Certificate{cert.TLS}, MinVersion: tls.VersionTLS12},
		cuts: map[int]context.CancelFunc{},
	}
	t.Reset()
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.relays.Go(func() { t.accept(ctx) })
	return t, nil
}

func (t *Tap) accept(ctx context.Context) {
	for id := 1; ; id++ {
		client, err := t.listener.Accept()
		if err != nil {
			return
		}
		ctx, cut := context.WithCancel(ctx)
		context.AfterFunc(ctx, func() { _ = client.Close() })
		t.locked(func() {
			if t.cuts[id] = cut; t.refuse {
				cut()
			}
		})
		t.relays.Go(func() {
			defer t.Cut(id)
			newRelay(t, id, cut).run(ctx, client)
		})
	}
}

func (t *Tap) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

// Close cuts all connections and stops listening.
func (t *Tap) Close() error {
	err := t.listener.Close()
	t.stop()
	t.relays.Wait()
	return err
}

// Traffic returns a copy of what was seen since the start or the last Reset.
func (t *Tap) Traffic() Traffic {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.traffic
	c.Statements, c.Described, c.ServerNames = slices.Clone(c.Statements), slices.Clone(c.Described), slices.Clone(c.ServerNames)
	c.Sent, c.Received = maps.Clone(c.Sent), maps.Clone(c.Received)
	return c
}

// Statements returns the executed statements, in order.
func (t *Tap) Statements() []Statement { return t.Traffic().Statements }

// Count returns how many executed statements match.
func (t *Tap) Count(match Matcher) int {
	return len(slices.DeleteFunc(t.Statements(), func(s Statement) bool { return !match(s) }))
}

// Reset forgets the traffic so far.
func (t *Tap) Reset() {
	t.locked(func() { t.traffic = Traffic{Sent: map[byte]int{}, Received: map[byte]int{}} })
}

// Cut closes both sides of one connection.
func (t *Tap) Cut(conn int) {
	t.locked(func() {
		if cut, ok := t.cuts[conn]; ok {
			cut()
			delete(t.cuts, conn)
		}
	})
}

// CutAll closes both sides of every connection.
func (t *Tap) CutAll() {
	t.locked(func() {
		for _, cut := range t.cuts {
			cut()
		}
		clear(t.cuts)
	})
}

// Refuse sets whether new connections are closed at once. With CutAll it makes
// an outage of any upstream.
func (t *Tap) Refuse(refuse bool) { t.locked(func() { t.refuse = refuse }) }
