package sortkey

// Desc returns a function that appends a value as appendValue does, but in the opposite order.
// No encoding that appendValue makes may be a prefix of another, which holds for all in this package and in textkey.
func Desc[V any](appendValue func(dst []byte, value V) []byte) func(dst []byte, value V) []byte {
	return func(dst []byte, value V) []byte {
		key := appendValue(dst, value)
		Descending(key[len(dst):])
		return key
	}
}

// NullsFirst returns a function that appends what a pointer points to, and orders nil before all values.
// It adds one byte. For a descending key, put [Desc] inside it: outside, Desc would move the nulls to the other end too.
func NullsFirst[V any](appendValue func(dst []byte, value V) []byte) func(dst []byte, value *V) []byte {
	return nullable(appendValue, false)
}

// NullsLast is like [NullsFirst], but orders nil after all values, as the commands do by default.
func NullsLast[V any](appendValue func(dst []byte, value V) []byte) func(dst []byte, value *V) []byte {
	return nullable(appendValue, true)
}

func nullable[V any](appendValue func([]byte, V) []byte, last bool) func([]byte, *V) []byte {
	return func(dst []byte, value *V) []byte {
		if value == nil {
			return AppendBool(dst, last)
		}
		return appendValue(AppendBool(dst, !last), *value)
	}
}
