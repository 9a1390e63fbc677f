package proxy

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A session is the relay that answers catalog reads. Apart from the pipeline,
// its fields are the request goroutine's.
type session struct {
	*conn
	traits   *dialect.Traits
	pipeline *pipeline
	catalog  *catalog.Conn
	link     link

	scanner     rewrite.Scanner
	lastPlanned planned
	text        []byte // scratch for normalized SQL
	held        []byte // scratch for the messages of a catalog read

	// batchOpen is set while the upstream has had messages that no Sync has followed.
	batchOpen bool
	// answered is set while the client's current batch has a local reply in it.
	answered bool
	// sent counts requests, so that lastSent need not cost each a look at the clock.
	sent, sentThen uint64
	lastSent       time.Time
}

func newSession(c *conn, id catalog.Identity, traits *dialect.Traits, status byte) *session {
	service := c.server.opts.Catalog
	state := service.NewSession(traits)
	state.Ready(status)
	s := &session{conn: c, traits: traits, pipeline: newPipeline(traits, state, service.Cache(), status), lastSent: time.Now()}
	s.link.session = s
	s.catalog = service.NewConn(id, traits, state, &s.link, c.log)
	return s
}

func (s *session) prepare() {
	s.link.begin(nil)
	s.catalog.Prepare()
}

func (s *session) idle() bool { return !s.batchOpen && !s.answered && s.pipeline.idle() }

func (s *session) close() { s.pipeline.abandon() }

// send queues a request and writes its message, unless the upstream would skip it.
func (s *session) send(req *request, msg []byte) {
	if s.push(req) {
		s.toUpstream.Write(msg)
	}
}

func (s *session) push(req *request) bool {
	if !s.pipeline.push(req) {
		return false
	}
	s.sent++
	s.batchOpen = !req.endsBatch()
	return true
}

var (
	flushMessage = wire.Encode(&pgproto3.Flush{})
	syncMessage  = wire.Encode(&pgproto3.Sync{})

	errCopying = errors.New("the upstream is waiting for COPY data")
)

// settle waits for every reply. It returns errCopying if one cannot come before
// the client has sent more.
func (s *session) settle() error {
	copying, err := s.await(func(p *pipeline) bool { return p.queue.len() == 0 })
	if copying {
		return errCopying
	}
	return err
}

// await waits until the pipeline is ready, or the upstream is in COPY FROM STDIN.
func (s *session) await(ready func(*pipeline) bool) (copying bool, err error) {
	var check <-chan time.Time
	for {
		done, copying := s.pipeline.check(ready)
		if done || copying {
			return copying, nil
		}
		if check == nil {
			check = time.Tick(checkEvery)
			if s.batchOpen { // the upstream may hold its replies until a Sync that only the client may send
				s.toUpstream.Write(flushMessage)
			}
			if err := s.flush(); err != nil {
				return false, err
			}
		}
		select {
		case <-s.pipeline.progress:
		case <-check:
			s.checkClient()
		case <-s.ctx.Done():
			return false, s.ctx.Err()
		}
	}
}

// keepAliveAfter is how long the upstream may hear nothing from a connection
// whose reads are all answered here. It would close it as idle.
const keepAliveAfter = 10 * time.Second

func (s *session) keepAlive() {
	now := time.Now()
	if s.sent == s.sentThen && now.Sub(s.lastSent) > keepAliveAfter {
		s.send(&request{kind: wire.Sync, hidden: true}, syncMessage)
	}
	if s.sent != s.sentThen {
		s.sentThen, s.lastSent = s.sent, now
	}
}
