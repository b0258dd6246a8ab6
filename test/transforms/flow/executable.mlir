// RUN: pyopt %s --verify-semantics --pass-pipeline='hal.executable(hal.executable.variant(builtin.module(builtin.func(iree-codegen-tile-and-distribute-to-workgroups)))), canonicalize, cse' \
// RUN:   | pyopt --mlir-print-op-generic | pyopt | filecheck %s

// The middle loop is not tiled, so the grid's y comes from the workload's z.
// CHECK-DAG: #[[BY4:.*]] = affine_map<()[s0] -> (s0 ceildiv 4)>
// CHECK-DAG: #[[BY2:.*]] = affine_map<()[s0] -> (s0 ceildiv 2)>
// CHECK-DAG: #translation = #iree_codegen.translation_info<CPUDefault, workload_per_wg = [4, 2]>
// CHECK: hal.executable.entry_point public @negate ordinal(0) layout(#executable_layout) {translation_info = #translation}
// CHECK: %[[X:.*]] = affine.apply #[[BY4]]()[%arg0]
// CHECK: %[[Y:.*]] = affine.apply #[[BY2]]()[%arg2]
// CHECK: hal.return %[[X]], %[[Y]], %c1
// CHECK: scf.for %[[I:[a-z0-9]*]] =
// CHECK-NOT: iter_args
// CHECK: scf.for %[[K:[a-z0-9]*]] =
// CHECK: %[[ROWS:.*]] = affine.min
// CHECK: tensor.load %{{.*}}, offsets = [%[[I]], 0, %[[K]]], sizes = [%[[ROWS]], 3, 4]
// CHECK: tensor.store %{{.*}}, offsets = [%[[I]], 0, %[[K]]], sizes = [%[[ROWS]], 3, 4]

!memory = !flow.dispatch.tensor<readwrite:?x3x8xf32>
#layout = #hal.executable.layout<push_constants = 1, sets = [
  #hal.descriptor_set.layout<0, bindings = [#hal.descriptor_set.binding<0, storage_buffer>]>]>
#config = #iree_codegen.lowering_config<tile_sizes = [[2, 0, 4], [1, 1, 4]], native_vector_size = [1, 1, 4]>

hal.executable private @kernels {
  hal.executable.variant @cpu, target = #hal.executable.target<"llvm", "elf", {width = 16 : index}> {
    hal.executable.entry_point @negate ordinal(0) layout(#layout)
    builtin.module {
      func @negate() {
        %n = hal.interface.constant.load[0] : index
        %m = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) alignment(32) : !memory{%n}
        %x = flow.dispatch.tensor.load %m, offsets = [0, 0, 0], sizes = [%n, 3, 8], strides = [1, 1, 1]
            : !memory{%n} -> tensor<?x3x8xf32>
        %y = linalg.negf {lowering_config = #config} ins(%x : tensor<?x3x8xf32>) outs(%x : tensor<?x3x8xf32>)
            -> tensor<?x3x8xf32>
        flow.dispatch.tensor.store %y, %m, offsets = [0, 0, 0], sizes = [%n, 3, 8], strides = [1, 1, 1]
            : tensor<?x3x8xf32> -> !memory{%n}
        return
      }
    }
  }
}
