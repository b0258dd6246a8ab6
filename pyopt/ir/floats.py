"""Binary floating-point formats: encoding, decoding, and MLIR's decimal syntax."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal
lazy import math
lazy import struct

NonFiniteEncoding = Literal["ieee", "nan_all_ones", "nan_negative_zero", "finite"]
_cached_pow: Callable[[int, int], int] = lru_cache(maxsize=256)(pow)


class FloatFormat:
    """The layout of one float type. `specials` says how it encodes infinities and NaN, if at all."""

    def __init__(
        self,
        exponent_bits: int,
        fraction_bits: int,
        non_finite_encoding: NonFiniteEncoding = "ieee",
        *,
        bias: int | None = None,
        signed: bool = True,
        explicit_one: bool = False,
        struct_code: str = "",
    ) -> None:
        self.exponent_bits = exponent_bits
        self.fraction_bits = fraction_bits
        self.non_finite_encoding = non_finite_encoding
        self.bias = (1 << exponent_bits - 1) - 1 if bias is None else bias
        self.signed = signed
        self.explicit_one = explicit_one
        self.width = signed + exponent_bits + explicit_one + fraction_bits
        self.precision = fraction_bits + 1
        self.struct_code = struct_code
        """The format character of Python's `struct`, if it has one."""
        self._struct_format = struct_code and f"<{struct_code}"
        self._sign_bit = signed << self.width - 1
        self._all_ones = (1 << exponent_bits + fraction_bits) - 1
        self._infinity = ((1 << exponent_bits) - 1) << fraction_bits
        reserved_count = {"ieee": 1 << fraction_bits, "nan_all_ones": 1}.get(non_finite_encoding, 0)
        self._max_magnitude = self._all_ones - reserved_count

    def get_largest_finite(self) -> float:
        """Return the largest finite value."""
        return self.decode(self._join_sign(False, self._max_magnitude))

    def encode(self, value: float) -> int:
        """Return the bit pattern of `value`, rounded to nearest with ties to even.

        In an unsigned format, a `value` with the sign bit is NaN, and 0.0 rounds to the least value.
        """
        if self._struct_format and abs(value) < 65504.0:
            return int.from_bytes(struct.pack(self._struct_format, value), "little")
        is_negative = math.copysign(1.0, value) < 0
        if math.isnan(value):
            return self._encode_nan(is_negative)
        if math.isinf(value):
            return self._encode_overflow(is_negative)
        return self.encode_ratio(is_negative, *abs(value).as_integer_ratio())

    def encode_ratio(self, negative: bool, numerator: int, denominator: int = 1) -> int:
        """Return the bit pattern nearest to the magnitude `numerator / denominator`, rounding once."""
        if not numerator:
            return self._join_sign(negative, 0)
        exponent = numerator.bit_length() - denominator.bit_length()
        scaled_numerator, scaled_denominator = _scale_ratio(numerator, denominator, -exponent)
        if scaled_numerator < scaled_denominator:
            exponent -= 1
        biased_exponent = max(exponent + self.bias, int(self.signed))
        shift = self.fraction_bits - (biased_exponent - self.bias)
        scaled_ratio = _scale_ratio(numerator, denominator, shift)
        magnitude = max(
            ((biased_exponent - 1) << self.fraction_bits) + _divide_round_to_even(*scaled_ratio), 0
        )
        return (
            self._encode_overflow(negative)
            if magnitude > self._max_magnitude
            else self._join_sign(negative, magnitude)
        )

    def decode(self, bits: int) -> float:
        """Return the value of `bits`, which is exact for formats of at most 64 bits."""
        if self._struct_format:
            return struct.unpack(self._struct_format, bits.to_bytes(self.width // 8, "little"))[0]
        is_negative, magnitude = self._split_sign(bits)
        if self.is_finite(bits):
            numerator, denominator = self._get_ratio(magnitude)
            too_large = numerator.bit_length() - denominator.bit_length() >= 1024
            value = math.inf if too_large else numerator / denominator
        else:
            value = (
                math.inf if self.non_finite_encoding == "ieee" and magnitude == self._infinity else math.nan
            )
        return -value if is_negative else value

    def is_finite(self, bits: int) -> bool:
        if self.non_finite_encoding == "nan_negative_zero":
            return bits != self._sign_bit
        return self._split_sign(bits)[1] <= self._max_magnitude

    def format_bits(self, bits: int) -> str:
        """Format `bits` with six digits if that round-trips, else in full precision, else in hexadecimal."""
        # Decimal text is read through a double, which would lose bits of a wider float.
        if self.is_finite(bits) and (self.width <= 64 or self.encode(self.decode(bits)) == bits):
            is_negative, magnitude = self._split_sign(bits)
            sign = "-" if is_negative else ""
            numerator, denominator = self._get_ratio(magnitude)
            if not numerator:
                return f"{sign}0.000000e+00"
            digits, decimal_exponent = _get_decimal_digits(numerator, denominator, 6)
            scale = _cached_pow(10, abs(decimal_exponent))
            ratio = (int(digits), scale) if decimal_exponent < 0 else (int(digits) * scale, 1)
            if self.encode_ratio(is_negative, *ratio) == bits:
                return (
                    f"{sign}{digits[0]}.{digits[1:].ljust(6, '0')}e{decimal_exponent + len(digits) - 1:+03d}"
                )
            digit_count = 2 + self.precision * 59 // 196
            full_text = _format_decimal(
                *_get_decimal_digits(numerator, denominator, digit_count), digit_count
            )
            if "." in full_text:
                return sign + full_text
        return f"0x{bits:0{(self.width + 3) // 4}X}"

    def _get_ratio(self, magnitude: int) -> tuple[int, int]:
        biased_exponent, significand = divmod(magnitude, 1 << self.fraction_bits)
        if biased_exponent or not self.signed:
            significand += 1 << self.fraction_bits
        else:
            biased_exponent = 1
        exponent = biased_exponent - self.bias - self.fraction_bits
        return _scale_ratio(significand, 1, exponent)

    def _split_sign(self, bits: int) -> tuple[bool, int]:
        magnitude = bits & ~self._sign_bit
        if self.explicit_one:
            biased_exponent, significand = divmod(magnitude, 2 << self.fraction_bits)
            magnitude = biased_exponent << self.fraction_bits | significand % (1 << self.fraction_bits)
        return bool(bits & self._sign_bit), magnitude

    def _join_sign(self, negative: bool, magnitude: int) -> int:
        if negative and not self.signed:
            return self._all_ones
        if self.explicit_one:
            biased_exponent, fraction = divmod(magnitude, 1 << self.fraction_bits)
            magnitude = (biased_exponent << 1 | (biased_exponent != 0)) << self.fraction_bits | fraction
        if negative and (magnitude or self.non_finite_encoding != "nan_negative_zero"):
            return magnitude | self._sign_bit
        return magnitude

    def _encode_nan(self, negative: bool) -> int:
        if self.non_finite_encoding == "nan_negative_zero":
            return self._sign_bit
        if self.non_finite_encoding == "ieee":
            return self._join_sign(negative, self._infinity | 1 << self.fraction_bits - 1)
        return self._join_sign(negative, self._all_ones)

    def _encode_overflow(self, negative: bool) -> int:
        return (
            self._join_sign(negative, self._infinity)
            if self.non_finite_encoding == "ieee"
            else self._encode_nan(negative)
        )


def _scale_ratio(numerator: int, denominator: int, exponent: int) -> tuple[int, int]:
    """Return the ratio `numerator / denominator` times 2 to the power of `exponent`."""
    return (numerator << exponent, denominator) if exponent > 0 else (numerator, denominator << -exponent)


def _divide_round_to_even(numerator: int, denominator: int) -> int:
    quotient, remainder = divmod(numerator, denominator)
    return quotient + (2 * remainder + (quotient & 1) > denominator)


def _get_decimal_digits(numerator: int, denominator: int, digit_count: int) -> tuple[str, int]:
    """Return up to `digit_count` digits and their exponent. As in LLVM, truncate, then round half up."""
    trailing_zero_bits = min((numerator & -numerator).bit_length(), denominator.bit_length()) - 1
    decimal_exponent = trailing_zero_bits + 1 - denominator.bit_length()
    scaled_integer = (numerator >> trailing_zero_bits) * _cached_pow(5, -decimal_exponent)
    excess_digits = max(scaled_integer.bit_length() - (digit_count * 196 + 58) // 59, 0) * 59 // 196
    digits = str(scaled_integer // _cached_pow(10, excess_digits))
    decimal_exponent += excess_digits
    if len(digits) > digit_count:
        decimal_exponent += len(digits) - digit_count
        digits = str(int(digits[:digit_count]) + (digits[digit_count] >= "5"))
    significant_digits = digits.rstrip("0")
    return significant_digits, decimal_exponent + len(digits) - len(significant_digits)


def _format_decimal(digits: str, decimal_exponent: int, digit_count: int) -> str:
    point_index = len(digits) + decimal_exponent
    if decimal_exponent > 3 or point_index < -2 or (decimal_exponent >= 0 and point_index > digit_count):
        return f"{digits[0]}.{digits[1:] or '0'}E{point_index - 1:+d}"
    if decimal_exponent >= 0:
        return digits + "0" * decimal_exponent
    return (
        f"{digits[:point_index]}.{digits[point_index:]}"
        if point_index > 0
        else f"0.{'0' * -point_index}{digits}"
    )


FLOAT_FORMATS = {
    "f16": FloatFormat(5, 10, struct_code="e"),
    "bf16": FloatFormat(8, 7),
    "tf32": FloatFormat(8, 10),
    "f32": FloatFormat(8, 23, struct_code="f"),
    "f64": FloatFormat(11, 52, struct_code="d"),
    "f80": FloatFormat(15, 63, explicit_one=True),
    "f128": FloatFormat(15, 112),
    "f8E5M2": FloatFormat(5, 2),
    "f8E4M3": FloatFormat(4, 3),
    "f8E3M4": FloatFormat(3, 4),
    "f8E4M3FN": FloatFormat(4, 3, "nan_all_ones"),
    "f8E5M2FNUZ": FloatFormat(5, 2, "nan_negative_zero", bias=16),
    "f8E4M3FNUZ": FloatFormat(4, 3, "nan_negative_zero", bias=8),
    "f8E4M3B11FNUZ": FloatFormat(4, 3, "nan_negative_zero", bias=11),
    "f8E8M0FNU": FloatFormat(8, 0, "nan_all_ones", signed=False),
    "f6E2M3FN": FloatFormat(2, 3, "finite"),
    "f6E3M2FN": FloatFormat(3, 2, "finite"),
    "f4E2M1FN": FloatFormat(2, 1, "finite"),
}
