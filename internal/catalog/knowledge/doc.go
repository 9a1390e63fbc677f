// Package knowledge asks duckgres for the facts that the router needs, and remembers them for as long
// as they hold. It asks over the client's own connection, so it needs no credentials.
//
// Each piece of knowledge has one owner:
//
//	tenant  its lakes, how long a scan takes, and the DDL that its clients have under way or have just finished
//	lake    its generations, which tables each of them has changed, and its size
//	login   what it may run, and which lake it has proved to see
//	Conn    its transaction's snapshot, its worker, and its second metadata connection
//
// Audits and surveys can be large, so the cache keeps those.
//
// Invariants:
//
//   - A login has a lake of its own, until it proves that it can read the metadata tables of one of its
//     tenant's lakes (join.go). No lake belongs to two tenants.
//   - A statement that reads the metadata tables goes through metadata.go, which may decline to run it.
//   - A passing fault is not remembered. Only an error that the upstream would give again is.
//   - What a login may run is found out only outside a transaction, since that takes statements which may fail.
package knowledge
