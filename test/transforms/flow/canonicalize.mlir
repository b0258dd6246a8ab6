// RUN: pyopt %s --canonicalize --verify-semantics --emit-release=22 | pyopt --mlir-print-op-generic | pyopt | filecheck %s

!in = !flow.dispatch.tensor<readonly:8xf32>
!both = !flow.dispatch.tensor<readwrite:8xf32>
!out = !flow.dispatch.tensor<writeonly:?xf32>

// The repeated, unused and constant operands are removed, as is the unused result.
// CHECK: flow.dispatch.workgroups[%arg2](%arg0, %arg1) : (tensor<8xf32>, tensor<8xf32>) -> %arg1 =
// CHECK-NEXT: (%[[IN:.*]]: !iree_tensor_ext.dispatch.tensor<readonly:tensor<8xf32>>, %[[OUT:.*]]: !iree_tensor_ext.dispatch.tensor<writeonly:tensor<8xf32>>)
// CHECK-NEXT: %[[PART:.*]] = iree_tensor_ext.dispatch.tensor.load %[[IN]], offsets = [3], sizes = [3], strides = [1] {{.*}} -> tensor<3xf32>
// CHECK-NEXT: iree_tensor_ext.dispatch.tensor.store %[[PART]], %[[OUT]], offsets = [0], sizes = [3], strides = [2]
// CHECK-NEXT: flow.return
func.func @closure(%a: tensor<8xf32>, %b: tensor<8xf32>, %unused: index) -> tensor<8xf32> {
  %c3 = arith.constant 3 : index
  %r:2 = flow.dispatch.workgroups[%unused](%a, %unused, %a, %c3, %b)
      : (tensor<8xf32>, index, tensor<8xf32>, index, tensor<8xf32>) -> (tensor<?xf32>{%c3}, %b) =
      (%x: !in, %u: index, %y: !in, %n: index, %tied: !both, %own: !out) {
    %s = flow.dispatch.tensor.load %x, offsets = [0], sizes = [%n], strides = [1] : !in -> tensor<?xf32>
    %t = flow.dispatch.tensor.load %y, offsets = [%n], sizes = [%n], strides = [1] : !in -> tensor<?xf32>
    flow.dispatch.tensor.store %s, %own, offsets = [0], sizes = [%n], strides = [1] : tensor<?xf32> -> !out{%n}
    flow.dispatch.tensor.store %t, %tied, offsets = [0], sizes = [%n], strides = [2] : tensor<?xf32> -> !both
    flow.return
  }
  return %r#1 : tensor<8xf32>
}

// CHECK-LABEL: @sizes
// CHECK: flow.tensor.update %arg0, %arg1[%c1] : tensor<2xf32> -> %arg1 as tensor<?xf32>{%[[N:.*]]}
// CHECK: flow.dispatch.region -> (tensor<?xf32>{%[[N]]})
// CHECK: return %{{.*}}, %[[N]]
func.func @sizes(%a: tensor<2xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %b, %c0 : tensor<?xf32>
  %u = flow.tensor.update %a, %b[%c1] : tensor<2xf32> -> %b as tensor<?xf32>{%n}
  %r = flow.dispatch.region -> (tensor<?xf32>{%n}) {
    flow.return %u : tensor<?xf32>
  }
  %m = tensor.dim %r, %c0 : tensor<?xf32>
  return %r, %m : tensor<?xf32>, index
}
