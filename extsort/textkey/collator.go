package textkey

import (
	"fmt"

	"github.com/xsort/xsort/internal/key"
)

// A Collation says how text is ordered. The zero value orders it by its bytes.
type Collation struct {
	// Locale names the language whose alphabet is used, as a BCP 47 tag or a POSIX name: de, sv, de-u-co-phonebk, nb_NO.UTF-8.
	Locale string
	// NoCase makes texts equal that differ only in letter case, such as Straße and STRASSE.
	NoCase bool
	// Natural orders runs of digits by their value, so that a2 comes before a10.
	Natural bool
}

// A Collator makes keys in the order of a Collation. It is safe for concurrent use.
//
// The keys of Locale and NoCase depend on Unicode's tables, so those from different builds of a program may not be comparable.
type Collator struct{ encoder *sharedEncoder }

// NewCollator returns a collator, or an error if the locale is unknown or has no table for its alphabet.
func NewCollator(c Collation) (*Collator, error) {
	spec := key.Spec{Type: key.TypeText, NoCase: c.NoCase, Natural: c.Natural}
	if c.Locale != "" {
		var err error
		if spec.Locale, err = key.ParseLocale(c.Locale); err != nil {
			return nil, fmt.Errorf("textkey: %w", err)
		}
	}
	return &Collator{newSharedEncoder(spec)}, nil
}

// AppendString appends the key of text. With a Locale, that is about six times as long as the text.
func (c *Collator) AppendString(dst []byte, text string) []byte { return c.encoder.append(dst, text) }
