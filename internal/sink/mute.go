package sink

import "io"

// Mute drops all further bytes. It is for a job that will fail, but reads on to find the error that comes first.
// Only the holder of the turn may call it.
func (o *Output) Mute() { o.stream.to = io.Discard }
