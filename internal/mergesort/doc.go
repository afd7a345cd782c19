// Package mergesort sorts more rows than fit in memory, within a fixed budget and on all cores.
//
// A row is a key and a payload, both bytes. Keys compare as bytes, and rows with equal keys keep their order.
// Feed one [Builder] from each goroutine and take the result from [Sorter.Merge], or call [Sorter.Add] for each
// row and range over [Sorter.All].
//
// # Making runs
//
// A builder radix-sorts a stretch of the input. What becomes of the sorted rows depends on the plan:
//
//   - With few workers each has enough memory for a long run, and writes one: to memory while there is
//     room, then to disk (runwriter.go, budget.go).
//   - With many, a worker's share would make short runs, and so more passes. Builders are then small and put
//     their rows in a common pool, as sorted batches. Neighbouring batches are merged into one shared run, which is
//     cut by key into parts that any worker may write, each to a file of its own (pool.go, spiller.go, sharedrun.go).
//
// Workers finish in any order, so a list puts their runs back in the order of the input (runlist.go).
// That order is what breaks ties.
//
// # Merging
//
// The merge reads each block of each run once, into slots that all workers share, so more workers do not lower the
// fan-in. Under its lock it only chooses the next block to read, and now and then cuts a window off what has been read
// (merge.go, window.go). Outside it, a sample divides the window into ranges (partition.go), and each worker
// finds the rows of its own range (span.go) and merges them in a tree of offset-value codes (tree.go).
// Rows that are only a short key are sorted again instead, which is faster (words.go).
// Only if memory cannot hold a block of every run are there further passes (passes.go).
//
// # Memory
//
// Rows and buffers come from a mem.Scope, and the heap that grows with workers or runs is charged to it. need.go
// says what to ask a planner for, and plan.go how a grant is spent.
//
// Keys and payloads that the package hands out are borrowed until the next row or range, or until
// the loop or the sorter is closed. They lie outside the Go heap, and to touch them later can crash the program.
// Once adding has failed, so does taking the result. The package sets nothing process-wide.
package mergesort
