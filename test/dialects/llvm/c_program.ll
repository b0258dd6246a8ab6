source_filename = "a.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
%struct.node = type { i32, ptr }
%struct.p = type <{ i8, i32 }>
%struct.o = type opaque
$lo = comdat any
@.str = private unnamed_addr constant [4 x i8] c"%d\0A\00", align 1
@g = dso_local global %struct.node { i32 1, ptr @g }, align 8
@t = internal thread_local global i32 0, section ".x"
@e = external hidden global %struct.o
@p = common local_unnamed_addr global %struct.p zeroinitializer
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @lo, ptr null}]
declare i32 @printf(ptr noundef, ...) #1
define linkonce_odr hidden void @lo() unnamed_addr comdat { ret void }
define dso_local i32 @f(i32 noundef %a, ptr %p, float %x, ...) local_unnamed_addr #0 {
  %s = alloca %struct.node, align 8
  call void @llvm.lifetime.start.p0(ptr %s)
  call void @llvm.va_start.p0(ptr %s)
  %va = va_arg ptr %s, i32
  call void @llvm.va_copy.p0(ptr %s, ptr %p)
  call void @llvm.va_end.p0(ptr %s)
  call void @llvm.memset.p0.i64(ptr align 8 %s, i8 0, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %s, ptr %p, i64 16, i1 false)
  call void @llvm.memmove.p0.p0.i64(ptr %s, ptr %p, i64 16, i1 false)
  %v = load volatile i32, ptr %p, align 4, !tbaa !0
  %w = load atomic i32, ptr %p syncscope("agent") acquire, align 4
  %iv = load i32, ptr %p, !invariant.load !{}
  store atomic volatile i32 %w, ptr %p seq_cst, align 4
  %z = zext nneg i32 %v to i64
  %u = uitofp nneg i32 %v to float
  %o = or disjoint i32 %v, 1
  %d = sdiv exact i32 %o, 3
  %q = getelementptr inbounds nuw %struct.node, ptr %p, i64 %z, i32 1
  %r = atomicrmw volatile add ptr %p, i32 1 monotonic, align 4
  %c = cmpxchg weak ptr %p, i32 %a, i32 %d acq_rel monotonic
  fence syncscope("singlethread") seq_cst
  %fr = freeze i32 %r
  %as = call i32 asm sideeffect inteldialect "bswap $0", "=r,r"(i32 %a)
  %pr = tail call i32 (ptr, ...) @printf(ptr noundef @.str, i32 %as) #1
  %ic = call fast float %p(float %x)
  %ov = call {i32, i1} @llvm.sadd.with.overflow.i32(i32 %a, i32 1)
  %fs = call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 3)
  %bs = call i32 @llvm.bswap.i32(i32 %a)
  %sa = call i32 @llvm.sadd.sat.i32(i32 %a, i32 2)
  %ex = call i32 @llvm.expect.i32(i32 %a, i32 2)
  %lr = call i64 @llvm.lround.i64.f32(float %x)
  %tl = call ptr @llvm.threadlocal.address.p0(ptr @t)
  %cm = icmp samesign ult i32 %a, 4
  call void @llvm.assume(i1 %cm)
  %rc = call i64 @llvm.readcyclecounter()
  call void @llvm.lifetime.end.p0(ptr %s)
  switch i32 %a, label %x1 [i32 0, label %x2
   i32 -5, label %x3]
x1:
  br i1 %cm, label %x1, label %x3, !llvm.loop !3
x2:
  call void @llvm.trap()
  br label %x1
x3:
  %ph = phi i32 [1, %0], [2, %x1]
  ret i32 %ph
}
attributes #0 = { noinline nounwind optnone uwtable memory(readwrite) "frame-pointer"="all" "target-cpu"="x86-64" "target-features"="+sse2" }
attributes #1 = { nounwind }
!llvm.module.flags = !{!5}
!llvm.ident = !{!6}
!0 = !{!1, !1, i64 0}
!1 = !{!"int", !2, i64 0}
!2 = !{!"Simple C/C++ TBAA"}
!3 = distinct !{!3, !4}
!4 = !{!"llvm.loop.mustprogress"}
!5 = !{i32 1, !"wchar_size", i32 4}
!6 = !{!"clang"}
