package vfs

const (
	// widestPipe is the most that Linux lets a pipe hold by default.
	widestPipe = 1 << 20
	// PipePiece is the longest write that MakeRoomInPipe lets finish, with room for more after it.
	PipePiece = widestPipe / 4
)
