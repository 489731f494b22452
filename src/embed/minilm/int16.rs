//! Matrix products in 16-bit integers, of which AVX2 multiplies twice as many a cycle as floats.
//!
//! Every row, of weights and of input alike, is scaled to the same Euclidean length and rounded.
//! Each value then fits an `i16`, each dot product fits an `i32` by the Cauchy-Schwarz inequality,
//! and the rounding costs about as much as storing the weights at half precision did.

use std::arch::asm;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};

use super::rows;

const ROW_LENGTH: f32 = 32_000.0;

/// The tile of the output whose sums fill twelve of the sixteen vector registers.
const TILE_ROWS: usize = 6;
const TILE_COLUMNS: usize = 16;

/// Proof that the processor has AVX2 and FMA.
#[derive(Debug, Clone, Copy)]
pub struct Avx2(());

pub struct Matrix {
    inputs: usize,
    panels: Vec<Panel>,
    avx2: Avx2,
}

/// All that [`TILE_COLUMNS`] outputs need, in the order that the kernel reads it.
struct Panel {
    steps: Vec<Step>,
    /// What one unit of each output's weights is worth.
    units: [f32; TILE_COLUMNS],
    biases: [f32; TILE_COLUMNS],
}

/// Each output's weights for two neighbouring inputs: one cache line.
#[derive(Clone)]
#[repr(C, align(64))]
struct Step([[i16; 2]; TILE_COLUMNS]);

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    /// Fills `rounded`, and gives what one unit of it is worth.
    fn quantise(self, row: &[f32], rounded: &mut [i16]) -> f32 {
        #[target_feature(enable = "avx2")]
        fn round(row: &[f32], scale: f32, rounded: &mut [i16]) {
            for (value, rounded) in row.iter().zip(rounded) {
                *rounded = (value * scale + rows::ROUNDER).to_bits() as i16;
            }
        }
        let unit = (rows::length(row) / ROW_LENGTH).max(f32::MIN_POSITIVE);
        // SAFETY: `self` proves AVX2.
        unsafe { round(row, unit.recip(), rounded) };
        unit
    }
}

impl Matrix {
    pub fn new(weights: &Tensor, bias: &Tensor, avx2: Avx2) -> Result<Self> {
        let (outputs, inputs) = weights.dims2()?;
        if inputs == 0 || !inputs.is_multiple_of(2) || !outputs.is_multiple_of(TILE_COLUMNS) {
            bail!("{outputs} by {inputs} weights do not divide into tiles");
        }
        let (weights, biases) = (weights.flatten_all()?.to_vec1()?, bias.to_vec1()?);
        let panel = |(weights, biases): (&[f32], &[f32; TILE_COLUMNS])| {
            let mut steps = vec![Step([[0; 2]; TILE_COLUMNS]); inputs / 2];
            let mut pairs = vec![[0; 2]; inputs / 2];
            let units = std::array::from_fn(|column| {
                let unit = avx2.quantise(&weights[column * inputs..][..inputs], pairs.as_flattened_mut());
                steps.iter_mut().zip(&pairs).for_each(|(step, pair)| step.0[column] = *pair);
                unit
            });
            Panel { steps, units, biases: *biases }
        };
        let panels = weights.chunks(inputs * TILE_COLUMNS).zip(biases.as_chunks().0).map(panel).collect();
        Ok(Self { inputs, panels, avx2 })
    }

    fn outputs(&self) -> usize {
        self.panels.len() * TILE_COLUMNS
    }

    fn multiply(&self, input: &[f32]) -> Vec<f32> {
        let (inputs, outputs) = (self.inputs, self.outputs());
        let rows = input.len() / inputs;
        let padded_rows = rows.next_multiple_of(TILE_ROWS);
        let (mut rounded, mut units) = (vec![0; padded_rows * inputs], vec![0.0; padded_rows]);
        for ((row, rounded), unit) in input.chunks(inputs).zip(rounded.chunks_mut(inputs)).zip(&mut units) {
            *unit = self.avx2.quantise(row, rounded);
        }

        let mut output = vec![0.0; padded_rows * outputs];
        // A panel stays in the nearest cache while every row passes over it.
        for (number, panel) in self.panels.iter().enumerate() {
            for row in (0..padded_rows).step_by(TILE_ROWS) {
                let corner = &mut output[row * outputs + number * TILE_COLUMNS..];
                // SAFETY: `self.avx2` proves the instructions, and all three buffers hold whole tiles.
                unsafe { tile(panel, &rounded[row * inputs..], &units[row..], corner, outputs) };
            }
        }
        output.truncate(rows * outputs);
        output
    }
}

