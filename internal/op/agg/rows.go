package agg

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/spool"
)

// rows is a job that writes some of each group's rows.
type rows struct {
	*query
	grouping state.Grouping
	orderBy  []key.Spec
	choice   Choice // never Distinct, which is a Head of 1
	n        int64

	keyed    bool // Batch.Keys[0] starts with the group's key; else all rows are one group
	rowIsKey bool // the rows are lines, and their own keys
	// grouped says that the input is in the order of the groups. Otherwise the key of a row is that of
	// its group and then that of --order-by, and the input is sorted by it, unless it records that order.
	grouped  bool
	sorts    bool
	reorders bool // a second sort puts the chosen rows back in input order
}

func openRows(q *query) (_ *rows, err error) {
	o := &q.options
	r := &rows{query: q, choice: o.Choice, n: o.N, keyed: len(o.By) > 0 || o.rowIsKey()}
	if r.choice != Head && r.choice != Tail {
		r.n = 1
	}
	if r.choice == Distinct {
		r.choice = Head
	}
	if r.grouping, err = q.groupBy(o.By); err != nil {
		return nil, err
	}
	if r.orderBy, err = q.resolve(o.OrderBy); err != nil {
		return nil, err
	}
	r.rowIsKey = r.grouping.RowIsKey && !r.grouping.JSON
	r.grouped = o.Sorted || !q.keepsRuns() && !r.keyed
	if err := q.in.Select(r.request()); err != nil {
		return nil, err
	}
	r.sorts = !r.grouped && !(r.keyed && q.inputIsSorted(nil))
	if !r.grouped && !r.sorts {
		q.in.RelyOnOrder()
	}
	r.reorders = o.KeepOrder && (!r.grouped || r.sortsGroups())

	var schema text.Schema
	schema, o.Output.Columns = q.in.Written()
	if r.keyed && len(r.orderBy) == 0 && !r.reorders {
		schema.Order, schema.Unique = q.in.Order(), r.n == 1 && r.choice != Repeated
		o.Output.RowIsKey = r.rowIsKey
	}
	return r, q.openOutput(schema)
}

// sortsGroups reports whether each group's rows have to be put in the order of --order-by.
func (r *rows) sortsGroups() bool { return r.grouped && len(r.orderBy) > 0 }

func (r *rows) request() source.Request {
	request := source.Request{Ordered: r.orderBy, GroupParts: len(r.options.By), LateMark: r.lateMark()}
	output := r.options.Output
	request.WritesTo(output.Columns, output.Raw() || r.keepsRuns() || len(output.Having) > 0)
	request.Present = output.Having.Columns()
	switch r.choice {
	case Head:
		request.Use = guard.TakesFirst
	case Tail:
		request.Use = guard.TakesLast
	}
	if r.grouped {
		if r.keyed {
			request.Keys, request.Check = [][]key.Spec{r.keyRequest(r.grouping)}, source.Ascending
		}
		if r.sortsGroups() {
			request.Keys = append(request.Keys, r.orderBy)
		}
		return request
	}
	specs := slices.Concat(r.keyRequest(r.grouping), r.orderBy)
	if r.keyed || len(r.orderBy) > 0 {
		request.Keys = [][]key.Spec{specs}
	}
	if len(specs) > 0 && r.inputIsSorted(specs) {
		request.Check = source.Ascending
	}
	return request
}

func (r *rows) stages() (stages []job.Stage) {
	by := r.describeKey(r.grouping)
	if len(r.orderBy) > 0 {
		by += ", then by " + joinSpecs(r.orderBy)
	}
	chosen := [...]string{Head: fmt.Sprint("the first ", r.n), Tail: fmt.Sprint("the last ", r.n), Repeated: "the repeated rows", Unique: "the only row"}
	choose := job.Stage{Name: chooseStage, Kind: job.SemiBlocking, Detail: chosen[r.choice] + " of each group"}
	sort, reorder := r.expectedPlans()
	if r.sorts {
		filter := job.Stage{Name: filterStageName, Kind: job.Streaming, Detail: "pass every row"}
		if r.filters() {
			filter.Detail = "drop rows that cannot be chosen"
		}
		stages = append(stages, filter, job.Stage{Name: sortStage, Kind: job.FullBlocking, Detail: by, Sort: &sort})
	} else {
		choose.Detail += ", " + by
	}
	if r.reorders {
		stages = append(stages, job.Stage{Name: reorderStage, Kind: job.FullBlocking, Detail: "the chosen rows, by place in the input", Sort: &reorder})
	}
	return append(stages, choose)
}

