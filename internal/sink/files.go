package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
)

// Files is the registry of all files that one job reads or writes. It refuses a job in which one would harm another,
// opens the outputs of rows, and marks those that are pipes if the job fails.
//
// Register the files, Check them, Open the outputs, Close them, and call Fail if the job has failed. Only Interrupt may be
// called from another goroutine.
type Files struct {
	fs            vfs.FS
	stdin, stdout vfs.File

	read    []readFiles
	written []*writtenFile

	mu       sync.Mutex // guards the pipes
	headless bool
}

type readFiles struct {
	role        string
	names       []string
	replaceable bool // by the result
}

type writtenFile struct {
	role    string // the option that names it
	path    string // empty for stdout
	id      identity
	inPlace bool // it is written as the job goes, and not replaced in the end

	// Of an output of rows.
	options *Options
	result  ResultUse
	pipe    *pipe
}

// A ResultUse says when a job writes its result.
type ResultUse uint8

// The choices.
const (
	NoResult     ResultUse = iota
	WhileReading           // perhaps
	AfterReading           // only once all input is read, so that it may be appended to an input
)

// NewFiles returns an empty registry for a process with these standard streams.
func NewFiles(fsys vfs.FS, stdin, stdout vfs.File) *Files {
	return &Files{fs: fsys, stdin: stdin, stdout: stdout}
}

// AddInputs registers the inputs of rows, which the result may replace. "-" is stdin.
func (f *Files) AddInputs(names []string) {
	f.read = append(f.read, readFiles{role: "the input", names: names, replaceable: true})
}

// AddRead registers a file that an option reads. "-" is stdin.
func (f *Files) AddRead(option, name string) {
	f.read = append(f.read, readFiles{role: option, names: []string{name}})
}

// AddWritten registers a file that an option writes, and that its user opens with atomicfile. An empty path is none.
func (f *Files) AddWritten(option, path string) {
	if path != "" {
		f.written = append(f.written, &writtenFile{role: option, path: path})
	}
}

// AddOutput registers an output of rows, which is the job's result unless that is NoResult. Open fills in the options.
func (f *Files) AddOutput(option string, options *Options, result ResultUse) {
	w := &writtenFile{role: option, options: options, result: result}
	if !options.toStdout() {
		w.path = options.Path
	}
	f.written = append(f.written, w)
}

func (w *writtenFile) String() string {
	if w.path == "" && w.result != NoResult {
		return "stdout"
	}
	return describe(w.role, w.path, "-")
}

func describe(role, name, standard string) string {
	if name == "" || name == "-" {
		name = standard
	}
	return role + " " + name
}

// Check refuses a file that the job would write twice, or write while it reads it, or that has a misleading name.
func (f *Files) Check() error {
	var atRisk []*writtenFile // those that exist, and so could be read too
	for i, w := range f.written {
		f.identify(w)
		if w.id.has(fs.ModeCharDevice) { // a terminal or /dev/null takes anything
			continue
		}
		for _, other := range f.written[:i] {
			if w.id.is(other.id) && !f.isStderr(w) && !f.isStderr(other) {
				return fmt.Errorf("%s and %s are the same file; give each its own", other, w)
			}
		}
		if w.id.file != nil && !w.id.has(fs.ModeSocket) { // which carries both ways
			atRisk = append(atRisk, w)
		}
	}
	for _, read := range f.read {
		if err := f.checkInputFolders(read, atRisk); err != nil {
			return err
		}
		if err := f.checkRead(read, atRisk); err != nil {
			return err
		}
	}
	return f.checkNames()
}

func (f *Files) identify(w *writtenFile) {
	if w.path == "" {
		w.id, w.inPlace = identifyOpen(f.stdout), true
		return
	}
	w.id, w.inPlace = identifyWritten(f.fs, w.path)
	w.inPlace = w.inPlace || w.id.has(fs.ModeType&^fs.ModeDir)
}

// isStderr reports whether the path names stderr, which is a log that anything may share.
func (f *Files) isStderr(w *writtenFile) bool {
	if w.path == "" {
		return false
	}
	target, descriptor, _ := atomicfile.Target(f.fs, w.path)
	return descriptor && (target == "/dev/fd/2" || target == "/proc/self/fd/2")
}

