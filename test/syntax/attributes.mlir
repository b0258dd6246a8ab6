// RUN: pyopt %s --allow-unregistered-dialect | filecheck %s
// RUN: pyopt %s --allow-unregistered-dialect --mlir-elide-elementsattrs-if-larger=2 | filecheck %s --check-prefix=ELIDED

// CHECK: #distinct = distinct[0]<1 : i32>

// CHECK: a = dense<[1, -1, 16]> : tensor<3xi8>, b = dense<true> : tensor<20xi1>, c = dense<[(1,2), (3,4)]>
// ELIDED: a = dense_resource<__elided__> : tensor<3xi8>, b = dense<true> : tensor<20xi1>, c = dense<[(1,2), (3,4)]>
"x.numbers"() {
  a = dense<[1, 255, 0x10]> : tensor<3xi8>,
  b = dense<"0xFF"> : tensor<20xi1>,
  c = dense<[(1, 2), (3, 4)]> : tensor<2xcomplex<i32>>
} : () -> ()

// CHECK: a = dense<[9.997550e-02, 0x7C00]> : tensor<2xf16>, b = dense<["a", "b"]> : tensor<2x!x.string>, c = dense<> : tensor<2x0xf32>
"x.others"() {
  a = dense<[0.1, 1.0e10]> : tensor<2xf16>,
  b = dense<["a", "b"]> : tensor<2x!x.string>,
  c = dense<[[], []]> : tensor<2x0xf32>
} : () -> ()

// CHECK: a = sparse<{{\[\[}}0, 1], [1, 2]], [1.000000e+00, 2.000000e+00]> : tensor<3x4xf32>, b = sparse<> : tensor<2xi8>
"x.sparse"() {a = sparse<[[0, 1], [1, 2]], [1.0, 2.0]> : tensor<3x4xf32>, b = sparse<> : tensor<2xi8>} : () -> ()

// CHECK: a = #distinct, b = distinct[1]<>, c = #distinct
"x.distinct"() {a = distinct[7]<1 : i32>, b = distinct[3]<>, c = distinct[7]<1 : i32>} : () -> ()

// CHECK: a = #x.y<1>, b = #x<"two words"> : i32, c = !x.z<(f32) -> [{}]>
"x.opaque"() {a = #x<y<1>>, b = #x<"two words"> : i32, c = !x.z<(f32) -> [{}]>} : () -> ()

// CHECK: memref.global "private" constant @weights : memref<3xi8> = dense_resource<blob>
memref.global "private" constant @weights : memref<3xi8> = dense_resource<blob>
// CHECK: ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>

// CHECK: blob: "0x08000000010203"
// CHECK-NOT: unused
// CHECK: flag: true
{-#
  dialect_resources: {builtin: {blob: "0x08000000010203", unused: "0x0100000001"}},
  external_resources: {tool: {flag: true}}
#-}
