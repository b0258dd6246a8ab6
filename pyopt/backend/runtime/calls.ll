; Calls of compiled code: the stack switch, and the unwinding after a failure.

; The state of one call from Python. `CallState` in __init__.py mirrors it.
%Call = type {
  ptr,  ; 0: the newest live allocation
  i64,  ; 1: the lock of the allocation list
  ptr,  ; 2: the message of the first failure, or null
  i64,  ; 3: the index of that failure's location
  i64,  ; 4: the thread count
  ptr,  ; 5: the top of the stack
  i64   ; 6: the stack limit, which is the lowest address for an alloca
}
; A thread's state in a call: the %Call, a jmp_buf and its stack limit.
; The thread-local @activation_key points to it.
%Activation = type {ptr, [64 x i64], i64}

@activation_key = internal global i64 0
@abort_message = internal constant [13 x i8] c"abort called\00"
@stack_overflow = internal constant [15 x i8] c"stack overflow\00"

declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i64)
declare i32 @pthread_setspecific(i64, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i32 @sched_yield()

define void @pyopt_initialize() {
  call i32 @pthread_key_create(ptr @activation_key, ptr null)
  call i32 @pthread_key_create(ptr @adopted_key, ptr null)
  call void @pyopt_reset_pool()
  ret void
}

define internal ptr @get_activation() {
  %key = load i64, ptr @activation_key
  %activation = call ptr @pthread_getspecific(i64 %key)
  ret ptr %activation
}

define internal ptr @get_call() {
  %activation = call ptr @get_activation()
  %call = load ptr, ptr %activation
  ret ptr %call
}

define internal i64 @get_stack_limit() {
  %activation = call ptr @get_activation()
  %limit.address = getelementptr %Activation, ptr %activation, i32 0, i32 2
  %limit = load i64, ptr %limit.address
  ret i64 %limit
}

; Returns %count if that many elements of %element_size bytes fit on the stack, and fails otherwise.
define i64 @pyopt_check_alloca(i64 %count, i64 %element_size) {
  %pointer = call ptr @llvm.stacksave()
  %address = ptrtoint ptr %pointer to i64
  %limit = call i64 @get_stack_limit()
  %free_bytes = call i64 @llvm.usub.sat(i64 %address, i64 %limit)
  %divisor = call i64 @llvm.umax(i64 %element_size, i64 1)
  %max_count = udiv i64 %free_bytes, %divisor
  %fits = icmp ule i64 %count, %max_count
  br i1 %fits, label %done, label %failed
failed:
  call void @pyopt_fail(ptr @stack_overflow, i64 -1)
  unreachable
done:
  ret i64 %count
}

; Runs %function(%argument) as part of %call. It returns also if the function fails.
define internal void @run_guarded(ptr %call, i64 %stack_limit, ptr %function, ptr %argument) noinline {
  %activation = alloca %Activation, align 16
  %key = load i64, ptr @activation_key
  %outer = call ptr @get_activation()
  store ptr %call, ptr %activation
  %limit.address = getelementptr %Activation, ptr %activation, i32 0, i32 2
  store i64 %stack_limit, ptr %limit.address
  call i32 @pthread_setspecific(i64 %key, ptr %activation)
  %buffer = getelementptr %Activation, ptr %activation, i32 0, i32 1
  %jumped = call i32 @_setjmp(ptr %buffer) returns_twice
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %run, label %done
run:
  call void %function(ptr %argument)
  br label %done
done:
  call i32 @pthread_setspecific(i64 %key, ptr %outer)
  ret void
}

; Runs %function(%frame) on the stack of %call.
define void @pyopt_invoke(ptr %call, ptr %function, ptr %frame) noinline optnone "frame-pointer"="all" {
  %top.address = getelementptr %Call, ptr %call, i32 0, i32 5
  %top = load ptr, ptr %top.address
  %limit.address = getelementptr %Call, ptr %call, i32 0, i32 6
  %limit = load i64, ptr %limit.address
  br label %switch
switch:
  ; With a dynamic alloca, LLVM addresses the locals through the frame pointer.
  %dynamic = alloca i64
  store volatile i64 0, ptr %dynamic
  %saved = call ptr @llvm.stacksave()
  call void @llvm.stackrestore(ptr %top)
  call void @run_guarded(ptr %call, i64 %limit, ptr %function, ptr %frame)
  call void @llvm.stackrestore(ptr %saved)
  ret void
}

; Records the first failure of the current call, and returns from the innermost @run_guarded.
define void @pyopt_fail(ptr %message, i64 %location) noreturn {
  %activation = call ptr @get_activation()
  %call = load ptr, ptr %activation
  %message.address = getelementptr %Call, ptr %call, i32 0, i32 2
  %exchange = cmpxchg ptr %message.address, ptr null, ptr %message seq_cst seq_cst
  %is_first = extractvalue {ptr, i1} %exchange, 1
  br i1 %is_first, label %record, label %unwind
record:
  %location.address = getelementptr %Call, ptr %call, i32 0, i32 3
  store i64 %location, ptr %location.address
  br label %unwind
unwind:
  %buffer = getelementptr %Activation, ptr %activation, i32 0, i32 1
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
}

define void @pyopt_abort() noreturn {
  call void @pyopt_fail(ptr @abort_message, i64 -1)
  unreachable
}
