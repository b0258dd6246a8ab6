; The thread pool. It runs one loop at a time; a nested or concurrent loop runs on its caller's thread.
; The caller works too, and waits only for the workers that have joined, so a sleeping worker delays nothing.

; The body (which takes the captured values and a range), those values, the task count and the %Call.
%Job = type {ptr, ptr, i64, ptr}

@job = internal global %Job zeroinitializer, align 64
@next_task = internal global i64 0, align 64
@epoch = internal global i64 0, align 64
; Bit 0: workers may join. The other bits: the number that have joined.
@members = internal global i64 0, align 64
@is_busy = internal global i64 0, align 64
@sleeper_count = internal global i64 0
@mutex = internal global [16 x i64] zeroinitializer, align 64
@condition = internal global [16 x i64] zeroinitializer, align 64

declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)

define void @pyopt_reset_pool() {
  store i64 0, ptr @members
  store i64 0, ptr @is_busy
  store i64 0, ptr @sleeper_count
  call i32 @pthread_mutex_init(ptr @mutex, ptr null)
  call i32 @pthread_cond_init(ptr @condition, ptr null)
  ret void
}

; One iteration of a spin loop. It yields now and then, for machines with more threads than cores.
define internal void @pause(i64 %iteration) {
  $PAUSE
  %phase = and i64 %iteration, 255
  %is_due = icmp eq i64 %phase, 255
  br i1 %is_due, label %yield, label %done
yield:
  call i32 @sched_yield()
  br label %done
done:
  ret void
}

define internal i64 @get_thread_count(ptr %call) {
  %address = getelementptr %Call, ptr %call, i32 0, i32 4
  %count = load i64, ptr %address
  ret i64 %count
}

define internal i1 @has_failed(ptr %call) {
  %address = getelementptr %Call, ptr %call, i32 0, i32 2
  %message = load atomic ptr, ptr %address monotonic, align 8
  %has_failed = icmp ne ptr %message, null
  ret i1 %has_failed
}

; Claims and runs ranges of tasks. The ranges shrink with the remaining work, which balances the load.
define internal void @run_tasks(ptr %job.address) {
  %job = load %Job, ptr %job.address
  %body = extractvalue %Job %job, 0
  %captures = extractvalue %Job %job, 1
  %count = extractvalue %Job %job, 2
  %call = extractvalue %Job %job, 3
  %threads = call i64 @get_thread_count(ptr %call)
  %divisor = shl i64 %threads, 1
  br label %loop
loop:
  %begin = load atomic i64, ptr @next_task monotonic, align 8
  %remaining = sub i64 %count, %begin
  %is_finished = icmp sle i64 %remaining, 0
  %has_failed = call i1 @has_failed(ptr %call)
  %is_done = or i1 %is_finished, %has_failed
  br i1 %is_done, label %done, label %claim
claim:
  %share = udiv i64 %remaining, %divisor
  %length = call i64 @llvm.umax(i64 %share, i64 1)
  %end = add i64 %begin, %length
  %exchange = cmpxchg ptr @next_task, i64 %begin, i64 %end monotonic monotonic
  %is_claimed = extractvalue {i64, i1} %exchange, 1
  br i1 %is_claimed, label %run, label %loop
run:
  call void %body(ptr %captures, i64 %begin, i64 %end)
  br label %loop
done:
  ret void
}

; Spins, then sleeps, until @epoch differs from %seen. Returns the new epoch.
define internal i64 @wait_for_job(i64 %seen) {
entry:
  br label %spin
spin:
  %iteration = phi i64 [0, %entry], [%next_iteration, %pause]
  %epoch = load atomic i64, ptr @epoch acquire, align 8
  %is_old = icmp eq i64 %epoch, %seen
  br i1 %is_old, label %pause, label %done
done:
  ret i64 %epoch
pause:
  call void @pause(i64 %iteration)
  %next_iteration = add i64 %iteration, 1
  %is_spinning = icmp ult i64 %next_iteration, $SPIN_COUNT
  br i1 %is_spinning, label %spin, label %lock
lock:
  call i32 @pthread_mutex_lock(ptr @mutex)
  atomicrmw add ptr @sleeper_count, i64 1 seq_cst
  br label %check
check:
  %latest = load atomic i64, ptr @epoch seq_cst, align 8
  %is_still_old = icmp eq i64 %latest, %seen
  br i1 %is_still_old, label %sleep, label %unlock
sleep:
  call i32 @pthread_cond_wait(ptr @condition, ptr @mutex)
  br label %check
unlock:
  atomicrmw sub ptr @sleeper_count, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @mutex)
  ret i64 %latest
}

