package planner

import (
	"slices"

	"github.com/catproxy/catproxy/internal/reason"
)

// A Plan is what is known of one statement. It is never changed, so any number of connections can share it.
type Plan struct {
	// SQL is the text given to Parse.
	SQL string
	// Label is the text without its constants, so that it can be shown in a log or on a page.
	Label string
	// WhyUncached says why the statement's answer must not be cached. It is empty if the statement reads
	// nothing but the catalog.
	WhyUncached reason.Reason
	// Culprits name the parts of the statement that keep catproxy from making it faster.
	Culprits Culprits
	// Reach says what the statement needs of DuckDB's list of tables. It does not apply to PostgreSQL.
	Reach Reach
	// Outline says where a faster list of tables can be put into the text. It is nil unless the statement
	// is a SELECT that reads that list, or SHOW TABLES, and every place where it does so can be replaced.
	Outline *Outline
	// Parts are the plans of the statements in a text that has several. They are given only if some
	// statement reads the list of tables, and each is a plain read that could be sent by itself.
	Parts []*Plan
	// Separable is set if the text mixes catalog reads with settings, cursors or transaction control, and
	// duckgres would do the same if each statement came in a message of its own.
	Separable bool
	// Describable is set if "SELECT * FROM (<the statement>)" has the same columns as the statement.
	// Its description can then be learnt with LIMIT 0, without running it.
	Describable bool
	// FailsOnRows is set if the contents of some row may make the statement fail, as in relname::int.
	FailsOnRows bool

	// The remaining fields mean something only if WhyUncached is empty.

	// Params is the highest number of a parameter in the statement. It is 0 if the statement is never cached.
	Params int
	// Stats is set for SHOW catproxy.stats, which catproxy has to answer itself.
	Stats bool
	// DuckDBOnly is set if the statement means something else to PostgreSQL, or is a COPY.
	DuckDBOnly bool
	// ShowsUser is set if the statement asks for the name of the user who runs it, as CURRENT_USER does.
	ShowsUser bool
	// UsesOIDs is set if the answer holds an OID, or depends on the value of one. A join on OIDs does not count.
	UsesOIDs bool
	// CannotFail is set if a statement that the server has accepted cannot fail afterwards. That holds for
	// any rows in the catalog, and for any text parameter without a backslash.
	CannotFail bool
	// NamesOnly is set if every relation that the statement reads is a [Source], and the names in the lake
	// are enough to fill the columns that it reads.
	NamesOnly bool
	// KeysOnly is set if the plan has Sources, and each is [Tables] or [PGTables]. The statement may read only
	// those columns of theirs that hold the table's catalog, schema, name and type.
	KeysOnly bool
	// SortColumns has an entry for each item of the statement's ORDER BY. That is the index of the result's
	// column which holds the item, or NotAColumn.
	SortColumns []int
	// Listable is set if the statement asks about one table by name, and a listing of all tables can answer it.
	Listable *Listable
	// Batchable is set if the statement is of a form that a [Batch] answers exactly.
	Batchable *Batchable
	// Subjects are the tables and schemas of the lake on which the answer depends. If there are none, it may
	// depend on anything. The caller has to allow for views, whose columns depend on other tables.
	Subjects []Subject

	// sources are the places in the text that Substitute replaces.
	sources []sourcePlace
}

// These are upper estimates, in bytes, of the memory that the parts of a plan take.
const (
	planSize   = 896
	sourceSize = 80
	keySize    = 48 // This also serves for a string in a list, without its bytes.
	numberSize = 8
)

// Size returns an upper estimate of the bytes that the plan keeps alive, for a cache of plans to count.
func (p *Plan) Size() int {
	// A buffer or a slice that has grown by appending may have twice its length.
	size := planSize + len(p.SQL) + 2*len(p.Label)
	size += 2 * numberSize * (p.Reach.paramCount() + len(p.SortColumns))
	size += sourceSize * cap(p.sources)
	size += p.Culprits.size()
	size += p.Outline.size()
	for _, part := range p.Parts {
		size += part.Size()
	}
	for _, name := range slices.Concat(p.Reach.Hideable, p.Reach.Calls, p.Reach.UserRelations) {
		size += keySize + len(name)
	}

	// Names that were taken from constants are not counted one by one. The text's length stands for them.
	if len(p.Subjects) > 0 || len(p.Reach.Unique) > 0 {
		size += len(p.SQL) + 2*keySize*cap(p.Subjects) + keySize*cap(p.Reach.Unique)
	}
	if p.Listable != nil {
		size += len(p.SQL) + p.Listable.size()
	}
	if p.Batchable != nil {
		size += len(p.SQL) + p.Batchable.size()
	}
	return size + size/4 // The allocator rounds every size up.
}
