package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"
)

// pieces reads at most size bytes at a time.
type pieces struct {
	data []byte
	size int
}

func (p *pieces) Read(b []byte) (int, error) {
	if len(p.data) == 0 {
		return 0, io.EOF
	}
	n := copy(b[:min(len(b), p.size)], p.data)
	p.data = p.data[n:]
	return n, nil
}

// relay moves messages as the proxy does, by each of the Reader's ways in turn.
func relay(src io.Reader) ([]byte, error) {
	var out bytes.Buffer
	r := NewReader(src)
	w := NewWriter(&out)
	for i := 0; ; i++ {
		kind, size, err := r.Header()
		switch {
		case err != nil:
		case i%3 == 0 && size <= MaxWhole:
			var msg []byte
			if msg, err = r.Next(); err == nil {
				_, _ = Values(nil, msg)
				_, _ = ParseResult(msg)
				Target(Body(msg))
				IsFatal(msg)
				w.Write(msg)
			}
		case i%3 == 1 && r.Buffered() >= size:
			w.Write(r.Run(kind))
		default:
			err = r.CopyTo(w, size)
		}
		if err != nil {
			return out.Bytes(), errors.Join(err, w.Flush())
		}
		if err := w.Flush(); err != nil {
			return nil, err
		}
	}
}

func row(size int) []byte {
	return Encode(&pgproto3.DataRow{Values: [][]byte{bytes.Repeat([]byte{byte(size)}, size)}})
}

func TestMessagesOfEverySizePassUnchanged(t *testing.T) {
	var stream []byte
	for _, size := range []int{0, smallBuffer, 1, directWrite, MaxWhole, 2, largeBuffer, 3 * largeBuffer} {
		for _, near := range []int{-12, -11, -10, 0} {
			stream = append(stream, row(max(size+near, 0))...)
		}
	}
	for _, size := range []int{61, smallBuffer, smallBuffer + 1, len(stream)} {
		if got, err := relay(&pieces{stream, size}); !errors.Is(err, io.EOF) || !bytes.Equal(got, stream) {
			t.Errorf("in reads of %d: %d of %d bytes, %v", size, len(got), len(stream), err)
		}
	}
}

func TestIdleReaderGivesBackItsLargeBuffer(t *testing.T) {
	r := NewReader(iotest.DataErrReader(bytes.NewReader(row(2 * smallBuffer))))
	if _, err := r.Next(); err != nil || r.large == nil {
		t.Fatalf("large buffer %v, %v", r.large != nil, err)
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || r.large != nil {
		t.Errorf("large buffer %v, %v", r.large != nil, err)
	}
}

func FuzzFraming(f *testing.F) {
	f.Add(slices.Concat(row(3), row(5000), Ready(Idle), Fatal("08006", "gone")), uint16(3))
	f.Add([]byte("Q\x00\x00\x00\x03"), uint16(0))
	f.Add([]byte("D\xff\xff\xff\xff"), uint16(9))
	f.Add([]byte("D\x00\x00\x00\x0a\x00\x01\xff\xff\xff\xfe"), uint16(9))
	f.Fuzz(func(t *testing.T, stream []byte, size uint16) {
		valid := 0 // bytes of whole messages
		for len(stream)-valid >= HeaderSize {
			length := int(binary.BigEndian.Uint32(stream[valid+1:]))
			if length < 4 || length >= len(stream)-valid {
				break
			}
			valid += length + 1
		}
		got, _ := relay(&pieces{stream, int(size) + 1})
		if len(got) < valid || !bytes.HasPrefix(stream, got) {
			t.Errorf("relayed %q, want at least %d bytes of the input", got, valid)
		}
	})
}

func FuzzStartup(f *testing.F) {
	f.Add(Encode(&pgproto3.StartupMessage{
		ProtocolVersion: 3 << 16,
		Parameters:      map[string]string{"user": "u", "a": ""},
	}))
	f.Add(Encode(&pgproto3.SSLRequest{}))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add([]byte("\x00\x00\x00\x0c\x00\x03\x00\x00user"))
	f.Fuzz(func(t *testing.T, data []byte) {
		src := bytes.NewReader(data)
		startup, err := ReadStartup(src)
		if err != nil {
			return
		}
		if !bytes.Equal(startup, data[:len(data)-src.Len()]) || len(startup) > MaxStartup {
			t.Fatalf("read %d bytes for a packet of %d", len(data)-src.Len(), len(startup))
		}
		got := startup.Parameters()
		var theirs pgproto3.StartupMessage
		if _, unnamed := got[""]; unnamed {
			t.Errorf("a parameter without a name in %q", got)
		}
		if theirs.Decode(startup[4:]) == nil {
			if _, unnamed := theirs.Parameters[""]; !unnamed && !maps.Equal(got, theirs.Parameters) {
				t.Errorf("parameters %q, pgproto3 reads %q", got, theirs.Parameters)
			}
		}
	})
}

func TestParseResult(t *testing.T) {
	description := Encode(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("a")}}})
	rows := Encode(&pgproto3.DataRow{Values: [][]byte{[]byte("x")}}, &pgproto3.DataRow{Values: [][]byte{nil}})
	replies := slices.Concat(Encode(&pgproto3.BindComplete{}), description, rows, SelectComplete(2), Ready(Idle))
	r, err := ParseResult(replies)
	if err != nil || r.Count != 2 || !bytes.Equal(r.Rows, rows) || !bytes.Equal(r.Description, description) ||
		!slices.EqualFunc(r.Text(), [][]string{{"x"}, {""}}, slices.Equal) {
		t.Errorf("got %+v, %v", r, err)
	}
	for _, odd := range []pgproto3.Message{
		&pgproto3.PortalSuspended{},
		&pgproto3.NoticeResponse{},
		&pgproto3.NoData{},
	} {
		if _, err := ParseResult(Append(slices.Clone(rows), odd)); !errors.Is(err, ErrIrregular) {
			t.Errorf("%T: %v", odd, err)
		}
	}
	failed := slices.Concat(rows, Error("22012", "division by zero"))
	if _, err := ParseResult(failed); err == nil || !strings.Contains(err.Error(), "22012") {
		t.Errorf("after an error: %v", err)
	}
}
