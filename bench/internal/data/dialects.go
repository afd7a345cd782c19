package data

import "bytes"

// respelled is Sales with each row rewritten.
func respelled(name, separator string, rewrite func(row []byte) []byte) *Input {
	plain := sales(name, 4e6, pieces("_\t_\t_\t_\t_\t_\t_\t_"), `"`)
	in := *plain
	in.Separator = separator
	in.Row = func(g *Gen) {
		plain.Row(g)
		g.row = bytes.ReplaceAll(rewrite(g.row), []byte("\t"), []byte(separator))
	}
	return &in
}

func replacing(old, with string) func([]byte) []byte {
	return func(row []byte) []byte { return bytes.ReplaceAll(row, []byte(old), []byte(with)) }
}

// Sales in the rare dialects.
var (
	SalesLongSeparator = respelled("sales-4m.bars.csv", "||", bytes.Clone)
	SalesBlanks        = respelled("sales-4m.blanks.tsv", "   ", replacing(" ", "_"))
	SalesEscaped       = func() *Input {
		in := respelled("sales-4m.escaped.csv", ",", replacing(", ", `, \"`))
		in.Escaped = true
		return in
	}()
)
