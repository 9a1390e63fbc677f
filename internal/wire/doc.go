// Package wire frames the Postgres protocol. It moves messages between sockets
// through fixed buffers without decoding them, and takes apart the few that
// catproxy looks into without copying them. pgproto3 encodes the rest.
//
// A "message" here is always whole: type byte, length and body.
package wire

// HeaderSize is the length of a message's type byte and length word.
const HeaderSize = 5

// Messages from the client.
const (
	Query        = 'Q'
	Parse        = 'P'
	Bind         = 'B'
	Describe     = 'D'
	Execute      = 'E'
	Close        = 'C'
	Sync         = 'S'
	Flush        = 'H'
	FunctionCall = 'F'
	Password     = 'p' // and every other answer during login
	CopyFail     = 'f'
	Terminate    = 'X'
)

// Messages from the server.
const (
	Authentication       = 'R'
	BackendKeyData       = 'K'
	ParameterStatus      = 'S'
	ReadyForQuery        = 'Z'
	ParseComplete        = '1'
	BindComplete         = '2'
	CloseComplete        = '3'
	ParameterDescription = 't'
	RowDescription       = 'T'
	NoData               = 'n'
	DataRow              = 'D'
	CommandComplete      = 'C'
	EmptyQueryResponse   = 'I'
	PortalSuspended      = 's'
	ErrorResponse        = 'E'
	NoticeResponse       = 'N'
	NotificationResponse = 'A'
	CopyInResponse       = 'G'
	CopyOutResponse      = 'H'
)

// Messages from either side.
const (
	CopyData = 'd'
	CopyDone = 'c'
)

// What a Describe or Close refers to.
const (
	Statement = 'S'
	Portal    = 'P'
)

// The transaction statuses of ReadyForQuery.
const (
	Idle          = 'I'
	InTransaction = 'T'
	Failed        = 'E'
)
