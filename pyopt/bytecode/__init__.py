"""The reader and the writer of MLIR bytecode."""
