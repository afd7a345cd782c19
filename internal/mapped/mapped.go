// Package mapped counts the live allocations of all the process's scopes, for tests that look for leaks.
package mapped

import "sync/atomic"

// Count is the number of allocations that are not freed yet.
var Count atomic.Int64
