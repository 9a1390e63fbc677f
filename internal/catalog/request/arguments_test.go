package request

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// readOf returns a read with one argument.
func readOf(sql string, paramType uint32, format int16, value []byte) *Read {
	call := wire.Call{Types: []uint32{paramType}, ParamFormats: []int16{format}, Params: [][]byte{value}}
	return new(Of(session.Question{Plan: planner.Parse(sql), Call: call}, dialect.Duckgres))
}

const (
	text   = pgtype.TextFormatCode
	binary = pgtype.BinaryFormatCode

	byName   = "select column_name from information_schema.columns where table_name = $1 order by 1"
	byOID    = "select attname from pg_attribute where attrelid = $1 order by attnum"
	byRegexp = "select relname from pg_class where relname ~ $1"
)

func TestWhatIsAssumedOfAnArgument(t *testing.T) {
	for name, c := range map[string]struct {
		read                  *Read
		stable, plain, steady bool
	}{
		"text":                {readOf(byName, 0, text, []byte("orders")), true, true, true},
		"NULL":                {readOf(byName, 0, text, nil), true, true, true},
		"a final backslash":   {readOf(byName, 0, text, []byte(`a\`)), true, false, false},
		"invalid UTF-8":       {readOf(byName, 0, text, []byte{0xff}), true, false, false},
		"an unknown format":   {readOf(byName, 0, 2, []byte("orders")), true, false, true},
		"a timestamp":         {readOf(byName, pgtype.TimestampOID, text, []byte("now")), false, false, false},
		"an OID as text":      {readOf(byOID, 0, text, []byte("16384")), true, true, true},
		"an OID in binary":    {readOf(byOID, pgtype.Int4OID, binary, []byte{0, 0, 64, 0}), true, false, true},
		"a name for an OID":   {readOf(byOID, 0, text, []byte("orders")), true, true, false},
		"a valid regexp":      {readOf(byRegexp, 0, text, []byte("^(a)$")), true, true, true},
		"an unbalanced regex": {readOf(byRegexp, 0, text, []byte("^(a$")), true, true, false},
	} {
		r := c.read
		if r.HasStableTypes() != c.stable || r.IsPlain() != c.plain || r.IsSteady() != c.steady {
			t.Errorf("%s: stable %t, plain %t, steady %t", name, r.HasStableTypes(), r.IsPlain(), r.IsSteady())
		}
	}
}

func TestTheValuesOfKeysAreTextOrNothing(t *testing.T) {
	for name, c := range map[string]struct {
		read *Read
		want []string
	}{
		"a name":            {readOf(byName, 0, text, []byte("it's")), []string{"it's"}},
		"NULL":              {readOf(byName, 0, text, nil), nil},
		"an OID in binary":  {readOf(byOID, pgtype.Int4OID, binary, []byte{0, 0, 64, 0}), []string{"16384"}},
		"an OID cut short":  {readOf(byOID, pgtype.Int4OID, binary, []byte{0, 64}), nil},
		"a negative OID":    {readOf(byOID, pgtype.Int4OID, text, []byte("-1")), nil},
		"a name for an OID": {readOf(byOID, 0, text, []byte("orders")), nil},
	} {
		got, ok := c.read.KeyValues(&c.read.Plan.Batchable.Template)
		if ok != (c.want != nil) || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q (%t), want %q", name, got, ok, c.want)
		}
	}
}