impl CustomOp1 for Matrix {
    fn name(&self) -> &'static str {
        "int16-linear"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        match (layout.contiguous_offsets(), layout.dims()) {
            (Some((start, end)), &[rows, inputs]) if inputs == self.inputs => {
                let output = self.multiply(&storage.as_slice()?[start..end]);
                Ok((CpuStorage::F32(output), (rows, self.outputs()).into()))
            }
            _ => bail!("expected contiguous rows of {} values", self.inputs),
        }
    }
}

/// Adds one step to the two registers that hold a row's sums.
#[rustfmt::skip]
macro_rules! accumulate {
    ($pair:literal, $left:literal, $right:literal) => { concat!(
        "vpbroadcastd ymm14, dword ptr [", $pair, "]\n",
        "vpmaddwd ymm15, ymm14, ymm12\n",
        "vpmaddwd ymm14, ymm14, ymm13\n",
        "vpaddd ", $left, ", ", $left, ", ymm15\n",
        "vpaddd ", $right, ", ", $right, ", ymm14\n",
    ) };
}

/// Turns a row's sums back into floats, adds the biases, stores them and moves to the next row.
#[rustfmt::skip]
macro_rules! store {
    ($left:literal, $right:literal) => { concat!(
        "vbroadcastss ymm14, dword ptr [{input_units}]\n",
        "vcvtdq2ps ", $left, ", ", $left, "\n",
        "vcvtdq2ps ", $right, ", ", $right, "\n",
        "vmulps ", $left, ", ", $left, ", [{units}]\n",
        "vmulps ", $right, ", ", $right, ", [{units} + 32]\n",
        "vfmadd213ps ", $left, ", ymm14, [{biases}]\n",
        "vfmadd213ps ", $right, ", ymm14, [{biases} + 32]\n",
        "vmovups [{output}], ", $left, "\n",
        "vmovups [{output} + 32], ", $right, "\n",
        "add {input_units}, 4\n",
        "add {output}, {output_stride}\n",
    ) };
}

/// Computes one tile. It is assembly because the loop needs every register, and must be quick in
/// unoptimised builds too.
///
/// # Safety
///
/// The processor must have AVX2 and FMA, and `panel` at least one step. `input` must hold
/// [`TILE_ROWS`] rows of two values a step, `input_units` a value for each, and `output` as many
/// rows of [`TILE_COLUMNS`], `outputs` apart.
unsafe fn tile(panel: &Panel, input: &[i16], input_units: &[f32], output: &mut [f32], outputs: usize) {
    let steps = panel.steps.as_ptr_range();
    // SAFETY: the caller vouches for every address that is read or written.
    unsafe {
        asm!(
            "vzeroall",
            "lea {lower}, [{upper} + 2*{stride}]",
            "add {lower}, {stride}",
            ".p2align 5",
            "2:",
            "vmovdqa ymm12, [{step}]",
            "vmovdqa ymm13, [{step} + 32]",
            accumulate!("{upper}", "ymm0", "ymm1"),
            accumulate!("{upper} + {stride}", "ymm2", "ymm3"),
            accumulate!("{upper} + 2*{stride}", "ymm4", "ymm5"),
            accumulate!("{lower}", "ymm6", "ymm7"),
            accumulate!("{lower} + {stride}", "ymm8", "ymm9"),
            accumulate!("{lower} + 2*{stride}", "ymm10", "ymm11"),
            "add {upper}, 4",
            "add {lower}, 4",
            "add {step}, 64",
            "cmp {step}, {end}",
            "jb 2b",
            store!("ymm0", "ymm1"),
            store!("ymm2", "ymm3"),
            store!("ymm4", "ymm5"),
            store!("ymm6", "ymm7"),
            store!("ymm8", "ymm9"),
            store!("ymm10", "ymm11"),
            "vzeroupper",
            step = inout(reg) steps.start => _,
            end = in(reg) steps.end,
            units = in(reg) &raw const panel.units,
            biases = in(reg) &raw const panel.biases,
            upper = inout(reg) input.as_ptr() => _,
            lower = out(reg) _,
            stride = in(reg) panel.steps.len() * size_of::<[i16; 2]>(),
            input_units = inout(reg) input_units.as_ptr() => _,
            output = inout(reg) output.as_mut_ptr() => _,
            output_stride = in(reg) outputs * size_of::<f32>(),
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack),
        );
    }
}
