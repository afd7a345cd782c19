package source

// SharePart makes --part read the range of keys that another input has chosen. Call it once both have selected the same keys.
func (in *Input) SharePart(other *Input) { *in.selection.part = *other.selection.part }
