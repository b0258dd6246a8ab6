// RUN: pyopt %s --canonicalize --cse --sccp --remove-dead-values --inline | pyopt | filecheck %s
// RUN: pyopt %s --mlir-print-op-generic | pyopt | filecheck %s
// RUN: pyopt %s --emit-bytecode | pyopt | filecheck %s

llvm.func @personality(...) -> i32
llvm.func @callee(i32) -> i32
llvm.func @caller(%x: i32, %pointer: !llvm.ptr, %types: !llvm.array<1 x ptr>) -> i32
    attributes {personality = @personality} {
  // CHECK: %[[RESULT:.*]] = llvm.invoke @callee(%arg0) to ^bb1(%arg0 : i32) unwind ^bb3 : (i32) -> i32
  %result = llvm.invoke @callee(%x) to ^first(%x : i32) unwind ^handler : (i32) -> i32
^first(%y: i32):
  // CHECK: llvm.invoke fastcc %arg1(%{{.*}}) to ^bb2 unwind ^bb3 vararg(!llvm.func<void (i32, ...)>) : !llvm.ptr, (i32) -> ()
  llvm.invoke fastcc %pointer(%y) to ^second unwind ^handler vararg(!llvm.func<void (i32, ...)>) : !llvm.ptr, (i32) -> ()
^second:
  // CHECK: llvm.return %[[RESULT]]
  llvm.return %result : i32
^handler:
  // CHECK: %[[EXCEPTION:.*]] = llvm.landingpad cleanup (catch %arg1 : !llvm.ptr) (filter %arg2 : !llvm.array<1 x ptr>) :
  %exception = llvm.landingpad cleanup (catch %pointer : !llvm.ptr) (filter %types : !llvm.array<1 x ptr>)
      : !llvm.struct<(ptr, i32)>
  %selector = llvm.intr.eh.typeid.for %pointer : (!llvm.ptr) -> i32
  // CHECK: llvm.resume %[[EXCEPTION]]
  llvm.resume %exception : !llvm.struct<(ptr, i32)>
}
