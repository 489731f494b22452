//! The arithmetic between the matrix products, a row at a time and in place. It has no branches
//! and no library calls, so that the compiler can turn it into vector instructions.

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Tensor, bail};

use super::HEAD_WIDTH;

/// Adding this to a small number rounds it to a whole one, found in the low bits of the sum.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// Defines functions that run with the widest vector instructions of this processor. Other
/// architectures have theirs in the baseline.
macro_rules! vectorised {
    ($($(#[$doc:meta])* $scope:vis fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        $scope fn $name($($argument: $type),*) $(-> $result)? {
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx512f")]
                fn with_avx512($($argument: $type),*) $(-> $result)? $body
                #[target_feature(enable = "avx2")]
                fn with_avx2($($argument: $type),*) $(-> $result)? $body
                if is_x86_feature_detected!("avx512f") {
                    // SAFETY: the processor has just been asked.
                    return unsafe { with_avx512($($argument),*) };
                } else if is_x86_feature_detected!("avx2") {
                    // SAFETY: likewise.
                    return unsafe { with_avx2($($argument),*) };
                }
            }
            $body
        }
    )*};
}
#[cfg(target_arch = "x86_64")]
pub(super) use vectorised;

/// Gives `change` each row, with its number, of a contiguous tensor that nothing else shares.
pub fn map(tensor: Tensor, change: impl Fn(usize, &mut [f32])) -> Result<Tensor> {
    tensor.inplace_op1(&EachRow(change))?;
    Ok(tensor)
}

/// The values of a matrix whose rows of `width` follow each other.
pub fn contiguous<'a>(storage: &'a CpuStorage, layout: &Layout, width: usize) -> Result<&'a [f32]> {
    match (layout.contiguous_offsets(), layout.dims()) {
        (Some((start, end)), &[_, found]) if found == width => Ok(&storage.as_slice()?[start..end]),
        _ => bail!("expected contiguous rows of {width} values"),
    }
}

vectorised! {
    /// x·Φ(x), with the tail of the normal distribution from Abramowitz and Stegun, 26.2.19.
    pub fn gelu(row: &mut [f32]) {
        for value in row {
            let x = value.abs();
            let high = 3.277_626_3e-3 + x * (3.800_36e-5 + x * (4.889_06e-5 + x * 5.383e-6));
            let base = 1.0 + x * (4.986_734_7e-2 + x * (2.114_100_6e-2 + x * high));
            let fourth_power = (base * base) * (base * base);
            let sixteenth_power = (fourth_power * fourth_power) * (fourth_power * fourth_power);
            *value = 0.5 * (*value + x - x / sixteenth_power);
        }
    }

    pub fn add(row: &mut [f32], other: &[f32]) {
        for (value, other) in row.iter_mut().zip(other) {
            *value += other;
        }
    }

    /// The softmax of one head's scores.
    pub fn attention_weights(row: &mut [f32]) {
        let scale = (HEAD_WIDTH as f32).sqrt().recip();
        let highest = reduce(row, f32::MIN, |value| value, larger);
        for value in &mut *row {
            *value = exp((*value - highest) * scale);
        }
        let share = sum(row, |value| value).recip();
        for value in row {
            *value *= share;
        }
    }

    pub fn layer_norm(row: &mut [f32], gain: &[f32], bias: &[f32]) {
        let count = row.len() as f32;
        let mean = sum(row, |value| value) / count;
        let variance = sum(row, |value| (value - mean) * (value - mean)) / count;
        let scale = (variance + 1e-12).sqrt().recip();
        for ((value, gain), bias) in row.iter_mut().zip(gain).zip(bias) {
            *value = (*value - mean) * scale * gain + bias;
        }
    }

    /// The Euclidean length of the row.
    pub fn length(row: &[f32]) -> f32 {
        sum(row, |value| value * value).sqrt()
    }
}

/// eˣ for x ≤ 0, as a whole power of two times a short Taylor series for what is left. The floor
/// on x keeps later products clear of subnormal numbers, which are slow.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let x = larger(x, -50.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series =
        1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits((rounded.to_bits() + 127) << 23)
}

/// One instruction, unlike `f32::max` with its care for NaN.
#[inline(always)]
fn larger(left: f32, right: f32) -> f32 {
    if left > right { left } else { right }
}

#[inline(always)]
fn sum(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(row, 0.0, term, |left, right| left + right)
}

/// In separate lanes, since the compiler may not reorder a chain of float operations by itself.
#[inline(always)]
fn reduce(row: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    const LANES: usize = 16;
    let (groups, rest) = row.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for group in groups {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(group[lane]));
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    rest.iter().map(|&value| term(value)).fold(lanes[0], join)
}

struct EachRow<F>(F);

impl<F: Fn(usize, &mut [f32])> InplaceOp1 for EachRow<F> {
    fn name(&self) -> &'static str {
        "each-row"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end)), Some(&width)) =
            (storage, layout.contiguous_offsets(), layout.dims().last())
        else {
            bail!("expected contiguous rows of f32");
        };
        for (number, row) in values[start..end].chunks_exact_mut(width).enumerate() {
            self.0(number, row);
        }
        Ok(())
    }
}
