package rawfile

import (
	"bytes"
	"errors"
	"testing"
)

func TestCoverageComesBack(t *testing.T) {
	records := [][]byte{[]byte("short"), nil, bytes.Repeat([]byte("several frames"), maxHeaderSize/6)}
	var file bytes.Buffer
	for _, record := range records {
		w := NewWriter(&file, Header{}, Snappy)
		w.SetCoverage(record)
		if err := errors.Join(w.Add([]byte("key"), nil), w.Close()); err != nil {
			t.Fatal(err)
		}
	}
	segments, err := ReadSegments(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range records {
		if got, err := segments[i].Coverage(len(want)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("segment %d has %d bytes: %v", i, len(got), err)
		}
	}
	if _, err := segments[0].Coverage(len(records[0]) - 1); !errors.Is(err, ErrTooLong) {
		t.Errorf("past the limit: %v", err)
	}

	r, err := NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	r.OnCoverage = func(_ *Header, record []byte) error {
		if !bytes.Equal(record, records[0]) {
			t.Errorf("segment %d streams %d bytes", r.Segment(), len(record))
		}
		records = records[1:]
		return nil
	}
	for r.Next() {
		continue
	}
	if r.Err() != nil || len(records) > 0 {
		t.Errorf("%d records did not come: %v", len(records), r.Err())
	}
}
