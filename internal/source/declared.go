package source

import "github.com/xsort/xsort/internal/row"

// DeclaredStorage returns the stored type that the options give a column, or "". The schema lacks that of a partition column.
func (in *Input) DeclaredStorage(name string) (storage string) {
	for _, declared := range in.settings.declared {
		if declared.Type != "" && row.FoldName(declared.Name) == row.FoldName(name) {
			storage = declared.Storage
		}
	}
	return storage
}
