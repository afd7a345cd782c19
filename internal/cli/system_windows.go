package cli

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

const errBrokenPipe = windows.ERROR_NO_DATA

// claimTerminal reports whether the console on stderr understands the codes that the bar needs.
func claimTerminal() bool {
	console := windows.Handle(os.Stderr.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// resident returns the process's working set and its peak.
func resident() (now, peak int64) {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		size, faults uint32
		peak, now    uintptr
		_            [6]uintptr
	}
	call := windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	_, _, _ = call.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return int64(counters.now), int64(counters.peak)
}
