package jobs

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
)

var (
	largeRecords = data.Records.As("records-10g.txt", 100e6).Transiently()
	largeSales   = data.Sales.As("sales-10g.csv", 130e6).Transiently()
	largeParquet = largeSales.Exported("sales-10g.parquet", "")
)

// Columns of the sales.
const regionColumn, customerColumn, qtyColumn, amountColumn = 1, 2, 5, 6

func byRegionAndAmount(a, b []byte) int {
	if order := bytes.Compare(check.Field(a, regionColumn), check.Field(b, regionColumn)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(check.Integer(check.Field(b, amountColumn)), check.Integer(check.Field(a, amountColumn))), check.ByID(a, b))
}

var disk = Suite{"disk", "10 GB from the disk, in a memory cgroup of twice the cap", []string{"gnu", "duckdb"}, []Job{
	records.onDisk("records.txt", largeRecords, check.Sorted(bytes.Compare, 0)),
	table.onDisk("sales.csv", largeSales, check.Sorted(byRegionAndAmount, 0)),
	manyGroups.with(Job{GNU: "sort -s -t, -k3,3r sales.csv | datamash -t, --header-in -g3 count 1 sum 7 max 6"}).
		onDisk("sales.csv", largeSales, check.All(check.Totals(customerColumn, amountColumn), check.Maxima(customerColumn, qtyColumn, 3))),
	parquetSort.onDisk("sales.parquet", largeParquet, check.Sorted(byRegionAndAmount, 0)),
}}

// onDisk is j on an input that the page cache cannot hold. A model checks it, since a reference would take as long again, and as much disk.
func (j Job) onDisk(name string, input *data.Input, model check.Model) Job {
	return j.with(Job{
		Ours: strings.ReplaceAll(j.Ours, name, input.Name) + " --stats=json", GNU: strings.ReplaceAll(j.GNU, name, input.Name),
		Cold: true, Confined: true, Model: model,
	})
}
