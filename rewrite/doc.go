// Package rewrite classifies SQL text, and rewrites catalog reads into cheaper statements. It does no I/O.
//
// There are two passes. A [Scanner] reads every statement that a client sends, of any length and
// in any dialect, and reports its possible [Effect] without allocating. Only text that it marks
// [MentionsCatalog] goes on to [Parse], which decides on PostgreSQL's parse tree whether the
// statement reads nothing but the catalog, and how else it could be asked.
//
// Both passes err on one side: the scanner may report an effect that a statement lacks, and the
// parser may refuse a statement that it could have accepted. No text crashes either.
package rewrite
