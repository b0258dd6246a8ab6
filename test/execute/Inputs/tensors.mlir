func.func private @printMemrefI32(tensor<*xi32>)

func.func @show(%t: tensor<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %t, %c0 : tensor<?x?xi32>
  %n = tensor.dim %t, %c1 : tensor<?x?xi32>
  %e = tensor.empty(%m, %n) : tensor<?x?xi32>
  %dense = linalg.copy ins(%t : tensor<?x?xi32>) outs(%e : tensor<?x?xi32>) -> tensor<?x?xi32>
  %u = tensor.cast %dense : tensor<?x?xi32> to tensor<*xi32>
  call @printMemrefI32(%u) : (tensor<*xi32>) -> ()
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %counted = tensor.generate %c3, %c4 {
  ^bb0(%i: index, %j: index):
    %n = affine.linearize_index disjoint [%i, %j] by (3, 4) : index
    %x = arith.index_cast %n : index to i32
    tensor.yield %x : i32
  } : tensor<?x?xi32>
  %padded = tensor.pad %counted low[1, %c1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    %n = affine.max affine_map<(i, j) -> (i * 10, j ceildiv 2)>(%i, %j)
    %x = arith.index_cast %n : index to i32
    tensor.yield %x : i32
  } : tensor<?x?xi32> to tensor<?x?xi32>
  call @show(%padded) : (tensor<?x?xi32>) -> ()
  %strided = tensor.extract_slice %padded[0, 1] [%c2, %c3] [3, 2] : tensor<?x?xi32> to tensor<?x?xi32>
  call @show(%strided) : (tensor<?x?xi32>) -> ()
  %flat = tensor.collapse_shape %counted [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %tall = tensor.expand_shape %flat [[0, 1]] output_shape [%c4, 3] : tensor<?xi32> into tensor<?x3xi32>
  %joined = tensor.concat dim(0) %tall, %strided : (tensor<?x3xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  call @show(%joined) : (tensor<?x?xi32>) -> ()
  %window = tensor.extract_slice %counted[1, 1] [%c2, %c2] [1, 1] : tensor<?x?xi32> to tensor<?x?xi32>
  %convolved = linalg.conv_2d ins(%padded, %window : tensor<?x?xi32>, tensor<?x?xi32>)
      outs(%counted : tensor<?x?xi32>) -> tensor<?x?xi32>
  call @show(%convolved) : (tensor<?x?xi32>) -> ()
  %rotated = scf.forall (%i) in (3) shared_outs(%out = %counted) -> tensor<?x?xi32> {
    %next = affine.apply affine_map<(i) -> ((i - 1) mod 3)>(%i)
    %row = tensor.extract_slice %convolved[%i, 0] [1, 4] [1, 1] : tensor<?x?xi32> to tensor<4xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %out[%next, 0] [1, 4] [1, 1] : tensor<4xi32> into tensor<?x?xi32>
    }
  }
  call @show(%rotated) : (tensor<?x?xi32>) -> ()
  return
}
