package check

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

// SameRows compares our output, in the given format, with a reference's, row by row.
// Lines ("txt") must be the same bytes. Tables may differ in their header, in quoting and in
// how a fraction is printed. The reference for "msgpack" and "table" is CSV.
func SameRows(got, want, format string) error {
	if format == "msgpack" {
		return read(got, func(r io.Reader) error { return sameValues(msgpack.NewDecoder(r), want) })
	}
	return read(got, func(r io.Reader) error {
		ours, header := scanLines(r), format != "txt" && format != "jsonl"
		err := EachLine(want, func(theirs []byte) error {
			switch {
			case !ours.Scan():
				return errors.Join(errors.New("our output ends here"), ours.Err())
			case header:
				header = false
			case !bytes.Equal(ours.Bytes(), theirs) && !sameRow(ours.Bytes(), theirs, format):
				return fmt.Errorf("we wrote %.200q, the reference %.200q", ours.Bytes(), theirs)
			}
			return nil
		})
		if err == nil && ours.Scan() {
			return fmt.Errorf("we wrote more than the reference: %.200q", ours.Bytes())
		}
		return errors.Join(err, ours.Err())
	})
}

func sameRow(ours, theirs []byte, format string) bool {
	switch format {
	case "csv":
		return sameFields(csvFields(ours), csvFields(theirs))
	case "tsv":
		return sameFields(strings.Split(string(ours), "\t"), strings.Split(string(theirs), "\t"))
	case "jsonl":
		return sameFields(jsonFields(ours), jsonFields(theirs))
	case "table":
		return sameFields(strings.Fields(string(ours)), strings.Fields(strings.Join(csvFields(theirs), " ")))
	}
	return false
}

// sameValues compares a stream of msgpack maps with a CSV file.
func sameValues(ours *msgpack.Decoder, want string) error {
	var names []string
	err := EachLine(want, func(theirs []byte) error {
		if names == nil {
			names = csvFields(theirs)
			return nil
		}
		row, err := ours.DecodeMap()
		if err != nil {
			return err
		}
		fields := make([]string, len(names))
		for i, name := range names {
			fields[i] = fmt.Sprint(row[name])
		}
		if len(row) != len(names) || !sameFields(fields, csvFields(theirs)) {
			return fmt.Errorf("we wrote %.200v, the reference %.200q", row, theirs)
		}
		return nil
	})
	if err == nil && ours.Skip() != io.EOF {
		return errors.New("we wrote more than the reference")
	}
	return err
}

// sameFields is false for rows that could not be read, which have no fields.
func sameFields(a, b []string) bool { return len(a) > 0 && slices.EqualFunc(a, b, sameValue) }

// sameValue allows for the rounding of a reference that computes in float64.
func sameValue(a, b string) bool {
	if a == b || !strings.ContainsAny(a+b, ".e") {
		return a == b
	}
	const mostExact = 6 // decimals. Sums of money have no more, and a float that is off has more.
	if decimals(a) == decimals(b) && decimals(a) <= mostExact {
		return false
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return errX == nil && errY == nil && math.Abs(x-y) <= 1e-12*max(1, math.Abs(y))
}

func decimals(number string) int {
	_, fraction, _ := strings.Cut(number, ".")
	return len(fraction)
}

func csvFields(line []byte) []string {
	if bytes.IndexByte(line, '"') < 0 {
		return strings.Split(string(line), ",")
	}
	fields, err := csv.NewReader(bytes.NewReader(line)).Read()
	if err != nil {
		return nil
	}
	return fields
}

// jsonFields lists the names and values of an object, in their order.
func jsonFields(line []byte) (fields []string) {
	tokens := json.NewDecoder(bytes.NewReader(line))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err == io.EOF {
			return fields
		} else if err != nil {
			return nil
		}
		fields = append(fields, fmt.Sprint(token))
	}
}
