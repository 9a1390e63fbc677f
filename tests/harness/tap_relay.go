package harness

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"

	"github.com/jackc/pgproto3/v2"
)

// relay is one connection through a Tap. Any failure simply closes both sides,
// which is how the test gets to see it.
type relay struct {
	tap     *Tap
	id      int
	cut     context.CancelFunc
	pending pending

	// Only the client's direction uses these.
	statements map[string]Statement
	portals    map[string]Statement
	light      bool
}

func newRelay(tap *Tap, id int, cut context.CancelFunc) *relay {
	return &relay{tap: tap, id: id, cut: cut, statements: map[string]Statement{}, portals: map[string]Statement{}}
}

func (r *relay) run(ctx context.Context, client net.Conn) {
	socket, err := (&net.Dialer{Timeout: Timeout}).DialContext(ctx, "tcp", r.tap.upstream)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	client, server, err := r.negotiate(ctx, client, socket)
	if err != nil {
		return
	}
	var directions sync.WaitGroup
	directions.Go(func() {
		defer r.cut()
		r.forwardRequests(ctx, newPipe(client, server))
	})
	r.forwardReplies(ctx, newPipe(server, client))
	r.cut()
	directions.Wait()
}

// negotiate relays up to and including the startup message or cancel request.
func (r *relay) negotiate(ctx context.Context, client, server net.Conn) (_, _ net.Conn, _ error) {
	var serverName string
	for {
		packet, err := readStartupPacket(client)
		if err != nil || len(packet) < 8 {
			return nil, nil, errors.Join(errors.New("no startup packet"), err)
		}
		code := binary.BigEndian.Uint32(packet[4:])
		last := code != sslRequestCode && code != gssRequestCode
		r.tap.locked(func() {
			if traffic := &r.tap.traffic; code == cancelRequestCode {
				traffic.Cancels++
			} else if last {
				traffic.ServerNames = append(traffic.ServerNames, serverName)
			}
		})
		if _, err := server.Write(packet); err != nil || last {
			return client, server, err
		}
		var answer [1]byte
		if _, err := io.ReadFull(io.TeeReader(server, client), answer[:]); err != nil {
			return nil, nil, err
		}
		if answer[0] == 'S' {
			secured := tls.Server(client, r.tap.tls)
			if err := secured.HandshakeContext(ctx); err != nil {
				return nil, nil, err
			}
			serverName = secured.ConnectionState().ServerName
			client, server = secured, tls.Client(server, unverified(serverName))
		}
	}
}

func (r *relay) forwardRequests(ctx context.Context, p *pipe) {
	for {
		frame, err := readFrame(p.in)
		if err != nil {
			return
		}
		r.tap.locked(func() { r.tap.traffic.Sent[frame[0]]++ })
		hold := r.inspect(frame[0], frame[frameHeader:])
		if hold != nil && !hold.reply {
			if p.out.Flush() != nil || !hold.block(ctx) {
				return
			}
			hold = nil
		}
		r.pending.push(frame[0], hold)
		if _, err := p.out.Write(frame); err != nil {
			return
		}
	}
}

// inspect follows statements and portals. For a message that runs a statement
// it returns the hold that applies, if any.
func (r *relay) inspect(kind byte, body []byte) *Hold {
	switch kind {
	case 'Q':
		var m pgproto3.Query
		if m.Decode(body) == nil {
			return r.executed(r.statement(m.String))
		}
	case 'P':
		var m pgproto3.Parse
		if m.Decode(body) == nil {
			s := r.statement(m.Query)
			s.Extended = true
			r.statements[m.Name] = s
		}
	case 'B':
		var m pgproto3.Bind
		if m.Decode(body) == nil {
			s := r.statements[m.PreparedStatement]
			s.Conn, s.Params, s.Extended = r.id, valueStrings(m.Parameters), true
			r.portals[m.DestinationPortal] = s
		}
	case 'D':
		var m pgproto3.Describe
		if m.Decode(body) == nil {
			s := r.named(m.ObjectType)[m.Name]
			r.tap.locked(func() { r.tap.traffic.Described = append(r.tap.traffic.Described, s) })
		}
	case 'C':
		var m pgproto3.Close
		if m.Decode(body) == nil {
			delete(r.named(m.ObjectType), m.Name)
		}
	case 'E':
		var m pgproto3.Execute
		if m.Decode(body) == nil {
			return r.executed(r.portals[m.Portal])
		}
	}
	return nil
}

var ownComment = regexp.MustCompile(`/\* catproxy:(\w+) \*/ `)

var inlinedSource = regexp.MustCompile(`catproxy_listed AS [^']*'([0-9a-f]*)'`)

func (r *relay) statement(sql string) Statement {
	if match := ownComment.FindStringSubmatch(sql); match != nil && match[1] != "bypass" {
		s := Statement{Conn: r.id, SQL: strings.Replace(sql, match[0], "", 1), Purpose: match[1]}
		if source := inlinedSource.FindStringSubmatch(sql); source != nil {
			decoded, _ := hex.DecodeString(source[1])
			s.Source = string(decoded)
		}
		return s
	}
	return Statement{Conn: r.id, SQL: sql}
}

func (r *relay) executed(s Statement) *Hold {
	hasMacro := r.light && s.SQL != "ROLLBACK" && !strings.HasPrefix(s.SQL, "DROP MACRO")
	s.Light = hasMacro || s.Source != ""
	r.light = hasMacro || strings.HasPrefix(s.SQL, "CREATE OR REPLACE TEMP MACRO duckdb_tables()")
	return r.tap.executed(s)
}

func (r *relay) named(objectType byte) map[string]Statement {
	if objectType == 'S' {
		return r.statements
	}
	return r.portals
}

func (r *relay) forwardReplies(ctx context.Context, p *pipe) {
	var held []byte
	for {
		frame, err := readFrame(p.in)
		if err != nil {
			return
		}
		r.tap.locked(func() { r.tap.traffic.Received[frame[0]]++ })
		hold, complete := r.pending.answer(frame[0])
		// The client must see CopyInResponse for the statement ever to complete.
		if hold != nil && frame[0] != 'G' {
			if held = append(held, frame...); !complete {
				continue
			}
			if p.out.Flush() != nil || !hold.block(ctx) {
				return
			}
			frame, held = held, nil
		}
		if _, err := p.out.Write(frame); err != nil {
			return
		}
	}
}

// pipe is one direction of a relay. It flushes whenever it would wait for input.
type pipe struct {
	from io.Reader
	in   *bufio.Reader
	out  *bufio.Writer
}

func newPipe(from io.Reader, to io.Writer) *pipe {
	p := &pipe{from: from, out: bufio.NewWriter(to)}
	p.in = bufio.NewReader(p)
	return p
}

func (p *pipe) Read(b []byte) (int, error) {
	if err := p.out.Flush(); err != nil {
		return 0, err
	}
	return p.from.Read(b)
}
