//go:build !linux

package serve

import "syscall"

func limitUnsent(syscall.Conn) {}
