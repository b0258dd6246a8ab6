// RUN: pyopt %s --verify-roundtrip | filecheck %s

// CHECK: module attributes {gpu.container_module} {
// CHECK: gpu.module @m {
// CHECK: gpu.func @k(%arg0: f32, %arg1: memref<?xf32> {a.b}) workgroup(%arg2 : memref<4xf32, #gpu.address_space<workgroup>>) private(%arg3 : memref<1xf32, 5>) kernel attributes {known_block_size = array<i32: 1, 2, 3>} {
// CHECK: %thread_id_x = gpu.thread_id x
// CHECK: %block_dim_y = gpu.block_dim y upper_bound 32
// CHECK: %0 = gpu.lane_id
// CHECK: %1 = gpu.subgroup_id : index
// CHECK: %shuffleResult, %valid = gpu.shuffle xor %arg0, %c1_i32, %c1_i32 : f32
// CHECK: %2 = gpu.all_reduce add %arg0 uniform {
// CHECK: %3 = gpu.all_reduce %arg0 {
// CHECK: gpu.yield %4 : f32
// CHECK: gpu.barrier
// CHECK: gpu.printf "a %f\0A", %arg0 : f32
// CHECK: gpu.return
// CHECK: gpu.func @helper() -> f32 {
// CHECK: gpu.return %cst : f32
// CHECK: %0 = gpu.wait async
// CHECK: %memref, %asyncToken = gpu.alloc async [%0] (%arg0) : memref<?xf32>
// CHECK: %memref_0 = gpu.alloc host_shared () : memref<4xf32>
// CHECK: %1 = gpu.memcpy async [%asyncToken] %memref, %arg2 : memref<?xf32>, memref<?xf32>
// CHECK: gpu.memset %memref, %arg1 : memref<?xf32>, f32
// CHECK: gpu.wait [%1]
// CHECK: gpu.host_register %arg3 : memref<*xf32>
// CHECK: gpu.launch_func @m::@k blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0) args(%arg1 : f32, %arg2 : memref<?xf32>)
// CHECK: %2 = gpu.launch_func async [%0] @m::@k clusters in (%arg4, %arg4, %arg4) blocks in (%arg4, %arg4, %arg4) threads in (%arg4, %arg4, %arg4) : i32 dynamic_shared_memory_size %arg4 args(%arg1 : f32, %arg2 : memref<?xf32>)
// CHECK: %3 = gpu.launch async [%1] clusters(%arg17, %arg18, %arg19) in (%arg20 = %arg0, %arg21 = %arg0, %arg22 = %arg0) blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) dynamic_shared_memory_size %arg4 module(@a) function(@b) workgroup(%arg23 : memref<4xf32, 3>) private(%arg24 : memref<4xf32, 5>) {
// CHECK: gpu.terminator
// CHECK: gpu.launch blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) {
// CHECK: gpu.terminator
// CHECK: gpu.dealloc %memref : memref<?xf32>

module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%arg0: f32, %arg1: memref<?xf32> {a.b}) workgroup(%arg2 : memref<4xf32, #gpu.address_space<workgroup>>) private(%arg3 : memref<1xf32, 5>) kernel attributes {known_block_size = array<i32: 1, 2, 3>} {
      %thread_id_x = gpu.thread_id  x
      %block_dim_y = gpu.block_dim  y upper_bound 32
      %0 = gpu.lane_id
      %1 = gpu.subgroup_id : index
      %c1_i32 = arith.constant 1 : i32
      %shuffleResult, %valid = gpu.shuffle  xor %arg0, %c1_i32, %c1_i32 : f32
      %2 = gpu.all_reduce  add %arg0 uniform {
      } : (f32) -> f32
      %3 = gpu.all_reduce  %arg0 {
      ^bb0(%arg4: f32, %arg5: f32):
        %4 = arith.addf %arg4, %arg5 : f32
        gpu.yield %4 : f32
      } : (f32) -> f32
      gpu.barrier
      gpu.printf "a %f\0A", %arg0 : f32
      gpu.return
    }
    gpu.func @helper() -> f32 {
      %cst = arith.constant 1.000000e+00 : f32
      gpu.return %cst : f32
    }
  }
  func.func @f(%arg0: index, %arg1: f32, %arg2: memref<?xf32>, %arg3: memref<*xf32>, %arg4: i32) {
    %0 = gpu.wait async
    %memref, %asyncToken = gpu.alloc async [%0] (%arg0) : memref<?xf32>
    %memref_0 = gpu.alloc  host_shared () : memref<4xf32>
    %1 = gpu.memcpy async [%asyncToken] %memref, %arg2 : memref<?xf32>, memref<?xf32>
    gpu.memset  %memref, %arg1 : memref<?xf32>, f32
    gpu.wait [%1]
    gpu.host_register %arg3 : memref<*xf32>
    gpu.launch_func  @m::@k blocks in (%arg0, %arg0, %arg0) threads in (%arg0, %arg0, %arg0)  args(%arg1 : f32, %arg2 : memref<?xf32>)
    %2 = gpu.launch_func async [%0] @m::@k clusters in (%arg4, %arg4, %arg4) blocks in (%arg4, %arg4, %arg4) threads in (%arg4, %arg4, %arg4) : i32 dynamic_shared_memory_size %arg4 args(%arg1 : f32, %arg2 : memref<?xf32>)
    %3 = gpu.launch async [%1] clusters(%arg17, %arg18, %arg19) in (%arg20 = %arg0, %arg21 = %arg0, %arg22 = %arg0) blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) dynamic_shared_memory_size %arg4 module(@a) function(@b) workgroup(%arg23 : memref<4xf32, 3>) private(%arg24 : memref<4xf32, 5>) {
      %4 = arith.addi %arg17, %arg5 : index
      %5 = arith.addi %arg20, %arg8 : index
      gpu.terminator
    } {foo}
    gpu.launch blocks(%arg5, %arg6, %arg7) in (%arg11 = %arg0, %arg12 = %arg0, %arg13 = %arg0) threads(%arg8, %arg9, %arg10) in (%arg14 = %arg0, %arg15 = %arg0, %arg16 = %arg0) {
      gpu.terminator
    }
    gpu.dealloc  %memref : memref<?xf32>
    return
  }
}