func (r *rows) rowSortConfig() mergesort.Config {
	config := r.sortConfig(r.job.Grant(sortPhase, sortStage), r.job.Grant(mergePhase, sortStage))
	config.Unique = r.choice == Head && r.n == 1
	schema := r.in.Schema()
	schema.Order = r.in.Order()
	config.Header = schema.RawHeader()
	if r.reorders {
		config.Header.Payload = rawfile.PayloadBytes
	} else {
		config.Header.RowIsKey = r.rowIsKey
		config.RangeLimit = r.writerBuffer(mergePhase)
	}
	return config
}

func (r *rows) reorderConfig() mergesort.Config {
	return r.sortConfig(r.job.Grant(r.choosePhase(), reorderStage), r.job.Grant(reorderPhase, reorderStage))
}

func (r *rows) run() error {
	if r.sorts {
		return r.sortAndChoose()
	}
	if err := r.job.Enter(choosePhase, r.in.Size()); err != nil {
		return err
	}
	return r.choose(func(groups *pipeline.GroupStream[wholeRows], splitters []*splitter) error {
		err := groups.FromInput(r.in, func(worker int, from *source.Batch, b *rowBatch) error {
			splitters[worker].fromInput(from, b)
			return nil
		})
		if err != nil {
			return err
		}
		return r.in.Finish()
	})
}

func (r *rows) sortAndChoose() error {
	if err := r.job.Enter(sortPhase, r.in.Size()); err != nil {
		return err
	}
	stage := r.newFilterStage(r.job.Grant(sortPhase, filterStageName))
	sorter, err := r.job.SortInput(r.in, r.rowSortConfig(), func(worker int) pipeline.AddFunc { return stage.newFilter(worker).add })
	if err != nil {
		return err
	}
	if err := r.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	return r.choose(func(groups *pipeline.GroupStream[wholeRows], splitters []*splitter) error {
		defer sorter.Close()
		return groups.FromMerge(sorter, len(r.orderBy) == 0, func(worker int, keys, payloads [][]byte, b *rowBatch) {
			splitters[worker].fromSort(keys, payloads, b)
		})
	})
}

// A feed gives all rows to a stream of groups, through the splitter of each worker.
type feed func(*pipeline.GroupStream[wholeRows], []*splitter) error

// choose writes the chosen rows, in the order of the groups or through the sort that restores the input order.
func (r *rows) choose(feed feed) error {
	produce := func(newOutlet func() *pipeline.RowOutlet) error { return r.chooseInto(feed, newOutlet) }
	if !r.reorders {
		return pipeline.WriteInTurn(r.out, produce)
	}
	return r.job.WriteInInputOrder(pipeline.Reorder{Config: r.reorderConfig(), Phase: reorderPhase, Out: r.out}, produce)
}

func (r *rows) chooseInto(feed feed, newOutlet func() *pipeline.RowOutlet) error {
	grant := r.job.Grant(r.choosePhase(), chooseStage)
	env := r.job.Env.ForStage(grant)
	codec := spool.NewCodec(env)
	groups, err := pipeline.NewGroupStream(pipeline.GroupConfig[wholeRows, *pipeline.RowOutlet]{
		Workers: grant.Workers, LongRows: grant.Scope, NewOutlet: newOutlet,
		NewReducer: func(role pipeline.Role, out *pipeline.RowOutlet, permit func() error) (pipeline.Reducer[wholeRows], error) {
			config := r.heldConfig(grant, role)
			config.Env, config.LongRows, config.Codec, config.Permit = env, grant.Scope, codec, permit
			return r.newChooser(role, out, config), nil
		},
	})
	if err != nil {
		return err
	}
	defer groups.Close()
	splitters := make([]*splitter, grant.Workers)
	for i := range mem.Apart(len(splitters)) {
		splitters[i] = r.newSplitter()
	}
	if err := feed(groups, splitters); err != nil {
		return err
	}
	return groups.End(false)
}
