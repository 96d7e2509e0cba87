//go:build !amd64

package kernel

func supported() Level { return Portable }
