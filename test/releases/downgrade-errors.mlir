// RUN: not pyopt %s --split-input-file --emit-release=19 2>&1 | filecheck %s --check-prefix=OLD
// RUN: not pyopt %s --split-input-file --emit-release=22 2>&1 | filecheck %s

// OLD-NOT: :7:{{.*}} error
// OLD: :8:{{.*}} error: 'vector.shape_cast' {{.*}} only merges or splits dimensions
func.func @regroup(%v: vector<2x3x4xi8>) -> vector<3x8xi8> {
  %merged = vector.shape_cast %v : vector<2x3x4xi8> to vector<6x4xi8>
  %regrouped = vector.shape_cast %v : vector<2x3x4xi8> to vector<3x8xi8>
  return %regrouped : vector<3x8xi8>
}

// -----

// OLD: error: 'transform.apply_patterns.linalg.pad_vectorization' {{.*}} does not have this op
transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  transform.apply_patterns to %root {
    transform.apply_patterns.linalg.pad_vectorization
  } : !transform.any_op
}

// -----

// OLD-NOT: error
// CHECK: error: 'shard.sharding' {{.*}} its grid must exist
func.func @no_grid(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = mesh.shard %x to <@missing, [[0]]> : tensor<4xf32>
  return %y : tensor<4xf32>
}
