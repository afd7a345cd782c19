package typed

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

var kindNames = [...]string{
	Text: "text", JSON: "json", Enum: "enum", Binary: "binary", BSON: "bson", Geometry: "geometry", Geography: "geography",
	Fixed: "fixed", UUID: "uuid", Interval: "interval", Float16: "float16", Int96: "int96", Bool: "bool", Int: "int", Uint: "uint",
	Float: "float", Date: "date", Time: "time", Timestamp: "timestamp", Decimal: "decimal", Nothing: "null",
	Struct: "struct", List: "list", Map: "map", Variant: "variant", Num: "num", AnyDate: "instant", AnyTimestamp: "timestamp", Auto: "auto",
}

var (
	unitNames       = []string{3: "ms", 6: "us", 9: "ns"}
	repetitionNames = []string{Optional: "", Required: "required ", Repeated: "repeated "}
)

// String returns the name that Parse reads back, such as int, decimal(9,2) or struct{"a":required int32}.
func (t *Type) String() string {
	name := kindNames[t.Kind]
	switch t.Kind {
	case Int, Uint, Float:
		if t.Size != 64 {
			name += strconv.Itoa(t.Size)
		}
	case Fixed:
		return fmt.Sprintf("%s(%d)", name, t.Size)
	case Decimal:
		return fmt.Sprintf("%s(%d,%d)", name, t.Size, t.Scale)
	case Geometry, Geography:
		return fmt.Sprintf("%s(%q,%d)", name, t.CRS, t.Scale)
	case Time, Timestamp:
		name += "(" + unitNames[t.Scale]
		if t.UTC {
			name += ",utc"
		}
		return name + ")"
	case Struct, List, Map, Variant:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = strconv.Quote(f.Name) + ":" + repetitionNames[f.Repetition] + f.Type.String()
		}
		return name + "{" + strings.Join(fields, ",") + "}"
	}
	return name
}

// Parse returns the type with that name.
func Parse(name string) (*Type, error) {
	p := nameParser{rest: name}
	t := p.parseType(0)
	if p.failed || p.rest != "" {
		return nil, fmt.Errorf("%s is not a type", row.Quote(name))
	}
	if err := t.Prepare(); err != nil {
		return nil, fmt.Errorf("%s is not a type: %w", row.Quote(name), err)
	}
	return t, nil
}

// Prepare checks a column's type that was put together by hand, and makes it ready for use.
func (t *Type) Prepare() error {
	if err := t.validate(0); err != nil {
		return err
	}
	if t.IsNested() {
		t.root = t.compile(Field{Repetition: Required, Type: t}, &node{})
	}
	return nil
}

// MaxDepth bounds nesting, so that a level fits a byte.
const MaxDepth = 200

