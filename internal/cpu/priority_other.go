//go:build !linux

package cpu

func lowerPriority() {}
