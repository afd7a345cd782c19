package agg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/distsort"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// results is a job that writes a row of results, or a state, for each group.
type results struct {
	*query
	grouping state.Grouping
	ops      []state.Op
	layout   *state.Layout
	header   rawfile.Header // of the job's states
	style    state.Style
	assumed  decimal.Format // how numbers are written, unless a late value shows another mark

	onlyKeys bool // see choosesKeys
	streams  bool // the input is in key order
	keyed    bool // Batch.Keys[0] is the group's key
	// keyValue is the key's place in Batch.Values, or -1. If it has one, tables hold values, and
	// the key is encoded once for each group.
	keyValue int
	rekeyer  state.Rekeyer // for the holder of the turn
	hashed   *hashStage    // once the job runs, unless it streams
}

func openResults(q *query) (_ *results, err error) {
	r := &results{query: q, keyValue: -1, onlyKeys: q.choosesKeys()}
	if q.options.rowIsKey() {
		if err := q.checkWidth(); err != nil {
			return nil, err
		}
		q.options.By = q.storedColumnOrder()
	}
	if r.grouping, err = q.groupBy(q.options.By); err != nil {
		return nil, err
	}
	if r.ops, err = r.resolveOps(); err != nil {
		return nil, err
	}
	r.layout = state.NewLayout(state.Options{Ops: r.ops, Spelled: r.grouping.Spelled(), MaxRow: q.job.Env.MaxRow(), Stored: q.options.Partial})
	if err := r.selectColumns(); err != nil {
		return nil, err
	}
	r.assumed = q.in.Schema().Numbers
	r.layout.SetFormat(r.assumed)
	recorded := q.in.Schema()
	if q.options.Partial && q.in.MarkUnseen() { // so that the states of a quiet night merge with those of any other
		recorded.Numbers.Mark = 0
	}
	r.header = r.layout.Header(recorded, r.grouping, false)
	r.header.Expressions = q.expressions()
	if err := r.acceptInputs(); err != nil {
		return nil, err
	}
	return r, r.openResultOutput()
}

// storedColumnOrder returns the key for whole rows if stored states have the same columns in another order.
func (q *query) storedColumnOrder() (specs []key.Spec) {
	in, stored := q.in.Schema(), q.firstStates()
	if stored == nil || in.Dialect.Format != text.Delimited || in.Ragged {
		return nil
	}
	var ours, theirs []string
	for _, spec := range q.in.Resolver().EveryColumn(key.Spec{}) {
		ours = append(ours, row.FoldName(spec.Column))
	}
	for _, part := range stored.Order {
		spec, _ := key.ParseSpec(part.Spec) // accepts refuses a key that is not ours
		specs = append(specs, key.Spec{Column: spec.Column})
		theirs = append(theirs, row.FoldName(spec.Column))
	}
	if slices.Equal(ours, theirs) || !slices.Equal(slices.Sorted(slices.Values(ours)), slices.Sorted(slices.Values(theirs))) {
		return nil
	}
	return specs
}

// resolveOps returns the operations with resolved columns. Only a column that is compared keeps its type.
func (r *results) resolveOps() (ops []state.Op, err error) {
	if r.options.Count || r.options.Choice == Unique {
		return []state.Op{{Func: "count"}}, nil
	}
	for _, op := range r.options.Ops {
		if op.Columns, err = r.resolve(op.Columns); err != nil {
			return nil, err
		}
		for i := range op.Columns {
			if i > 0 || !op.Compares() {
				op.Columns[i] = key.Spec{Column: op.Columns[i].Column}
			}
		}
		ops = append(ops, op)
	}
	return ops, nil
}

func (r *results) isTotal() bool { return len(r.grouping.Specs) == 0 && !r.grouping.RowIsKey }

// selectColumns decides whether the job streams and what it hashes, and tells the input.
func (r *results) selectColumns() error {
	sorted := !r.options.Sorted && len(r.options.By) > 0 && r.inputIsSorted(r.grouping.Specs)
	r.streams = r.options.Sorted || sorted || !r.keepsRuns() && r.isTotal()
	switch {
	case r.isTotal():
	case !r.streams && r.options.Input.Part.N == 0 && r.hashesValues():
		r.keyValue = len(r.layout.Columns().Values)
	default:
		r.keyed = true
	}
	if err := r.in.Select(r.request()); err != nil {
		return err
	}
	if sorted || !r.streams && r.keyed && r.inputIsSorted(nil) {
		r.streams = true
		r.in.RelyOnOrder()
	}
	return nil
}

