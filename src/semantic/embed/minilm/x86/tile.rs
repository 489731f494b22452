//! One tile of a matrix product: six rows by two vector registers, summed in twelve registers.
//! It is assembly because the loop needs all sixteen, and must be quick in unoptimised builds too.

use std::arch::asm;
use std::fmt;

use Instructions::{Avx2, Avx512, Vnni};

pub const ROWS: usize = 6;

/// A set of instructions that this processor has. Only [`Processor::detect`] makes one, so holding
/// one proves that they are safe to run.
#[derive(Clone, Copy)]
pub struct Processor(Instructions);

/// Each includes FMA and those after it.
#[derive(Clone, Copy)]
enum Instructions {
    Vnni,
    Avx512,
    Avx2,
}

/// Rows that begin `stride` values apart.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub values: &'a [T],
    pub stride: usize,
}

/// What turns integer sums into floats: `sum × row unit × column unit + bias`.
pub struct Scales<'a> {
    pub row_units: &'a [f32],
    pub column_units: &'a [f32],
    pub biases: &'a [f32],
}

/// Adds one step to the two registers that hold a row's sums. `$v` is `ymm` or `zmm`.
#[rustfmt::skip]
macro_rules! accumulate {
    (fused $instruction:literal, $v:literal, $value:literal, $left:literal, $right:literal) => { concat!(
        "vpbroadcastd ", $v, "14, dword ptr [", $value, "]\n",
        $instruction, " ", $v, $left, ", ", $v, "14, ", $v, "12\n",
        $instruction, " ", $v, $right, ", ", $v, "14, ", $v, "13\n",
    ) };
    (then_add $instruction:literal, $v:literal, $value:literal, $left:literal, $right:literal) => { concat!(
        "vpbroadcastd ", $v, "14, dword ptr [", $value, "]\n",
        $instruction, " ", $v, "15, ", $v, "14, ", $v, "12\n",
        $instruction, " ", $v, "14, ", $v, "14, ", $v, "13\n",
        "vpaddd ", $v, $left, ", ", $v, $left, ", ", $v, "15\n",
        "vpaddd ", $v, $right, ", ", $v, $right, ", ", $v, "14\n",
    ) };
}

/// Stores a row's sums and moves to the next row.
#[rustfmt::skip]
macro_rules! store {
    (plain $v:literal, $left:literal, $right:literal) => { concat!(
        "vmovups [{output}], ", $v, $left, "\n",
        "vmovups [{output} + {bytes}], ", $v, $right, "\n",
        "add {output}, {output_stride}\n",
    ) };
    (scaled $v:literal, $left:literal, $right:literal) => { concat!(
        "vbroadcastss ", $v, "14, dword ptr [{row_units}]\n",
        "add {row_units}, 4\n",
        "vcvtdq2ps ", $v, $left, ", ", $v, $left, "\n",
        "vcvtdq2ps ", $v, $right, ", ", $v, $right, "\n",
        "vmulps ", $v, $left, ", ", $v, $left, ", [{column_units}]\n",
        "vmulps ", $v, $right, ", ", $v, $right, ", [{column_units} + {bytes}]\n",
        "vfmadd213ps ", $v, $left, ", ", $v, "14, [{biases}]\n",
        "vfmadd213ps ", $v, $right, ", ", $v, "14, [{biases} + {bytes}]\n",
        store!(plain $v, $left, $right),
    ) };
}

/// The whole tile, in registers of `$bytes`. A step takes four bytes of each row of the left matrix.
#[rustfmt::skip]
macro_rules! tile {
    ($at:ident, $v:literal, $bytes:literal, $how:ident $instruction:literal, $store:ident $(, $($scales:tt)*)?) => { asm!(
        "vzeroall",
        "lea {lower}, [{upper} + 2*{stride}]",
        "add {lower}, {stride}",
        ".p2align 5",
        "2:",
        concat!("vmovups ", $v, "12, [{right}]"),
        concat!("vmovups ", $v, "13, [{right} + {bytes}]"),
        accumulate!($how $instruction, $v, "{upper}", 0, 1),
        accumulate!($how $instruction, $v, "{upper} + {stride}", 2, 3),
        accumulate!($how $instruction, $v, "{upper} + 2*{stride}", 4, 5),
        accumulate!($how $instruction, $v, "{lower}", 6, 7),
        accumulate!($how $instruction, $v, "{lower} + {stride}", 8, 9),
        accumulate!($how $instruction, $v, "{lower} + 2*{stride}", 10, 11),
        "add {upper}, 4",
        "add {lower}, 4",
        "add {right}, {right_stride}",
        "dec {steps}",
        "jnz 2b",
        store!($store $v, 0, 1),
        store!($store $v, 2, 3),
        store!($store $v, 4, 5),
        store!($store $v, 6, 7),
        store!($store $v, 8, 9),
        store!($store $v, 10, 11),
        "vzeroupper",
        bytes = const $bytes,
        steps = inout(reg) $at.steps => _,
        upper = inout(reg) $at.left => _,
        lower = out(reg) _,
        stride = in(reg) $at.left_stride,
        right = inout(reg) $at.right => _,
        right_stride = in(reg) $at.right_stride,
        output = inout(reg) $at.output => _,
        output_stride = in(reg) $at.output_stride,
        $($($scales)*,)?
        out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
        out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
        out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
        out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
        options(nostack),
    ) };
}

