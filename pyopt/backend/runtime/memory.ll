; The allocator. Each block is 64-byte aligned and belongs to a call, which frees what is left at its end.
; Large blocks are cached by size class, so that the next call does not fault their pages in again.

; The 64 bytes in front of the data.
%Block = type {
  ptr,  ; 0: the next block of the call or of the size class
  ptr,  ; 1: the address of the pointer to this block
  ptr,  ; 2: what malloc returned
  i64,  ; 3: the capacity in bytes
  i64   ; 4: the size class, or 0 if the block is too small to cache
}

@cache = internal global [256 x ptr] zeroinitializer
@cache_lock = internal global i64 0
@cached_bytes = internal global i64 0
@adopted_key = internal global i64 0
@out_of_memory = internal constant [14 x i8] c"out of memory\00"

declare ptr @malloc(i64)
declare void @free(ptr)

define internal void @lock(ptr %flag) {
  br label %try
try:
  %old = atomicrmw xchg ptr %flag, i64 1 acquire
  %was_free = icmp eq i64 %old, 0
  br i1 %was_free, label %done, label %wait
wait:
  call i32 @sched_yield()
  br label %try
done:
  ret void
}

define internal void @unlock(ptr %flag) {
  store atomic i64 0, ptr %flag release, align 8
  ret void
}

; Returns %size bytes that belong to no call, or null.
define internal ptr @allocate_block(i64 %size) {
entry:
  %is_too_large = icmp ugt i64 %size, u0x1000000000000000
  br i1 %is_too_large, label %failed, label %classify
classify:
  %is_small = icmp ult i64 %size, $MIN_CACHED_BYTES
  br i1 %is_small, label %fresh, label %lookup
lookup:
  ; There are four size classes for each power of two.
  %last = sub i64 %size, 1
  %zeros = call i64 @llvm.ctlz(i64 %last, i1 false)
  %shift = sub i64 61, %zeros
  %quarters = lshr i64 %last, %shift
  %quarters.up = add i64 %quarters, 1
  %rounded = shl i64 %quarters.up, %shift
  %class.base = shl i64 %shift, 2
  %class = add i64 %class.base, %quarters
  %list = getelementptr ptr, ptr @cache, i64 %class
  call void @lock(ptr @cache_lock)
  %cached = load ptr, ptr %list
  %is_miss = icmp eq ptr %cached, null
  br i1 %is_miss, label %miss, label %hit
hit:
  %next = load ptr, ptr %cached
  store ptr %next, ptr %list
  atomicrmw sub ptr @cached_bytes, i64 %rounded monotonic
  call void @unlock(ptr @cache_lock)
  %cached.data = getelementptr i8, ptr %cached, i64 64
  ret ptr %cached.data
miss:
  call void @unlock(ptr @cache_lock)
  br label %fresh
fresh:
  %capacity = phi i64 [%size, %classify], [%rounded, %miss]
  %new_class = phi i64 [0, %classify], [%class, %miss]
  %padded = add i64 %capacity, 128
  %raw = call ptr @malloc(i64 %padded)
  %is_null = icmp eq ptr %raw, null
  br i1 %is_null, label %failed, label %initialize
initialize:
  %unaligned = getelementptr i8, ptr %raw, i64 63
  %block = call ptr @llvm.ptrmask(ptr %unaligned, i64 -64)
  %header.2 = insertvalue %Block zeroinitializer, ptr %raw, 2
  %header.3 = insertvalue %Block %header.2, i64 %capacity, 3
  %header = insertvalue %Block %header.3, i64 %new_class, 4
  store %Block %header, ptr %block
  %data = getelementptr i8, ptr %block, i64 64
  ret ptr %data
failed:
  ret ptr null
}

