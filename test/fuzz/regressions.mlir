// Mutants that once caused a traceback or invalid output.

// RUN: pyopt %s --split-input-file --verify-diagnostics --canonicalize --tosa-to-linalg \
// RUN:   --one-shot-bufferize=bufferize-function-boundaries

func.func @unranked_allocation() -> tensor<*xf32> {
  // expected-error @below {{expected a ranked result or a 'copy' operand}}
  %0 = bufferization.alloc_tensor() : tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----

func.func @layout(%t: tensor<8xf32> {bufferization.buffer_layout = affine_map<(d0) -> ()>}) -> tensor<2xf32> {
  // expected-error @below {{expected a memref with a strided layout}}
  %0 = tensor.extract_slice %t[2][2][1] : tensor<8xf32> to tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// expected-error @below {{to be a layout for tensor<8xf32>}}
func.func @layout_rank(%t: tensor<8xf32> {bufferization.buffer_layout = strided<[4, 1]>}) {
  return
}

// -----

// expected-error @below {{requires attribute 'kind'}}
"linalg.elementwise"() : () -> ()

// -----

// expected-error @below {{expected the attribute 'transform.with_named_sequence' on a symbol table}}
func.func @not_a_symbol_table() attributes {transform.with_named_sequence} {
  return
}

// -----

// expected-error @below {{export the model with `output_type='linalg-on-tensors'`}}
%0 = torch.constant.int 1

// -----

// Folding the constant would make the static offsets of dimension 1 decrease.
shard.grid @grid(shape = 2x2)
func.func @offsets() -> !shard.sharding {
  %two = arith.constant 2 : i64
  %0 = shard.sharding @grid split_axes = [[0], [1]] sharded_dims_offsets = [0, 1, 2, 0, %two, 1] : !shard.sharding
  return %0 : !shard.sharding
}

// -----

func.func @shrinking_pad(%t: tensor<7xf32>, %high: index, %value: f32) -> tensor<7xf32> {
  // expected-error @below {{cannot bufferize a negative padding}}
  %0 = tensor.pad %t low[5] high[%high] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<7xf32> to tensor<7xf32>
  return %0 : tensor<7xf32>
}

// -----

func.func @reshape(%t: tensor<3x?xf32>) -> tensor<2xf32> {
  %shape = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !tosa.shape<1>
  // expected-error @below {{expected a multiple of 3 elements}}
  %0 = tosa.reshape %t, %shape : (tensor<3x?xf32>, !tosa.shape<1>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @index_elements(%t: tensor<2xindex>) -> tensor<2xi32> {
  // expected-error @below {{expected integer or float elements}}
  %0 = tosa.cast %t : (tensor<2xindex>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// -----

// The mask has another shape than the result, so this is no arith.select.
func.func @empty_mask(%a: vector<1x8xf32>, %mask: vector<8xi1>, %passthru: vector<1x8xf32>) -> vector<1x8xf32> {
  %0 = vector.mask %mask, %passthru { vector.yield %a : vector<1x8xf32> } : vector<8xi1> -> vector<1x8xf32>
  return %0 : vector<1x8xf32>
}
