//go:build !linux

package disk

import "os"

// SyncData makes a file's contents and length durable. On macOS, [os.File.Sync] also flushes the drive's cache.
func SyncData(f *os.File) error { return f.Sync() }

func startWriting(*os.File, int64, int64) {}
