package duckserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/duckserver/internal/pgvalue"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

var (
	textEscapes   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	textUnescapes = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\b`, "\b", `\f`, "\f", `\v`, "\v")
)

func (s *session) copyOut(ctx context.Context, c *dialect.Copy) error {
	if c.Format == "binary" {
		return dialect.Errorf("0A000", "the test server has no binary COPY TO")
	}
	result, err := s.query(ctx, []string{c.Query}, nil)
	if err != nil {
		return dialect.Errorf("42000", "%v", err)
	}
	defer result.Close()
	s.send(&pgproto3.CopyOutResponse{ColumnFormatCodes: make([]uint16, len(result.Columns))})
	if c.Header {
		var names [][]byte
		for _, column := range result.Columns {
			names = append(names, []byte(column.Name))
		}
		s.send(&pgproto3.CopyData{Data: copyLine(c, names)})
	}
	for n := 0; ; n++ {
		values, err := s.nextRow(result, nil)
		if err != nil {
			return err
		}
		if values == nil {
			s.send(&pgproto3.CopyDone{})
			s.complete(fmt.Sprint("COPY ", n))
			return nil
		}
		s.send(&pgproto3.CopyData{Data: copyLine(c, values)})
	}
}

// copyLine formats one row as text or CSV.
func copyLine(c *dialect.Copy, values [][]byte) []byte {
	fields := make([]string, len(values))
	for i, value := range values {
		switch field := string(value); {
		case value == nil:
			fields[i] = c.Null
		case c.Format != "csv":
			fields[i] = textEscapes.Replace(field)
		case field == c.Null || strings.ContainsAny(field, c.Delimiter+"\"\r\n"):
			fields[i] = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
		default:
			fields[i] = field
		}
	}
	return []byte(strings.Join(fields, c.Delimiter) + "\n")
}

// copyIn spools the client's data to a CSV file and has DuckDB load that.
func (s *session) copyIn(ctx context.Context, c *dialect.Copy) error {
	shape, err := s.query(ctx, []string{c.Query + " LIMIT 0"}, nil)
	if err != nil {
		return dialect.Errorf("42P01", "relation %q does not exist", c.Table)
	}
	shape.Close()
	file, err := os.CreateTemp(s.server.dir, "copy-*.csv")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()

	response := &pgproto3.CopyInResponse{ColumnFormatCodes: make([]uint16, len(shape.Columns))}
	if c.Format == "binary" {
		response.OverallFormat = 1
		for i := range response.ColumnFormatCodes {
			response.ColumnFormatCodes[i] = 1
		}
	}
	s.send(response)
	s.flush()
	spooled, err := s.spool(file, c, shape.Columns)
	if err != nil {
		return err
	}
	result, err := s.db.Run(ctx, fmt.Sprintf(
		`COPY %s FROM %s (FORMAT csv, AUTO_DETECT false, QUOTE '"', ESCAPE '"', ALLOW_QUOTED_NULLS false, DELIMITER %s, NULL %s, HEADER %t)`,
		c.Target, sqltext.QuoteString(file.Name()), sqltext.QuoteString(spooled.Delimiter), sqltext.QuoteString(spooled.Null), c.Header,
	), nil, false)
	if err != nil {
		return dialect.Errorf("22P02", "COPY failed: %v", s.fromWorker(dialect.AtCopy, err))
	}
	s.complete(fmt.Sprint("COPY ", result.Changed))
	return nil
}

// spool writes the client's data as CSV and returns which kind of CSV.
func (s *session) spool(file io.Writer, c *dialect.Copy, columns []lake.Column) (*dialect.Copy, error) {
	in := bufio.NewReader(&copyReader{frames: s.frames})
	if c.Format == "csv" {
		_, err := in.WriteTo(file)
		return c, err
	}
	next := func() ([][]byte, error) { return readTextRow(in, c) }
	if c.Format == "binary" {
		const headerBytes = 19 // signature, flags and an empty extension
		if _, err := in.Discard(headerBytes); err != nil {
			return nil, err
		}
		next = func() ([][]byte, error) { return s.readBinaryRow(in, columns) }
	}
	csv := &dialect.Copy{Format: "csv", Delimiter: ",", Null: `\N`}
	out := bufio.NewWriter(file)
	for {
		values, err := next()
		if errors.Is(err, io.EOF) {
			_, err = in.WriteTo(io.Discard) // up to CopyDone
			return csv, errors.Join(err, out.Flush())
		}
		if err == nil {
			_, err = out.Write(copyLine(csv, values))
		}
		if err != nil {
			return nil, err
		}
	}
}

func readTextRow(in *bufio.Reader, c *dialect.Copy) ([][]byte, error) {
	line, err := in.ReadString('\n')
	if err != nil && (line == "" || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	if line = strings.TrimRight(line, "\r\n"); line == `\.` {
		return nil, io.EOF
	}
	fields := strings.Split(line, c.Delimiter)
	values := make([][]byte, len(fields))
	for i, field := range fields {
		if field != c.Null {
			values[i] = append([]byte{}, textUnescapes.Replace(field)...)
		}
	}
	return values, nil
}

func (s *session) readBinaryRow(in io.Reader, columns []lake.Column) ([][]byte, error) {
	var count int16
	switch err := binary.Read(in, binary.BigEndian, &count); {
	case err != nil:
		return nil, err
	case count == -1:
		return nil, io.EOF
	case int(count) != len(columns):
		return nil, dialect.Errorf("22P04", "row has %d fields, expected %d", count, len(columns))
	}
	values := make([][]byte, count)
	for i, column := range columns {
		var length int32
		data := bytes.NewBuffer([]byte{})
		err := binary.Read(in, binary.BigEndian, &length)
		if err == nil && length >= 0 {
			if _, err = io.CopyN(data, in, int64(length)); err == nil {
				values[i], err = s.codec.BinaryToText(pgvalue.TypeOf(column.Type).OID, data.Bytes())
			}
		}
		if err != nil {
			return nil, dialect.Errorf("22P04", "column %s: %v", column.Name, err)
		}
	}
	return values, nil
}

// copyReader reads the payload of CopyData messages up to CopyDone.
type copyReader struct {
	frames <-chan frame
	rest   []byte
	err    error
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		switch f, ok := <-r.frames; {
		case !ok:
			r.err = io.ErrUnexpectedEOF
		case f.kind == 'd':
			r.rest = f.body
		case f.kind == 'c':
			r.err = io.EOF
		case f.kind == 'f':
			r.err = dialect.Errorf("57014", "COPY failed: %s", bytes.TrimRight(f.body, "\x00"))
		case f.kind != 'H' && f.kind != 'S':
			r.err = dialect.Errorf("08P01", "unexpected message type %q during COPY", f.kind)
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
