// /dev/stdin and /dev/stdout refer to the streams of the command, not to those of the lit worker.
// RUN: pyopt %s -o /dev/stdout | filecheck %s
// RUN: pyopt %s | pyopt /dev/stdin | filecheck %s
// RUN: pyopt %s | pyopt /dev/fd/0 -o /dev/stderr 2>&1 | filecheck %s

// CHECK: func.func @f
func.func @f() { return }
