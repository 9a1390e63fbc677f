// Package answers keeps catalog answers in the cache, and decides under which key. It knows nothing
// of the kind of upstream.
//
// An answer has a [Place]: the [Audience] that may be given it, and the generation of the catalog
// in which it is true. From those and the request, a [Store] makes the answer's [Slot].
//
// Invariants:
//
//   - Every field of an Audience is part of the key. Two connections whose audiences differ never
//     see each other's answers.
//   - Every part of a key carries its length, so no two different requests have the same key.
//   - What is in the cache is never changed.
package answers