impl Processor {
    /// Every way that this processor can run the products, the quickest first.
    pub fn detect() -> Vec<Self> {
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let avx512 = avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let vnni = avx512 && is_x86_feature_detected!("avx512vnni");
        let mut available = Vec::new();
        for (is_there, instructions) in [(vnni, Vnni), (avx512, Avx512), (avx2, Avx2)] {
            if is_there {
                available.push(Self(instructions));
            }
        }
        available
    }

    /// The width of a tile, which is that of two vector registers.
    pub fn columns(self) -> usize {
        match self.0 {
            Vnni | Avx512 => 32,
            Avx2 => 16,
        }
    }

    /// [`ROWS`] rows of `steps` values times `steps` rows of [`Self::columns`].
    pub fn float_tile(
        self,
        left: Rows<f32>,
        right: Rows<f32>,
        steps: usize,
        output: &mut [f32],
        stride: usize,
    ) {
        let at = self.addresses(left, right, steps, output, stride);
        // SAFETY: `self` proves the instructions, and `addresses` has checked every bound.
        unsafe {
            match self.0 {
                Vnni | Avx512 => tile!(at, "zmm", 64, fused "vfmadd231ps", plain),
                Avx2 => tile!(at, "ymm", 32, fused "vfmadd231ps", plain),
            }
        }
    }

    /// The same with a pair of integers in place of each float, so that a step does twice as much.
    pub fn int16_tile(
        self,
        left: Rows<[i16; 2]>,
        right: Rows<[i16; 2]>,
        scales: &Scales,
        output: &mut [f32],
        stride: usize,
    ) {
        let at = self.addresses(left, right, left.stride, output, stride);
        let row_units = scales.row_units[..ROWS].as_ptr();
        let column_units = scales.column_units[..self.columns()].as_ptr();
        let biases = scales.biases[..self.columns()].as_ptr();
        // SAFETY: as above, and the slicing has checked the scales.
        unsafe {
            match self.0 {
                Vnni => tile!(at, "zmm", 64, fused "vpdpwssd", scaled,
                    row_units = inout(reg) row_units => _, column_units = in(reg) column_units, biases = in(reg) biases),
                Avx512 => tile!(at, "zmm", 64, then_add "vpmaddwd", scaled,
                    row_units = inout(reg) row_units => _, column_units = in(reg) column_units, biases = in(reg) biases),
                Avx2 => tile!(at, "ymm", 32, then_add "vpmaddwd", scaled,
                    row_units = inout(reg) row_units => _, column_units = in(reg) column_units, biases = in(reg) biases),
            }
        }
    }

    /// Panics unless the whole tile lies inside the three slices.
    fn addresses<T>(
        self,
        left: Rows<T>,
        right: Rows<T>,
        steps: usize,
        output: &mut [f32],
        stride: usize,
    ) -> Addresses<T> {
        const { assert!(size_of::<T>() == 4) };
        Addresses {
            steps,
            left: left.values[..extent(ROWS, left.stride, steps)].as_ptr(),
            left_stride: left.stride * 4,
            right: right.values[..extent(steps, right.stride, self.columns())].as_ptr(),
            right_stride: right.stride * 4,
            output: output[..extent(ROWS, stride, self.columns())].as_mut_ptr(),
            output_stride: stride * 4,
        }
    }
}

/// How many values `rows` rows of `width` span when they begin `stride` apart. The arithmetic is checked
/// in release builds too, because a bound that wrapped would let the assembly run past its slice.
fn extent(rows: usize, stride: usize, width: usize) -> usize {
    let last_row = rows.checked_sub(1).expect("a tile has at least one step");
    let end = last_row.checked_mul(stride).and_then(|start| start.checked_add(width));
    end.expect("a tile fits in memory")
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            Vnni => "AVX-512 VNNI",
            Avx512 => "AVX-512",
            Avx2 => "AVX2",
        })
    }
}

/// What the assembly is given. Its strides are in bytes, not in values.
struct Addresses<T> {
    steps: usize,
    left: *const T,
    left_stride: usize,
    right: *const T,
    right_stride: usize,
    output: *mut f32,
    output_stride: usize,
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "a tile fits in memory")]
    fn a_bound_that_would_wrap_is_refused() {
        super::extent(super::ROWS, usize::MAX / 5 + 1, 16);
    }
}
