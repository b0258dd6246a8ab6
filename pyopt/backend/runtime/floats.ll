; The conversions of f16 and bf16 that LLVM calls where the processor has no instruction.

; Rounds %value to nearest even in a 16-bit format with %fraction_bits and the exponent %bias.
define internal i16 @narrow_float(double %value, i64 %fraction_bits, i64 %bias) alwaysinline {
  %bits = bitcast double %value to i64
  %high = lshr i64 %bits, 48
  %sign = and i64 %high, 32768
  %magnitude = call double @llvm.fabs(double %value)
  %magnitude.bits = bitcast double %magnitude to i64
  %exponent = lshr i64 %magnitude.bits, 52
  %min_exponent = sub i64 1024, %bias
  %clamped = call i64 @llvm.umax(i64 %exponent, i64 %min_exponent)
  ; Adding a power of two whose last place is the result's makes the processor round.
  %dropped_bits = sub i64 52, %fraction_bits
  %offset.exponent = add i64 %clamped, %dropped_bits
  %offset.bits = shl i64 %offset.exponent, 52
  %offset = bitcast i64 %offset.bits to double
  %sum = fadd double %magnitude, %offset
  %sum.bits = bitcast double %sum to i64
  %significand = sub i64 %sum.bits, %offset.bits
  %binade = sub i64 %clamped, %min_exponent
  %binade.bits = shl i64 %binade, %fraction_bits
  %finite = add i64 %binade.bits, %significand
  %exponent_mask = shl i64 -1, %fraction_bits
  %infinity = and i64 %exponent_mask, 32767
  %max_exponent = add i64 1023, %bias
  %overflows = icmp ugt i64 %exponent, %max_exponent
  %number = select i1 %overflows, i64 %infinity, i64 %finite
  %quiet_mask = ashr i64 %exponent_mask, 1
  %nan = and i64 %quiet_mask, 32767
  %is_nan = fcmp uno double %value, 0.0
  %unsigned = select i1 %is_nan, i64 %nan, i64 %number
  %signed = or i64 %unsigned, %sign
  %result = trunc i64 %signed to i16
  ret i16 %result
}

define half @pyopt___truncdfhf2(double %value) {
  %bits = call i16 @narrow_float(double %value, i64 10, i64 15)
  %result = bitcast i16 %bits to half
  ret half %result
}

define half @pyopt___truncsfhf2(float %value) {
  %wide = fpext float %value to double
  %result = call half @pyopt___truncdfhf2(double %wide)
  ret half %result
}

define bfloat @pyopt___truncdfbf2(double %value) {
  %bits = call i16 @narrow_float(double %value, i64 7, i64 127)
  %result = bitcast i16 %bits to bfloat
  ret bfloat %result
}

define bfloat @pyopt___truncsfbf2(float %value) {
  %wide = fpext float %value to double
  %result = call bfloat @pyopt___truncdfbf2(double %wide)
  ret bfloat %result
}

define float @pyopt___extendhfsf2(half %value) {
  %narrow = bitcast half %value to i16
  %bits = sext i16 %narrow to i32
  %sign = and i32 %bits, u0x80000000
  %magnitude = and i32 %bits, 32767
  %shifted = shl i32 %magnitude, 13
  %unscaled = bitcast i32 %shifted to float
  %scaled = fmul float %unscaled, 0x46F0000000000000 ; 2 ** (127 - 15)
  %finite = bitcast float %scaled to i32
  %special = or i32 %shifted, u0x7F800000
  %is_special = icmp uge i32 %magnitude, u0x7C00
  %unsigned = select i1 %is_special, i32 %special, i32 %finite
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}