; The main function of a worker. %parameters has its index, counted from 1, and its stack limit.
define ptr @pyopt_run_worker(ptr %parameters) {
entry:
  %pair = load {i64, i64}, ptr %parameters
  %index = extractvalue {i64, i64} %pair, 0
  %stack_limit = extractvalue {i64, i64} %pair, 1
  %seen = alloca i64
  store i64 0, ptr %seen
  br label %wait
wait:
  %old_epoch = load i64, ptr %seen
  %epoch = call i64 @wait_for_job(i64 %old_epoch)
  store i64 %epoch, ptr %seen
  br label %check
check:
  %members = load atomic i64, ptr @members monotonic, align 8
  %is_open = trunc i64 %members to i1
  br i1 %is_open, label %join, label %wait
join:
  %joined = add i64 %members, 2
  %exchange = cmpxchg ptr @members, i64 %members, i64 %joined acquire monotonic
  %has_joined = extractvalue {i64, i1} %exchange, 1
  br i1 %has_joined, label %select, label %check
select:
  %job = load %Job, ptr @job
  %call = extractvalue %Job %job, 3
  %threads = call i64 @get_thread_count(ptr %call)
  %is_selected = icmp ult i64 %index, %threads
  br i1 %is_selected, label %run, label %leave
run:
  call void @run_guarded(ptr %call, i64 %stack_limit, ptr @run_tasks, ptr @job)
  br label %leave
leave:
  atomicrmw sub ptr @members, i64 2 release
  br label %wait
}

; Calls %body(%captures, begin, end) for ranges that partition the tasks from 0 to %count.
define void @pyopt_parallel_for(ptr %body, ptr %captures, i64 %count) {
  %call = call ptr @get_call()
  %threads = call i64 @get_thread_count(ptr %call)
  %width = call i64 @llvm.smin(i64 %threads, i64 %count)
  %is_parallel = icmp sgt i64 %width, 1
  br i1 %is_parallel, label %acquire, label %serial
serial:
  call void %body(ptr %captures, i64 0, i64 %count)
  ret void
acquire:
  %exchange = cmpxchg ptr @is_busy, i64 0, i64 1 acquire monotonic
  %is_acquired = extractvalue {i64, i1} %exchange, 1
  br i1 %is_acquired, label %publish, label %serial
publish:
  %job.0 = insertvalue %Job poison, ptr %body, 0
  %job.1 = insertvalue %Job %job.0, ptr %captures, 1
  %job.2 = insertvalue %Job %job.1, i64 %count, 2
  %job = insertvalue %Job %job.2, ptr %call, 3
  store %Job %job, ptr @job
  store atomic i64 0, ptr @next_task monotonic, align 8
  store atomic i64 1, ptr @members release, align 8
  atomicrmw add ptr @epoch, i64 1 seq_cst
  %sleepers = load atomic i64, ptr @sleeper_count seq_cst, align 8
  %has_sleepers = icmp ne i64 %sleepers, 0
  br i1 %has_sleepers, label %wake, label %run
wake:
  call i32 @pthread_mutex_lock(ptr @mutex)
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr @condition)
  br label %run
run:
  %stack_limit = call i64 @get_stack_limit()
  call void @run_guarded(ptr %call, i64 %stack_limit, ptr @run_tasks, ptr @job)
  atomicrmw and ptr @members, i64 -2 seq_cst
  br label %join
join:
  %iteration = phi i64 [0, %run], [%next_iteration, %pause]
  %members = load atomic i64, ptr @members acquire, align 8
  %is_alone = icmp eq i64 %members, 0
  br i1 %is_alone, label %release, label %pause
pause:
  call void @pause(i64 %iteration)
  %next_iteration = add i64 %iteration, 1
  br label %join
release:
  store atomic i64 0, ptr @is_busy release, align 8
  %has_failed = call i1 @has_failed(ptr %call)
  br i1 %has_failed, label %unwind, label %done
unwind:
  call void @pyopt_abort()
  unreachable
done:
  ret void
}
