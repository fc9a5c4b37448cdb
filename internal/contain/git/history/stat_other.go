//go:build !linux

package history

func statOf(string) fileStat { return fileStat{} }
