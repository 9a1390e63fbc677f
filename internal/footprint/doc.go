// Package footprint works out which cached answers a change of the catalog can affect, so that the other answers can
// be kept. It does no I/O.
//
// The footprint of a read is the tables and schemas that its answer depends on ([Read]). The footprint of a change is
// the tables and schemas that it may create, alter or drop ([Change]). A change touches a read if their footprints
// overlap. Whenever this package is in doubt, it takes the wider footprint: that can cost a cached answer, but cannot
// keep a wrong one.
//
// Changes become known in two ways. Those that pass through catproxy are read from the statement's text, and [Pending]
// has the ones that are under way or have just ended. Those that anyone has committed are read from DuckLake's
// metadata, and a [Log] has them.
//
// # The footprint of a read
//
// If a statement limits each catalog relation that it reads to certain tables or schemas, its answer depends only on
// those. That holds also while they do not exist. A name counts as a limit if it is compared by =, by IN, or by a LIKE
// without wildcards.
//
// Any other answer depends on everything. So does an answer about a view's columns, since those can come from any
// table.
//
// # The footprint of a change
//
// A statement's footprint is everything if its text does not name all its targets, if it names more than 64, or if it
// changes something other than a table, view or schema, such as a macro.
//
// Committed changes count as a change of everything if they cannot be followed one by one. That is so after a change of
// a macro, after snapshots have expired or been restored, and when there are too many changes at once.
package footprint
