package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/catproxy/catproxy/internal/wire"
)

const scramPlus = "SCRAM-SHA-256-PLUS"

// sasl starts a SASL exchange. Channel binding ties SCRAM to one TLS session, and
// a proxy has two, so an offer of it cannot simply be relayed.
func (l *login) sasl(ctx context.Context, request []byte) error {
	var offer pgproto3.AuthenticationSASL
	if err := offer.Decode(wire.Body(request)); err != nil {
		return refuse("upstream_unreachable", "08P01", "the upstream sent a malformed SASL offer")
	}
	if slices.Contains(offer.AuthMechanisms, scramPlus) {
		// Hiding the offer is no way out over TLS: the client would say that it could
		// have bound the channel, and the upstream would take that for an attack.
		if upstream, ok := l.upstream.(*tls.Conn); ok && l.encrypted() {
			return l.scramForClient(ctx, upstream)
		}
		offer.AuthMechanisms = slices.DeleteFunc(offer.AuthMechanisms, func(m string) bool { return m == scramPlus })
		request = wire.Encode(&offer)
	}
	answer, err := l.askWithoutBinding(request)
	if err == nil {
		l.toUpstream.Write(answer)
	}
	return err
}

// askWithoutBinding sends the client a request for credentials that offers no channel binding, and returns its
// answer. A client that insists on channel binding then disconnects, and reports an error of its own. The log says
// why.
func (l *login) askWithoutBinding(request []byte) ([]byte, error) {
	answer, err := l.ask(request)
	if errors.Is(err, io.EOF) && l.encrypted() {
		l.log.Info("client left when asked for its password: it has none, or it requires channel binding, " +
			"which cannot pass a proxy (use channel_binding=prefer with sslmode=verify-full, and no require_auth)")
	}
	return answer, err
}

// scramForClient asks the client for its password inside TLS, and proves it to
// the upstream with channel binding. The password is not kept.
func (l *login) scramForClient(ctx context.Context, upstream *tls.Conn) error {
	state := upstream.ConnectionState()
	binding, err := scram.NewTLSServerEndpointBinding(&state)
	if err != nil {
		return refuse("unsupported_login", "0A000", "cannot bind SCRAM to the upstream's certificate (%v): "+
			"give it one signed with RSA or ECDSA, or connect to catproxy with sslmode=disable", err)
	}
	answer, err := l.askWithoutBinding(wire.Encode(&pgproto3.AuthenticationCleartextPassword{}))
	if err != nil {
		return err
	}
	password, _ := wire.CString(wire.Body(answer))
	client, err := scram.SHA256.NewClient("", string(password), "")
	if err != nil { // If SASLprep rejects a password, PostgreSQL uses it unchanged.
		client, _ = scram.SHA256.NewClientUnprepped("", string(password), "")
	}
	clear(answer)
	conversation := client.WithMinIterations(1).NewConversationWithChannelBinding(binding)

	first, err := conversation.Step("")
	if err != nil {
		return scramFailed(err)
	}
	var challenge pgproto3.AuthenticationSASLContinue
	initial := &pgproto3.SASLInitialResponse{AuthMechanism: scramPlus, Data: []byte(first)}
	if err := l.scramStep(ctx, initial, &challenge); err != nil {
		return err
	}
	proof, err := conversation.Step(string(challenge.Data))
	if err != nil {
		return scramFailed(err)
	}
	var final pgproto3.AuthenticationSASLFinal
	if err := l.scramStep(ctx, &pgproto3.SASLResponse{Data: []byte(proof)}, &final); err != nil {
		return err
	}
	if _, err := conversation.Step(string(final.Data)); err != nil {
		return scramFailed(err)
	}
	return nil
}

func (l *login) scramStep(ctx context.Context, send, receive pgproto3.Message) error {
	l.toUpstream.Write(wire.Encode(send))
	msg, err := l.fromServer(ctx)
	if err != nil {
		return err
	}
	if msg[0] != wire.Authentication || receive.Decode(wire.Body(msg)) != nil {
		return scramFailed(errors.New("unexpected message"))
	}
	return nil
}

func scramFailed(err error) error {
	return refuse("unsupported_login", "28000", "SCRAM with the upstream failed: %v", err)
}
