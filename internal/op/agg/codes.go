package agg

import "github.com/xsort/xsort/internal/row"

// A codeCache remembers which group of a table each code of a dictionary has, so that its rows need no hashing.
type codeCache struct {
	dictionary uint64   // 0 if it knows none
	groups     []uint32 // each plus one, or 0
}

// forget is for when the table is emptied.
func (c *codeCache) forget() { c.dictionary = 0 }

// find gives the group of each code, and reports whether it knows them all.
func (c *codeCache) find(dictionary uint64, codes []int32, groups []uint32) bool {
	if c.dictionary != dictionary {
		return false
	}
	known, all := (*[row.MaxCodes]uint32)(c.groups), uint32(0)
	for i, code := range codes[:len(groups)] {
		group := known[uint32(code)%row.MaxCodes] - 1
		groups[i] = group
		all |= group
	}
	return int32(all) >= 0
}

func (c *codeCache) learn(dictionary uint64, codes []int32, groups []uint32) {
	if c.groups == nil {
		c.groups = make([]uint32, row.MaxCodes)
	}
	if c.dictionary != dictionary {
		c.dictionary = dictionary
		clear(c.groups)
	}
	for i, group := range groups {
		c.groups[codes[i]] = group + 1
	}
}
