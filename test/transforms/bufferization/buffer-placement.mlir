// RUN: pyopt %s --buffer-hoisting | filecheck %s --check-prefix=HOIST
// RUN: pyopt %s --buffer-loop-hoisting | filecheck %s --check-prefix=LOOP
// RUN: pyopt %s --promote-buffers-to-stack | filecheck %s --check-prefix=STACK
// RUN: pyopt %s --optimize-allocation-liveness | filecheck %s --check-prefix=LIVENESS
// RUN: pyopt %s --buffer-results-to-out-params="hoist-static-allocs add-result-attr" \
// RUN:   | filecheck %s --check-prefix=OUT

// HOIST-LABEL: func @branch
// HOIST-NEXT: memref.alloc
// HOIST-NEXT: scf.if
// STACK-LABEL: func @branch
// STACK: memref.alloca()
func.func @branch(%flag: i1, %input: memref<4xf32>, %output: memref<4xf32>) {
  %chosen = scf.if %flag -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    scf.yield %new : memref<4xf32>
  } else {
    scf.yield %input : memref<4xf32>
  }
  memref.copy %chosen, %output : memref<4xf32> to memref<4xf32>
  return
}

// HOIST-LABEL: func @blocks
// HOIST-NEXT: memref.alloc
// HOIST-NEXT: cf.cond_br
// STACK-LABEL: func @blocks
// STACK: memref.alloc()
func.func @blocks(%flag: i1, %input: memref<4xf32>) -> memref<4xf32> {
  cf.cond_br %flag, ^allocate, ^exit(%input : memref<4xf32>)
^allocate:
  %new = memref.alloc() : memref<4xf32>
  cf.br ^exit(%new : memref<4xf32>)
^exit(%chosen: memref<4xf32>):
  return %chosen : memref<4xf32>
}

// LOOP-LABEL: func @loop
// LOOP-NEXT: memref.alloc
// LOOP-NEXT: affine.for
// LOOP: }
// LOOP-NEXT: memref.dealloc
// STACK-LABEL: func @loop
// STACK: memref.alloc()
// LIVENESS-LABEL: func @loop
// LIVENESS: memref.copy %alloc, %arg1
// LIVENESS-NEXT: memref.dealloc
func.func @loop(%input: memref<4xf32>, %output: memref<4xf32>) {
  affine.for %i = 0 to 8 {
    %temporary = memref.alloc() : memref<4xf32>
    memref.copy %input, %temporary : memref<4xf32> to memref<4xf32>
    memref.copy %temporary, %output : memref<4xf32> to memref<4xf32>
    memref.copy %output, %input : memref<4xf32> to memref<4xf32>
    memref.dealloc %temporary : memref<4xf32>
  }
  return
}

// OUT-LABEL: func private @duplicate
// OUT-SAME: %arg1: memref<4xf32> {bufferize.result}, %arg2: memref<4xf32> {bufferize.result})
// OUT-NEXT: memref.copy %arg0, %arg1
// OUT-NEXT: memref.copy %arg1, %arg2
// OUT-NEXT: return
func.func private @duplicate(%input: memref<4xf32>) -> (memref<4xf32>, memref<4xf32>) {
  %copy = memref.alloc() : memref<4xf32>
  memref.copy %input, %copy : memref<4xf32> to memref<4xf32>
  return %copy, %copy : memref<4xf32>, memref<4xf32>
}

// OUT-LABEL: func @caller
// OUT: call @duplicate(%arg0, %alloc, %alloc_0)
// OUT-NEXT: return %alloc_0
func.func @caller(%input: memref<4xf32>) -> memref<4xf32> {
  %copies:2 = call @duplicate(%input) : (memref<4xf32>) -> (memref<4xf32>, memref<4xf32>)
  return %copies#1 : memref<4xf32>
}

// A size may be negative or huge on the path that does not allocate it.
// HOIST-LABEL: func @sizes_in_branches
// HOIST: memref.alloc(%dim) : memref<?xf32>
// HOIST-NEXT: scf.if
// HOIST-NEXT: memref.alloc(%arg1)
// HOIST-NEXT: memref.alloc(%dim, %dim)
// HOIST-NEXT: memref.alloc() : memref<1099511627776xf32>
func.func @sizes_in_branches(%flag: i1, %size: index, %row: memref<?xf32>, %matrix: memref<?x?xf32>,
    %large: memref<1099511627776xf32>) {
  %c0 = arith.constant 0 : index
  %dim = memref.dim %row, %c0 : memref<?xf32>
  %chosen:4 = scf.if %flag -> (memref<?xf32>, memref<?xf32>, memref<?x?xf32>, memref<1099511627776xf32>) {
    %same_shape = memref.alloc(%dim) : memref<?xf32>
    %unknown = memref.alloc(%size) : memref<?xf32>
    %square = memref.alloc(%dim, %dim) : memref<?x?xf32>
    %huge = memref.alloc() : memref<1099511627776xf32>
    scf.yield %same_shape, %unknown, %square, %huge
      : memref<?xf32>, memref<?xf32>, memref<?x?xf32>, memref<1099511627776xf32>
  } else {
    scf.yield %row, %row, %matrix, %large : memref<?xf32>, memref<?xf32>, memref<?x?xf32>, memref<1099511627776xf32>
  }
  return
}

// LOOP-LABEL: func @sizes_in_loops
// LOOP: %[[ENTERED:.*]] = arith.cmpi slt, %c0, %arg0
// LOOP-NEXT: %[[ZERO:.*]] = arith.constant 0
// LOOP-NEXT: %[[SIZE:.*]] = arith.select %[[ENTERED]], %arg1, %[[ZERO]]
// LOOP-NEXT: memref.alloc(%[[SIZE]]) : memref<?xi8>
// LOOP-NEXT: scf.for
// LOOP-NEXT: cf.assert
// LOOP-NEXT: memref.alloc(%arg1) : memref<?xi16>
// LOOP: affine.for
// LOOP-NEXT: memref.alloc(%arg1) : memref<?xi32>
// LOOP: memref.alloc(%arg1) : memref<?xi64>
// LOOP-NEXT: affine.for
// LOOP: scf.for
// LOOP-NEXT: arith.cmpi slt, %c0, %arg3
// LOOP: memref.alloc(%{{.*}}) : memref<?xf32>
// LOOP-NEXT: scf.for
// LOOP: memref.alloc(%arg1) : memref<?xf16>
// LOOP-NEXT: scf.while
// LOOP: } do {
// LOOP-NEXT: memref.alloc(%arg1) : memref<?xf64>
func.func @sizes_in_loops(%count: index, %size: index, %flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %count step %c1 {
    %masked = memref.alloc(%size) : memref<?xi8>
    cf.assert %flag, "expected a valid size"
    %after_assertion = memref.alloc(%size) : memref<?xi16>
  }
  affine.for %i = 0 to %count {
    %maybe_skipped = memref.alloc(%size) : memref<?xi32>
  }
  affine.for %i = 0 to 8 {
    %always_executed = memref.alloc(%size) : memref<?xi64>
  }
  scf.for %i = %c0 to %count step %c1 {
    scf.for %j = %c0 to %i step %c1 {
      %triangular = memref.alloc(%size) : memref<?xf32>
    }
  }
  scf.while : () -> () {
    %before = memref.alloc(%size) : memref<?xf16>
    scf.condition(%flag)
  } do {
    %after = memref.alloc(%size) : memref<?xf64>
    scf.yield
  }
  return
}
