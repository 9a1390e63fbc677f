// Package rewrite classifies SQL text, and rewrites catalog reads into cheaper statements. It does no I/O.
//
// There are two passes. A [Scanner] reads every statement that a client sends, of any length and
// in any dialect, and reports its possible [Effect] without allocating. Only text that it marks
// [MentionsCatalog] goes on to [Parse], which decides on PostgreSQL's parse tree whether the
// statement reads nothing but the catalog, and how else it could be asked.
//
// Both passes err on the safe side. The scanner may report an effect that a statement does not have,
// and the parser may fail to recognize a catalog read as one. No text makes either of them crash.
package rewrite
