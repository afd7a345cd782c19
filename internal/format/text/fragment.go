package text

import "bytes"

// EachFragmentMember calls visit for each member of a JSON fragment, as a [Projector] makes it: compact members, each
// after a comma. visit gets the name, unescaped, and the offset of the quote that ends it.
func EachFragmentMember(fragment []byte, visit func(name []byte, closingQuote int)) {
	for end := 0; end >= 0 && end < len(fragment); {
		value, name, escaped := skipKey(fragment, end+len(","))
		if value < 0 {
			return
		}
		if escaped {
			name = appendUnescaped(nil, name)
		}
		visit(name, bytes.LastIndexByte(fragment[:value], '"'))
		end, _ = skipValue(fragment, value)
	}
}
