package relay_test

import (
	"fmt"
	"strings"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

// A burst is messages that are sent without a look at the replies.
type burst struct {
	messages messages
	splits   []int // byte positions at which a write ends
}

// A script is bursts that each end in Flush, Sync or Query. The client waits for
// all replies to one before it sends the next, so a reply held back is a timeout.
type script []burst

func (s script) String() string {
	var b strings.Builder
	for _, burst := range s {
		for _, m := range burst.messages {
			fmt.Fprintf(&b, "%s %.300s\n", strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."), fmt.Sprintf("%+v", m))
		}
		b.WriteString("-- wait\n")
	}
	return b.String()
}

// GoString keeps rapid's log of a failure readable.
func (s script) GoString() string { return s.String() }

// play runs the script and returns all replies.
func (s script) play(c *harness.Client, duck bool) (all harness.Replies, err error) {
	skipping := false
	for _, burst := range s {
		if err := c.SendSplit(burst.splits, burst.messages...); err != nil {
			return all, err
		}
		for _, m := range burst.messages {
			_, isSync := m.(*pgproto3.Sync)
			_, isQuery := m.(*pgproto3.Query)
			if skipping = skipping && !isSync && (!isQuery || !duck); skipping || m == flush {
				continue
			}
			replies, err := c.ReceiveUntil(1, lastReplies(m)...)
			if all = append(all, replies...); err != nil {
				return all, err
			}
			skipping = all[len(all)-1].Type() == 'E'
		}
	}
	return all, nil
}

// lastReplies returns the types of message that can end the reply to m.
func lastReplies(m harness.Message) []byte {
	switch m.(type) {
	case *pgproto3.Parse:
		return []byte("1E")
	case *pgproto3.Bind:
		return []byte("2E")
	case *pgproto3.Close:
		return []byte("3E")
	case *pgproto3.Describe:
		return []byte("TnE")
	case *pgproto3.Execute:
		return []byte("CIsE")
	}
	return []byte("Z")
}