func (r *results) request() source.Request {
	columns := r.layout.Columns()
	request := source.Request{
		Values: slices.Clone(columns.Values), Numbers: columns.Numbers, Extremes: columns.Ordered, NoRows: true,
		LateMark: r.lateMark() && !r.options.Partial && !r.layout.MakesMarks(),
	}
	if r.keyValue >= 0 {
		request.Values = append(request.Values, r.grouping.Specs[0].Column)
	}
	if r.keyed {
		request.Keys = [][]key.Spec{r.keyRequest(r.grouping)}
	}
	if r.keyed && r.streams {
		request.Check = source.Ascending
	}
	for _, spec := range columns.Keys {
		request.Keys = append(request.Keys, []key.Spec{spec})
	}
	for _, op := range r.ops {
		if op.Compares() && !op.Columns[0].Typed() {
			request.Numeric = append(request.Numeric, op.Columns[0].Column)
		}
	}
	return request
}

// hashesValues reports whether the key is one column that takes any value, and whose values are equal only if their bytes are.
func (r *results) hashesValues() bool {
	specs, d := r.grouping.Specs, r.in.Schema().Dialect
	return len(specs) == 1 && specs[0].Restores() && d.Format == text.Delimited && d.Sep != ';'
}

// accepts returns how to read the states under a header, or why the job cannot.
func (r *results) accepts(h *rawfile.Header) (*state.Reading, error) {
	if err := sameExpressions(r.header.Expressions, h.Expressions); err != nil {
		return nil, err
	}
	reading, err := r.layout.Accepts(&r.header, h)
	if err != nil {
		return nil, err
	}
	inParts := r.options.Input.Part.N > 0
	switch needsKeyOrder := r.streams && !r.isTotal() || inParts; {
	case needsKeyOrder && reading.OtherRelease:
		return nil, errors.New("its states are in the order of another release; pass them through xagg --partial, without --sorted and --part")
	case needsKeyOrder && !reading.KeepsOrder(), inParts && r.isTotal() && reading.MergesGroups():
		return nil, errors.New("its states are in the order of other keys; leave out --sorted and --part, or store them again with this --by")
	case reading.MergesGroups() && r.layout.Positional() && !r.layout.Unordered():
		return nil, errors.New("its states have more keys than --by, which has to be known from the start; give them as a file of their own")
	}
	return reading, nil
}

// acceptInputs checks the inputs that are known to hold states.
func (r *results) acceptInputs() error {
	for i, h := range r.in.Opaque() {
		if h == nil {
			continue
		}
		reading, err := r.layout.Accepts(&r.header, h)
		if err == nil && reading.MergesGroups() {
			r.layout.LoseOrder()
		}
		if _, err := r.accepts(h); err != nil {
			return fmt.Errorf("%s: %w", source.Where{Name: r.in.Name(i)}, err)
		}
	}
	return nil
}

func (r *results) stages() []job.Stage {
	detail := r.describeKey(r.grouping)
	if ops := r.layout.Operations(); len(ops) > 0 {
		detail += ": " + strings.Join(ops, ",")
	}
	if r.streams {
		return []job.Stage{{Name: groupStage, Kind: job.SemiBlocking, Detail: detail}}
	}
	return []job.Stage{{Name: hashStageName, Kind: job.FullBlocking, Detail: detail}, r.expectedSort()}
}

func (r *results) run() error {
	if r.streams {
		return r.stream()
	}
	return r.hashAndMerge()
}

// wantsEmptyGroup reports whether no rows give a row of results. Of several parts, the one that has the state writes the totals.
func (r *results) wantsEmptyGroup() bool { return r.isTotal() && r.options.Input.Part.N == 0 }

func (r *results) stream() error {
	if err := r.job.Enter(groupPhase, r.in.Size()); err != nil {
		return err
	}
	grant := r.job.Grant(groupPhase, groupStage)
	groups, err := r.newGroupStream(r.job.Env.ForStage(grant), r.divideCombining(grant.Workers, grant.RowMemory, grant.Surplus), false)
	if err != nil {
		return err
	}
	defer groups.Close()
	intakes := make([]intake, grant.Workers)
	err = groups.FromInput(r.in, func(worker int, from *source.Batch, b *stateBatch) error {
		return intakes[worker].prepare(r, from, b)
	})
	if err != nil {
		return err
	}
	if err := r.in.Finish(); err != nil {
		return err
	}
	return groups.End(r.wantsEmptyGroup())
}

