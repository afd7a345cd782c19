package source

import (
	"io"
	"io/fs"
	"reflect"
	"unique"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/vfs"
)

// probeAll looks at the start of each input, so that a missing or damaged one fails before the work
// does, and the memory for the later ones is known.
func (in *Input) probeAll() error {
	stdinSeen := false
	for _, i := range in.inputs {
		if i.name == stdinName && stdinSeen {
			i.packing = plain // nothing is left of it
			continue
		}
		stdinSeen = stdinSeen || i.name == stdinName
		if err := in.probe(i); err != nil {
			return i.where().Wrap(err)
		}
		if i.index > 0 && reflect.DeepEqual(i.header, in.inputs[i.index-1].header) {
			i.header = in.inputs[i.index-1].header // a thousand runs share one
		}
	}
	return nil
}

// sniffs reports whether the magic bytes of an input count. Under --lines they do only if its name, or --part, expects them.
func (in *Input) sniffs(name string) bool {
	return in.options.Format != format.Lines || in.sniffsUnderLines(name)
}

func (in *Input) sniffsUnderLines(name string) bool {
	_, compression := format.Extensions(name)
	return compression != "" || in.options.Part.N > 0
}

func (in *Input) probe(i *input) error {
	keep := i.index == 0 || i.name == stdinName
	if !keep {
		info, err := in.env.FS.Stat(i.name)
		if err != nil {
			return cannotRead(err)
		}
		// The writer of a later pipe may be waiting for an earlier one to be read.
		// Otherwise looking at it now saves setting memory aside in case it is compressed.
		openAll := in.options.SideBySide && len(in.inputs) <= vfs.MaxOpenFiles()/4
		if info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 && !openAll {
			if !in.sniffs(i.name) {
				i.packing = plain
			}
			return nil
		}
	}
	s, err := openStream(in.env, i.name)
	if err != nil {
		return err
	}
	if i.size, i.packing = s.size, plain; keep || s.random == nil {
		i.stream = s
	} else {
		defer s.close()
		s.source = io.NewSectionReader(s.random, 0, s.size) // /dev/fd/N may share its offset with the next opening
	}
	if err := s.checkTail(); err != nil || !in.sniffs(i.name) {
		return err
	}
	if i.packing, i.window, err = sniff(s, i.name); err != nil {
		return err
	}
	switch {
	case i.packing == plain && s.random != nil && len(in.inputs) > 1:
		i.firstLine = firstLine(s)
	case i.packing == zstdPacked:
		return checkWindow(in.env, i.window)
	case i.packing == rawFile && s.random != nil:
		return in.probeRaw(i, s)
	}
	return nil
}

func firstLine(s *stream) unique.Handle[string] {
	var buf [2 << 10]byte
	n, _ := s.random.ReadAt(buf[:], 0) // reading the rows reports it
	return unique.Make(string(buf[:text.JSONL().FirstRow(buf[:n], false)]))
}
