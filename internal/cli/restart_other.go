//go:build !unix

package cli

// restart does nothing, since only Unix can replace a process.
func restart(map[string]string) {}

func forcesHugePages() bool { return false }