func (t *Type) validate(depth int) error {
	switch {
	case depth > MaxDepth:
		return fmt.Errorf("it is nested more than %d deep", MaxDepth)
	case t.Kind == Decimal && (t.Size < 1 || t.Size > MaxDigits || t.Scale < 0 || t.Scale > t.Size):
		return fmt.Errorf("a decimal has 1 to %d digits, and no more decimals than digits", MaxDigits)
	case t.Kind == Fixed && t.Size < 1:
		return errors.New("its values have no bytes")
	case t.IsNested() && len(t.Fields) == 0:
		return errors.New("it has a group with no fields")
	case (t.Kind == List || t.Kind == Map) && (len(t.Fields) > 1 || t.Fields[0].Repetition != Repeated),
		t.Kind == Map && (!t.Fields[0].Type.IsNested() || len(t.Fields[0].Type.Fields) > 2),
		!t.IsSettled() && depth > 0:
		return fmt.Errorf("its %s is not laid out as one", kindNames[t.Kind])
	}
	for _, f := range t.Fields {
		if err := f.Type.validate(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

type nameParser struct {
	rest   string
	failed bool
}

func (p *nameParser) takes(text string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, text)
	return found
}

func (p *nameParser) expect(text string) { p.failed = !p.takes(text) || p.failed }

func (p *nameParser) word() string {
	rest := strings.TrimLeft(p.rest, "abcdefghijklmnopqrstuvwxyz0123456789")
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return word
}

func (p *nameParser) number() int {
	n, err := strconv.ParseUint(p.word(), 10, 31)
	p.failed = p.failed || err != nil
	return int(n)
}

func (p *nameParser) quoted() string {
	quoted, err := strconv.QuotedPrefix(p.rest)
	text, _ := strconv.Unquote(quoted) // it fails only if the line above did
	p.rest, p.failed = p.rest[len(quoted):], p.failed || err != nil
	return text
}

func (p *nameParser) parseType(depth int) *Type {
	t := p.parseKind()
	switch {
	case t.Kind == Timestamp && !strings.HasPrefix(p.rest, "("):
		t.Kind = AnyTimestamp
	case t.IsNested():
		p.expect("{")
		for more := depth <= MaxDepth; more && !p.failed; more = p.takes(",") {
			t.Fields = append(t.Fields, p.parseField(depth+1))
		}
		p.expect("}")
	case slices.Contains([]Kind{Fixed, Decimal, Geometry, Geography, Time, Timestamp}, t.Kind):
		p.expect("(")
		p.parseArguments(t)
		p.expect(")")
	}
	return t
}

func (p *nameParser) parseKind() *Type {
	name := p.word()
	switch name {
	case "int", "uint", "float":
		name += "64"
	}
	switch name {
	case "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64":
		kind := strings.TrimRight(name, "0123456789")
		size, _ := strconv.Atoi(name[len(kind):]) // one of those above
		return &Type{Kind: Kind(slices.Index(kindNames[:], kind)), Size: size}
	}
	kind := slices.Index(kindNames[:], name)
	p.failed = p.failed || kind < 0
	return &Type{Kind: Kind(max(kind, 0))}
}

func (p *nameParser) parseArguments(t *Type) {
	switch t.Kind {
	case Time, Timestamp:
		t.Scale = slices.Index(unitNames, p.word())
		t.UTC = p.takes(",utc")
		p.failed = p.failed || t.Scale <= 0
		return
	case Geometry, Geography:
		t.CRS = p.quoted()
	default:
		t.Size = p.number()
	}
	if t.Kind != Fixed && p.takes(",") {
		p.takes(" ")
		t.Scale = p.number()
	}
}

func (p *nameParser) parseField(depth int) Field {
	f := Field{Name: p.quoted()}
	p.expect(":")
	if p.takes(repetitionNames[Required]) {
		f.Repetition = Required
	} else if p.takes(repetitionNames[Repeated]) {
		f.Repetition = Repeated
	}
	f.Type = p.parseType(depth)
	return f
}

// Of returns the type in which a column's values are held: the one that it names, or else the one that follows from
// how it is ordered.
func Of(column row.Column) (*Type, error) {
	if column.Storage != "" {
		return Parse(column.Storage)
	}
	switch (key.Spec{}).WithDefault(column.Type).Type {
	case key.TypeNum:
		return &Type{Kind: Num}, nil
	case key.TypeDate:
		return &Type{Kind: AnyDate}, nil
	}
	return &Type{Kind: Text}, nil
}

// OfAll is Of for each column.
func OfAll(columns []row.Column) (types []*Type, err error) {
	types = make([]*Type, len(columns))
	for i, column := range columns {
		if i > 0 && column.Storage == columns[i-1].Storage && column.Type == columns[i-1].Type {
			types[i] = types[i-1] // a wide table has few different ones
		} else if types[i], err = Of(column); err != nil {
			return nil, fmt.Errorf("column %s: %w", row.Quote(column.Name), err)
		}
	}
	return types, nil
}

// Column returns a column of typed rows that has this type.
func (t *Type) Column(name string) row.Column {
	return row.Column{Name: name, Type: t.Ordering(), Storage: t.String()}
}
