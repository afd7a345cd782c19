package source

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source/stream"
)

// This file estimates the quantiles of the keys of sorted raw files from their indexes, for --part.

// A keySample is a key of an index, and how many of the sampled rows lie nearest to it.
type keySample struct {
	key    []byte
	weight int64
}

// An indexSampler picks one row at random from each stratum of the rows of all files, which are numbered in turn.
// A fixed stride could meet every file at the same few places. The seed is fixed, so that all parts agree.
type indexSampler struct {
	scope    *mem.Scope
	releases []func()
	samples  []keySample
	parts    int64

	random      *rand.Rand
	stratumRows int64
	stratum     int64
	picked      int64 // the row picked from it
	rowsBefore  int64 // in earlier segments
}

// sampleIndexes returns the index keys nearest to rows picked evenly from all files, in order.
// check may refuse each segment.
func sampleIndexes(env *job.Env, inputs inputList, parts int, check func(*rawfile.Header) error) ([]keySample, error) {
	var rows int64
	for _, i := range inputs {
		rows += i.totals.Rows
	}
	// 256 samples a part put its size within about a tenth of the mean, however the keys are spread.
	const perPart, least, most = 256, 4096, 1 << 16
	wanted := int64(min(max(perPart*parts, least), most))
	s := &indexSampler{scope: env.Memory, parts: int64(parts), random: rand.New(rand.NewPCG(1, 2)), stratumRows: max(1, rows/wanted)}
	defer s.release()
	s.pick()
	for _, i := range inputs {
		if err := s.addFile(env, i.name, check); err != nil {
			return nil, i.where().Wrap(err)
		}
	}
	slices.SortFunc(s.samples, func(a, b keySample) int { return bytes.Compare(a.key, b.key) })
	return s.samples, nil
}

func (s *indexSampler) addFile(env *job.Env, name string, check func(*rawfile.Header) error) error {
	file, err := stream.Open(env, name)
	if err != nil {
		return err
	}
	defer file.Close()
	segments, err := rawfile.ReadSegments(file, file.Size())
	if err != nil {
		return err
	}
	for _, segment := range segments {
		if err := check(&segment.Header); err != nil {
			return err
		}
		if err := s.addSegment(segment); err != nil {
			return err
		}
	}
	return nil
}

// addSegment gives each key of an index the rows up to halfway to the next. It reads the index only around the picked rows.
func (s *indexSampler) addSegment(segment rawfile.Segment) error {
	// Keys this close together move a part's bounds by at most 1/32 of its rows, however the files line up.
	const keysPerPart = 16
	closeEnough := segment.Rows / (keysPerPart * s.parts)
	holdsPick := func(entry, next rawfile.IndexEntry) bool {
		return s.picked < s.rowsBefore+next.Row && next.Row-entry.Row > closeEnough
	}
	var last rawfile.IndexEntry
	for entry, err := range segment.SparseIndex(holdsPick) {
		if err == nil && entry.Row > 0 {
			err = s.add(last.Key, (last.Row+entry.Row+1)/2)
		}
		if err == nil {
			err = s.add(entry.Key, entry.Row)
		}
		if err != nil {
			return err
		}
		last = entry
	}
	if err := s.add(last.Key, (last.Row+segment.Rows+1)/2); err != nil {
		return err
	}
	err := s.add(segment.LastKey, segment.Rows)
	s.rowsBefore += segment.Rows
	return err
}

func (s *indexSampler) pick() { s.picked = s.stratum*s.stratumRows + s.random.Int64N(s.stratumRows) }

// add gives a key the picked rows that have none yet, up to a row of the current segment.
func (s *indexSampler) add(key []byte, endRow int64) error {
	var weight int64
	for s.picked < s.rowsBefore+endRow {
		weight++
		s.stratum++
		s.pick()
	}
	if weight == 0 {
		return nil
	}
	const samplesPerCharge, sampleOverhead = 256, 64
	if len(s.samples)%samplesPerCharge == 0 {
		release, err := s.scope.Charge(purpose, int64(samplesPerCharge*(len(key)+sampleOverhead)))
		if err != nil {
			return err
		}
		s.releases = append(s.releases, release)
	}
	s.samples = append(s.samples, keySample{bytes.Clone(key), weight})
	return nil
}

func (s *indexSampler) release() {
	for _, release := range s.releases {
		release()
	}
}

// quantile returns the key that has about j/n of the rows below it.
func quantile(samples []keySample, j, n int) []byte {
	var total int64
	for _, sample := range samples {
		total += sample.weight
	}
	left := coverage.Share(total, j, n)
	for _, sample := range samples {
		left -= sample.weight
		if left < 0 {
			return sample.key
		}
	}
	return nil
}