func (r *results) stateSortConfig() mergesort.Config {
	merging := r.job.Grant(mergePhase, sortStage)
	forShort, _ := r.divideMerging(0)
	forLong, _ := r.divideMerging(r.maxRecord())
	merging.Memory = max(forShort, forLong) // until the longest record is known
	config := r.sortConfig(r.job.Grant(hashPhase, sortStage), merging)
	config.Header = r.layout.Header(r.in.Schema(), r.grouping, true)
	config.Header.Expressions = r.header.Expressions
	config.RangeLimit = r.rangeLimit()
	config.InputSize = r.recordBytes()
	if r.layout.HasValueSets() {
		config.InputRows = 0
	}
	return config
}

// recordBytes estimates the states of the input if no table reduces them, or returns 0 for a pipe.
// They have about the columns that are in use. Many entries of a value set share one record and its key.
func (r *results) recordBytes() int64 {
	columns := r.layout.Columns()
	used := int64(len(columns.Values) + len(columns.Numbers))
	if !r.layout.HasValueSets() {
		used += int64(len(r.grouping.Specs) + 1)
	}
	return r.in.TextSize() / max(int64(len(r.in.Schema().Columns)), used) * used
}

// rangeLimit returns the bytes of records whose results fit a writer's buffer, or 0 if results are much the shorter.
func (r *results) rangeLimit() int {
	if r.layout.HasValueSets() && !r.layout.Lists() && !r.options.Partial {
		return 0
	}
	return r.writerBuffer(mergePhase)
}

func (r *results) hashAndMerge() error {
	if err := r.job.Enter(hashPhase, r.in.Size()); err != nil {
		return err
	}
	resumed := r.job.Kept() != nil && r.job.Kept().Len() > 0
	grant := r.job.Grant(hashPhase, hashStageName)
	r.rekeyer.Scope = grant.Scope
	stage := r.newHashStage(grant)
	r.hashed = stage
	sorter, err := r.job.SortAggregates(r.in, r.stateSortConfig(), grant.Scope, stage.newAggregator)
	if err != nil {
		return err
	}
	if spill := stage.spill; spill.partitions != nil {
		sorter.Close() // it has had nothing
		spill.closeWriters()
		if spill.sorts && spill.partitions.Sortable() {
			return r.sortPartitions(spill.partitions)
		}
		if sorter, err = stage.reducePartitions(); err != nil {
			return err
		}
	}
	stage.spill.close()
	if resumed {
		return r.merge(sorter, grant.MaxRow, true)
	}
	return r.merge(sorter, stage.longestRecord(), false)
}

// merge combines the sorted states, whose longest record is given. distrust says that some have been in a checkpoint.
func (r *results) merge(sorter *mergesort.Sorter, longest int, distrust bool) error {
	if err := r.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	forMerge, forCombiners := r.divideMerging(longest)
	sorter.LimitMerge(forMerge, forCombiners.workers)
	groups, err := r.newGroupStream(r.job.Env.ForStage(r.job.Grant(mergePhase, sortStage)), forCombiners, distrust)
	if err != nil {
		return err
	}
	defer groups.Close()
	if err := groups.FromMerge(sorter, true, takeRecords); err != nil {
		return err
	}
	return groups.End(r.wantsEmptyGroup())
}

func takeRecords(_ int, keys, records [][]byte, b *stateBatch) {
	b.Keys, b.Rows.records = keys, records
}

// sortPartitions is merge for states that are all in partitions, and so short.
func (r *results) sortPartitions(partitions *distsort.Partitions) error {
	if err := r.job.Enter(mergePhase, partitions.Size()); err != nil {
		return err
	}
	forSort, forCombiners := r.divideMerging(0)
	groups, err := r.newGroupStream(r.job.Env.ForStage(r.job.Grant(mergePhase, sortStage)), forCombiners, false)
	if err != nil {
		return err
	}
	defer groups.Close()
	if err := groups.FromPartitions(partitions, forSort, takeRecords); err != nil {
		return err
	}
	return groups.End(r.wantsEmptyGroup())
}
