// RUN: pyopt %s --linalg-interp-transforms --linalg-drop-schedule --mlir-print-local-scope | filecheck %s

// A 2-D convolution whose output and filter have height 1 becomes a 1-D convolution.
// CHECK-LABEL: func.func @unit_height(%arg0: tensor<1x1x6x2xf32>, %arg1: tensor<1x3x2x5xf32>, %arg2: tensor<1x1x4x5xf32>) -> tensor<1x1x4x5xf32> {
// CHECK-NEXT:    %[[EXTRACT_SLICE:.+]] = tensor.extract_slice %arg0[0, 0, 0, 0] [1, 1, 6, 2] [1, 1, 1, 1] : tensor<1x1x6x2xf32> to tensor<1x6x2xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE_2:.+]] = tensor.extract_slice %arg1[0, 0, 0, 0] [1, 3, 2, 5] [1, 1, 1, 1] : tensor<1x3x2x5xf32> to tensor<3x2x5xf32>
// CHECK-NEXT:    %[[EXTRACT_SLICE_3:.+]] = tensor.extract_slice %arg2[0, 0, 0, 0] [1, 1, 4, 5] [1, 1, 1, 1] : tensor<1x1x4x5xf32> to tensor<1x4x5xf32>
// CHECK-NEXT:    %[[CONV_1D_NWC_WCF:.+]] = linalg.conv_1d_nwc_wcf {dilations = dense<1> : vector<1xi64>, strides = dense<1> : vector<1xi64>} ins(%[[EXTRACT_SLICE]], %[[EXTRACT_SLICE_2]] : tensor<1x6x2xf32>, tensor<3x2x5xf32>) outs(%[[EXTRACT_SLICE_3]] : tensor<1x4x5xf32>) -> tensor<1x4x5xf32>
// CHECK-NEXT:    %[[INSERT_SLICE:.+]] = tensor.insert_slice %[[CONV_1D_NWC_WCF]] into %arg2[0, 0, 0, 0] [1, 1, 4, 5] [1, 1, 1, 1] : tensor<1x4x5xf32> into tensor<1x1x4x5xf32>
// CHECK-NEXT:    return %[[INSERT_SLICE]] : tensor<1x1x4x5xf32>
// CHECK-NEXT:  }
func.func @unit_height(%input: tensor<1x1x6x2xf32>, %filter: tensor<1x3x2x5xf32>, %init: tensor<1x1x4x5xf32>) -> tensor<1x1x4x5xf32> {
  %result = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%input, %filter : tensor<1x1x6x2xf32>, tensor<1x3x2x5xf32>)
      outs(%init : tensor<1x1x4x5xf32>) -> tensor<1x1x4x5xf32>
  return %result : tensor<1x1x4x5xf32>
}

iree_linalg_transform.sequence {
  iree_linalg_transform.decompose
}
