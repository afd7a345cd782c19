package turn

// doneTurns are consecutive turns that are done. Only the first of them has deferred anything.
type doneTurns struct {
	next    int64 // the place after them
	actions []func() error
}

// earlyTurns holds the turns that are done ahead of the current one. It joins neighbours, so that workers
// can run far ahead of a slow one in no more memory.
type earlyTurns struct {
	byStart map[int64]doneTurns
	starts  map[int64]int64 // for each doneTurns.next
}

func (e *earlyTurns) add(start int64, done doneTurns) {
	if e.byStart == nil {
		e.byStart, e.starts = map[int64]doneTurns{}, map[int64]int64{}
	}
	if after, found := e.byStart[done.next]; found && len(after.actions) == 0 {
		e.remove(done.next)
		done.next = after.next
	}
	if earlier, found := e.starts[start]; found && len(done.actions) == 0 {
		before, _ := e.remove(earlier)
		start, done.actions = earlier, before.actions
	}
	e.byStart[start], e.starts[done.next] = done, start
}

func (e *earlyTurns) remove(start int64) (done doneTurns, found bool) {
	if done, found = e.byStart[start]; found {
		delete(e.byStart, start)
		delete(e.starts, done.next)
	}
	return done, found
}