; Frees the cached blocks. The caller holds @cache_lock.
define internal void @clear_cache() {
entry:
  store i64 0, ptr @cached_bytes
  br label %loop
loop:
  %class = phi i64 [0, %entry], [%class, %pop], [%next_class, %advance]
  %list = getelementptr ptr, ptr @cache, i64 %class
  %block = load ptr, ptr %list
  %is_empty = icmp eq ptr %block, null
  br i1 %is_empty, label %advance, label %pop
pop:
  %header = load %Block, ptr %block
  %next = extractvalue %Block %header, 0
  %raw = extractvalue %Block %header, 2
  store ptr %next, ptr %list
  call void @free(ptr %raw)
  br label %loop
advance:
  %next_class = add i64 %class, 1
  %is_done = icmp eq i64 %next_class, 256
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; Caches or frees %block, which belongs to no call.
define internal void @release_block(ptr %block) {
  %header = load %Block, ptr %block
  %raw = extractvalue %Block %header, 2
  %capacity = extractvalue %Block %header, 3
  %class = extractvalue %Block %header, 4
  %is_small = icmp eq i64 %class, 0
  %is_huge = icmp ugt i64 %capacity, $MAX_CACHED_BYTES
  %is_uncached = or i1 %is_small, %is_huge
  br i1 %is_uncached, label %uncached, label %check
uncached:
  call void @free(ptr %raw)
  ret void
check:
  call void @lock(ptr @cache_lock)
  %bytes = load i64, ptr @cached_bytes
  %total = add i64 %bytes, %capacity
  %is_full = icmp ugt i64 %total, $MAX_CACHED_BYTES
  br i1 %is_full, label %clear, label %push
clear:
  call void @clear_cache()
  br label %push
push:
  %list = getelementptr ptr, ptr @cache, i64 %class
  %first = load ptr, ptr %list
  store ptr %first, ptr %block
  store ptr %block, ptr %list
  atomicrmw add ptr @cached_bytes, i64 %capacity monotonic
  call void @unlock(ptr @cache_lock)
  ret void
}

; After a fork, in the child: drops the cache if a thread of the parent was changing it.
define void @pyopt_reset_cache() {
  %flag = load i64, ptr @cache_lock
  %is_consistent = icmp eq i64 %flag, 0
  br i1 %is_consistent, label %done, label %drop
drop:
  call void @llvm.memset(ptr @cache, i8 0, i64 2048, i1 false)
  store i64 0, ptr @cached_bytes
  store i64 0, ptr @cache_lock
  br label %done
done:
  ret void
}

; Makes %link point to %block, which may be null.
define internal void @set_link(ptr %link, ptr %block) {
  store ptr %block, ptr %link
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %done, label %update
update:
  %back = getelementptr %Block, ptr %block, i32 0, i32 1
  store ptr %link, ptr %back
  br label %done
done:
  ret void
}

define internal void @unlink_block(ptr %block) {
  %header = load %Block, ptr %block
  %next = extractvalue %Block %header, 0
  %link = extractvalue %Block %header, 1
  call void @set_link(ptr %link, ptr %next)
  ret void
}

define ptr @pyopt_malloc(i64 %size) {
  %data = call ptr @allocate_block(i64 %size)
  %is_null = icmp eq ptr %data, null
  br i1 %is_null, label %failed, label %link
failed:
  call void @pyopt_fail(ptr @out_of_memory, i64 -1)
  unreachable
link:
  %block = getelementptr i8, ptr %data, i64 -64
  %call = call ptr @get_call()
  %flag = getelementptr %Call, ptr %call, i32 0, i32 1
  call void @lock(ptr %flag)
  %first = load ptr, ptr %call
  call void @set_link(ptr %block, ptr %first)
  call void @set_link(ptr %call, ptr %block)
  call void @unlock(ptr %flag)
  ret ptr %data
}

define void @pyopt_free(ptr %data) {
  %is_null = icmp eq ptr %data, null
  br i1 %is_null, label %done, label %unlink
unlink:
  %block = getelementptr i8, ptr %data, i64 -64
  %call = call ptr @get_call()
  %flag = getelementptr %Call, ptr %call, i32 0, i32 1
  call void @lock(ptr %flag)
  call void @unlink_block(ptr %block)
  call void @unlock(ptr %flag)
  call void @release_block(ptr %block)
  br label %done
done:
  ret void
}

; LLVM turns a malloc that is then zeroed into a calloc.
define ptr @pyopt_calloc(i64 %count, i64 %element_size) {
  %size = mul i64 %count, %element_size
  %data = call ptr @pyopt_malloc(i64 %size)
  call void @llvm.memset(ptr %data, i8 0, i64 %size, i1 false)
  ret ptr %data
}

; Moves the header up to the aligned address. Such a block is not cached.
define ptr @pyopt_aligned_alloc(i64 %alignment, i64 %size) {
  %is_default = icmp ule i64 %alignment, 64
  br i1 %is_default, label %default, label %overaligned
default:
  %plain = call ptr @pyopt_malloc(i64 %size)
  ret ptr %plain
overaligned:
  %padded = add i64 %size, %alignment
  %base = call ptr @pyopt_malloc(i64 %padded)
  %old_block = getelementptr i8, ptr %base, i64 -64
  %end = getelementptr i8, ptr %base, i64 %alignment
  %mask = sub i64 0, %alignment
  %data = call ptr @llvm.ptrmask(ptr %end, i64 %mask)
  %block = getelementptr i8, ptr %data, i64 -64
  %call = call ptr @get_call()
  %flag = getelementptr %Call, ptr %call, i32 0, i32 1
  call void @lock(ptr %flag)
  %old_header = load %Block, ptr %old_block
  %header.3 = insertvalue %Block %old_header, i64 %size, 3
  %header = insertvalue %Block %header.3, i64 0, 4
  store %Block %header, ptr %block
  %next = extractvalue %Block %header, 0
  %link = extractvalue %Block %header, 1
  call void @set_link(ptr %block, ptr %next)
  call void @set_link(ptr %link, ptr %block)
  call void @unlock(ptr %flag)
  ret ptr %data
}

; Copies as much of %source, which may be null, as fits in the %size bytes of %target.
define internal void @copy_block(ptr %target, ptr %source, i64 %size) {
  %is_null = icmp eq ptr %source, null
  br i1 %is_null, label %done, label %copy
copy:
  %block = getelementptr i8, ptr %source, i64 -64
  %header = load %Block, ptr %block
  %capacity = extractvalue %Block %header, 3
  %count = call i64 @llvm.umin(i64 %capacity, i64 %size)
  call void @llvm.memcpy(ptr %target, ptr %source, i64 %count, i1 false)
  br label %done
done:
  ret void
}

define ptr @pyopt_realloc(ptr %old, i64 %size) {
  %data = call ptr @pyopt_malloc(i64 %size)
  call void @copy_block(ptr %data, ptr %old, i64 %size)
  call void @pyopt_free(ptr %old)
  ret ptr %data
}

; Frees the blocks that the finished %call still has.
define void @pyopt_release_call(ptr %call) {
  br label %loop
loop:
  %block = load ptr, ptr %call
  %is_empty = icmp eq ptr %block, null
  br i1 %is_empty, label %done, label %release
release:
  call void @unlink_block(ptr %block)
  call void @release_block(ptr %block)
  br label %loop
done:
  ret void
}

; Lets the blocks of the finished %call outlive it. Each becomes a list of its own, which a later call can free.
define void @pyopt_detach_blocks(ptr %call) {
  br label %loop
loop:
  %block = load ptr, ptr %call
  %is_empty = icmp eq ptr %block, null
  br i1 %is_empty, label %done, label %detach
detach:
  call void @unlink_block(ptr %block)
  store ptr null, ptr %block
  %back = getelementptr %Block, ptr %block, i32 0, i32 1
  store ptr %block, ptr %back
  br label %loop
done:
  ret void
}

; If %data is a block of the finished %call that %size bytes fill at least half,
; this thread's next @pyopt_array_malloc returns it. Returns whether that is so.
define i64 @pyopt_offer_block(ptr %call, ptr %data, i64 %size) {
entry:
  %expected = getelementptr i8, ptr %data, i64 -64
  br label %loop
loop:
  %link = phi ptr [%call, %entry], [%block, %compare]
  %block = load ptr, ptr %link
  %is_end = icmp eq ptr %block, null
  br i1 %is_end, label %refuse, label %compare
compare:
  %is_found = icmp eq ptr %block, %expected
  br i1 %is_found, label %found, label %loop
found:
  %header = load %Block, ptr %block
  %capacity = extractvalue %Block %header, 3
  %half = lshr i64 %capacity, 1
  %is_filled = icmp uge i64 %size, %half
  br i1 %is_filled, label %offer, label %refuse
offer:
  call void @unlink_block(ptr %block)
  %key = load i64, ptr @adopted_key
  call i32 @pthread_setspecific(i64 %key, ptr %data)
  ret i64 1
refuse:
  ret i64 0
}

; NumPy's PyDataMemAllocator for arrays that own a block.
define ptr @pyopt_array_malloc(ptr %context, i64 %size) {
  %key = load i64, ptr @adopted_key
  %offered = call ptr @pthread_getspecific(i64 %key)
  %is_null = icmp eq ptr %offered, null
  br i1 %is_null, label %allocate, label %adopt
adopt:
  call i32 @pthread_setspecific(i64 %key, ptr null)
  ret ptr %offered
allocate:
  %data = call ptr @allocate_block(i64 %size)
  ret ptr %data
}

define ptr @pyopt_array_calloc(ptr %context, i64 %count, i64 %element_size) {
  %size = mul i64 %count, %element_size
  %data = call ptr @allocate_block(i64 %size)
  %is_null = icmp eq ptr %data, null
  %zeroed = select i1 %is_null, i64 0, i64 %size
  call void @llvm.memset(ptr %data, i8 0, i64 %zeroed, i1 false)
  ret ptr %data
}

define ptr @pyopt_array_realloc(ptr %context, ptr %old, i64 %size) {
  %data = call ptr @allocate_block(i64 %size)
  %is_null = icmp eq ptr %data, null
  br i1 %is_null, label %done, label %move
move:
  call void @copy_block(ptr %data, ptr %old, i64 %size)
  call void @pyopt_array_free(ptr null, ptr %old, i64 0)
  br label %done
done:
  ret ptr %data
}

define void @pyopt_array_free(ptr %context, ptr %data, i64 %size) {
  %is_null = icmp eq ptr %data, null
  br i1 %is_null, label %done, label %release
release:
  %block = getelementptr i8, ptr %data, i64 -64
  call void @release_block(ptr %block)
  br label %done
done:
  ret void
}

; Copies %rank dimensions. %source.sizes and %target.sizes point into descriptors,
; where each stride is %full_rank words after its size.
define internal void @copy_dimensions(i64 %element_size, i64 %rank, i64 %full_rank,
                                      ptr %source, ptr %source.sizes, ptr %target, ptr %target.sizes) {
entry:
  %is_element = icmp eq i64 %rank, 0
  br i1 %is_element, label %element, label %dimension
element:
  call void @llvm.memmove(ptr %target, ptr %source, i64 %element_size, i1 false)
  ret void
dimension:
  %size = load i64, ptr %source.sizes
  %source.stride.address = getelementptr i64, ptr %source.sizes, i64 %full_rank
  %target.stride.address = getelementptr i64, ptr %target.sizes, i64 %full_rank
  %source.stride = load i64, ptr %source.stride.address
  %target.stride = load i64, ptr %target.stride.address
  %source.step = mul i64 %source.stride, %element_size
  %target.step = mul i64 %target.stride, %element_size
  %source.inner = getelementptr i64, ptr %source.sizes, i64 1
  %target.inner = getelementptr i64, ptr %target.sizes, i64 1
  %inner_rank = sub i64 %rank, 1
  %is_last = icmp eq i64 %rank, 1
  %is_source_dense = icmp eq i64 %source.stride, 1
  %is_target_dense = icmp eq i64 %target.stride, 1
  %is_dense = and i1 %is_source_dense, %is_target_dense
  %is_row = and i1 %is_last, %is_dense
  br i1 %is_row, label %row, label %loop
row:
  %bytes = mul i64 %size, %element_size
  call void @llvm.memmove(ptr %target, ptr %source, i64 %bytes, i1 false)
  ret void
loop:
  %index = phi i64 [0, %dimension], [%next_index, %body]
  %from = phi ptr [%source, %dimension], [%next_from, %body]
  %to = phi ptr [%target, %dimension], [%next_to, %body]
  %is_inside = icmp slt i64 %index, %size
  br i1 %is_inside, label %body, label %done
body:
  call void @copy_dimensions(i64 %element_size, i64 %inner_rank, i64 %full_rank,
                             ptr %from, ptr %source.inner, ptr %to, ptr %target.inner)
  %next_index = add i64 %index, 1
  %next_from = getelementptr i8, ptr %from, i64 %source.step
  %next_to = getelementptr i8, ptr %to, i64 %target.step
  br label %loop
done:
  ret void
}

; Returns the first element and the sizes of an unranked memref.
define internal {ptr, ptr} @unpack_memref(ptr %unranked, i64 %element_size) {
  %descriptor.address = getelementptr ptr, ptr %unranked, i64 1
  %descriptor = load ptr, ptr %descriptor.address
  %head = load {ptr, ptr, i64}, ptr %descriptor
  %aligned = extractvalue {ptr, ptr, i64} %head, 1
  %offset = extractvalue {ptr, ptr, i64} %head, 2
  %bytes = mul i64 %offset, %element_size
  %data = getelementptr i8, ptr %aligned, i64 %bytes
  %sizes = getelementptr i64, ptr %descriptor, i64 3
  %partial = insertvalue {ptr, ptr} poison, ptr %data, 0
  %result = insertvalue {ptr, ptr} %partial, ptr %sizes, 1
  ret {ptr, ptr} %result
}

define void @pyopt_memrefCopy(i64 %element_size, ptr %source, ptr %target) {
  %rank = load i64, ptr %source
  %from = call {ptr, ptr} @unpack_memref(ptr %source, i64 %element_size)
  %to = call {ptr, ptr} @unpack_memref(ptr %target, i64 %element_size)
  %from.data = extractvalue {ptr, ptr} %from, 0
  %from.sizes = extractvalue {ptr, ptr} %from, 1
  %to.data = extractvalue {ptr, ptr} %to, 0
  %to.sizes = extractvalue {ptr, ptr} %to, 1
  call void @copy_dimensions(i64 %element_size, i64 %rank, i64 %rank,
                             ptr %from.data, ptr %from.sizes, ptr %to.data, ptr %to.sizes)
  ret void
}