func (f *Files) checkRead(read readFiles, atRisk []*writtenFile) error {
	var harmful []*writtenFile
	for _, w := range atRisk {
		if !read.replaceable || !w.sparesInputs() {
			harmful = append(harmful, w)
		}
	}
	for i := 0; i < len(read.names) && len(harmful) > 0; i++ {
		id := f.identifyRead(read.names[i])
		for _, w := range harmful {
			if !id.is(w.id) {
				continue
			}
			name := describe(read.role, read.names[i], "on stdin")
			if w.inPlace && w.result != NoResult && read.replaceable {
				return fmt.Errorf("%s is %s, which would be written while it is read; name it with -o to replace it", w, name)
			}
			return fmt.Errorf("%s would overwrite %s; name another file", w, name)
		}
	}
	return nil
}

// sparesInputs reports whether the file is the result, and changes only once the inputs have been read.
func (w *writtenFile) sparesInputs() bool {
	return w.result != NoResult && !w.inPlace || w.result == AfterReading && !w.id.has(fs.ModeNamedPipe)
}

func (f *Files) identifyRead(name string) identity {
	if name == "-" {
		return identifyOpen(f.stdin)
	}
	info, _ := f.fs.Stat(name) // whoever opens it reports what is wrong
	return identity{file: info}
}

func (f *Files) checkNames() (err error) {
	for _, w := range f.written {
		if w.options != nil {
			err = format.CheckName(w.path, w.options.To)
		} else {
			err = format.CheckPlainName(w.path, format.Lines)
		}
		if err != nil {
			return fmt.Errorf("%s %w", w.role, err)
		}
	}
	return nil
}

// WritesExisting reports, after Check, whether the job writes to anything but stdout that is there already.
func (f *Files) WritesExisting() bool {
	return slices.ContainsFunc(f.written, func(w *writtenFile) bool { return w.path != "" && w.id.file != nil })
}

// Open opens the outputs of rows, so that one that cannot be written is found before any input is read.
func (f *Files) Open(env *job.Env) error {
	for _, w := range f.written {
		if w.options == nil {
			continue
		}
		if err := f.checkFolder(env, w); err != nil {
			return err
		}
		dest, err := openDestination(env, *w.options)
		if err != nil {
			return err
		}
		w.options.dest = dest
		if w.id.has(pipeModes) {
			file := f.stdout
			if dest.file != nil {
				file = dest.file.Plain()
			}
			dest.pipe = f.setPipe(w, file)
		}
	}
	return nil
}

func (f *Files) setPipe(w *writtenFile, file vfs.File) *pipe {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.pipe = &pipe{file: file}
	if holds := w.options.Format(); f.headless || holds != format.Unknown && holds != format.Table {
		w.pipe.rule = markAlways
	}
	return w.pipe
}

// ExpectNoHeader says, before the outputs are given their rows' schema, that these will have no header line.
// An empty stream would then pass for a result, so even that gets the trailer.
func (f *Files) ExpectNoHeader() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.headless = true
	for _, w := range f.written {
		if w.pipe != nil {
			w.pipe.setRule(markAlways)
		}
	}
}

// Fail ends with the trailer each output that is a pipe and not whole. It may come before Check or Open.
func (f *Files) Fail(cause error) {
	for _, w := range f.written {
		if w.options != nil && w.options.dest == nil {
			f.findPipe(w)
		}
		if w.pipe != nil {
			w.pipe.end(errors.Is(cause, text.ErrUpstream), false)
		}
	}
}

// findPipe gives an output that was never opened its pipe, if it is one and has a reader. The process's end closes it.
func (f *Files) findPipe(w *writtenFile) {
	f.identify(w)
	if !w.id.has(pipeModes) {
		return
	}
	if w.path == "" {
		f.setPipe(w, f.stdout)
	} else if file, err := f.fs.OpenFile(w.path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		f.setPipe(w, file)
	}
}

// Interrupt is Fail for a process that is about to die while its job runs on. No output takes any more rows afterwards.
func (f *Files) Interrupt(stdoutHasReader bool) {
	var pipes sync.WaitGroup
	f.mu.Lock()
	for _, w := range f.written {
		if p := w.pipe; p != nil && (w.path != "" || stdoutHasReader) {
			pipes.Go(func() { p.end(false, true) })
		}
	}
	f.mu.Unlock()
	pipes.Wait()
}

// Close drops what is not committed. A pipe stays open for Fail, until the process ends.
func (f *Files) Close() {
	for _, w := range f.written {
		if w.options != nil && w.options.dest != nil {
			w.options.dest.abort()
		}
	}
}
