package key

func checkDateFormat(string) error { return nil }
