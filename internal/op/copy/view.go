package copy

import (
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A view shows the records of one kind of raw file as rows of text.
type view struct {
	schema  text.Schema
	newShow func(maxRow int) showFunc // for one worker
	need    mem.Need
	growth  int  // how many times the row limit a row may take
	inTurn  bool // only the holder of the turn may show
}

// A showFunc appends a record as a row.
type showFunc func(dst, key, payload []byte) ([]byte, error)

// A StateDescriber turns aggregate states into cells, on one goroutine at a time.
type StateDescriber interface {
	Columns() []string
	// Describe returns cells that last until the next call.
	Describe(key, payload []byte) ([][]byte, error)
	Close()
}

func (c *Operator) newView(header rawfile.Header) (*view, error) {
	switch header.Payload {
	case rawfile.PayloadStates:
		scope := c.job.Scope(showStage)
		describer, err := c.options.DescribeStates(header, scope, c.job.Env.MaxRow())
		if err != nil {
			return nil, err
		}
		c.job.OnClose(describer.Close)
		return viewStates(describer, scope.Used())
	case rawfile.PayloadMsgpack:
		return viewMsgpack(), nil
	}
	return viewPairs()
}

// viewStates gives all workers one describer, whose memory is too much to have twice.
func viewStates(describer StateDescriber, held int64) (*view, error) {
	schema, writer, err := text.NewTable(text.CSV(), describer.Columns()...)
	show := func(dst, key, payload []byte) ([]byte, error) {
		cells, err := describer.Describe(key, payload)
		if err != nil {
			return dst, err
		}
		return writer.AppendRow(dst, cells, nil)
	}
	return &view{
		schema: schema, newShow: func(int) showFunc { return show }, inTurn: true,
		need:   mem.Need{Least: held, LongRows: 3}, // the state, its values and their text
		growth: 2,                                  // each quote is doubled
	}, err
}

// viewMsgpack shows values as JSON Lines. One that grows to more than twice the row limit is an error.
func viewMsgpack() *view {
	const growth = 2
	return &view{schema: text.Schema{Dialect: text.JSONL()}, growth: growth, newShow: func(maxRow int) showFunc {
		maker := newJSONMaker(growth * maxRow)
		return func(dst, _, payload []byte) ([]byte, error) { return maker.appendRow(dst, payload) }
	}}
}

func viewPairs() (*view, error) {
	schema, _, err := text.NewTable(text.TSV(), "key", "payload")
	show := func(dst, key, payload []byte) ([]byte, error) {
		dst = append(escape.Append(dst, key), '\t')
		return append(escape.Append(dst, payload), '\n'), nil
	}
	return &view{schema: schema, newShow: func(int) showFunc { return show }, growth: escape.MaxGrowth}, err
}

// fieldsOf returns the fields of the first values, which show makes JSON of.
func fieldsOf(show showFunc, payloads [][]byte) (columns []text.Column) {
	const sampleRows = 100 // as for JSON Lines
	seen := map[string]bool{}
	for _, payload := range payloads[:min(len(payloads), sampleRows)] {
		row, err := show(nil, nil, payload)
		if err != nil {
			break // it is reported in its place
		}
		for _, name := range text.JSONNames(row) {
			if !seen[name] {
				seen[name] = true
				columns = append(columns, text.Column{Name: name})
			}
		}
	}
	return columns
}
