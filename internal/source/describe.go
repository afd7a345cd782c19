package source

import (
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
)

// DescribeFormat words how the first input with rows is read, whether that was detected or given.
func (in *Input) DescribeFormat() string {
	lead, schema := in.table.lead, in.table.schema
	d := schema.Dialect
	if lead.opaque() {
		return fmt.Sprintf("a raw file of %s", lead.header.Payload)
	}
	parts := []string{describeFormat(d)}
	if lead.header != nil {
		parts[0] += " in a raw file"
	}
	if d.Format == text.Delimited {
		parts = append(parts, describeFields(schema)...)
	}
	if d.Format == text.Delimited || d.Format == text.JSONLines {
		numbers := in.view.schema.Numbers
		mark := "decimal point"
		if numbers.Mark == ',' {
			mark = "decimal comma"
		} else if numbers.Mark == 0 && d.Sep == ';' {
			mark = "no decimal mark seen so far"
		}
		parts = append(parts, mark)
	}
	return strings.Join(parts, ", ")
}

func describeFields(schema text.Schema) []string {
	d := schema.Dialect
	separator, quoting, header := fmt.Sprintf("separator %q", d.Separator()), "no quoting", "no header"
	if d.Blanks {
		separator = "runs of blanks"
	}
	if d.Quoted {
		quoting = "quoting"
	}
	if d.Escape != 0 {
		quoting += fmt.Sprintf(", escape %c", d.Escape)
	}
	if schema.Header != nil {
		header = "a header"
	}
	return []string{separator, quoting, header, job.Plural(int64(len(schema.Columns)), "column")}
}
