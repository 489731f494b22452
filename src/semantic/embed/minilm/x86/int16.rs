//! Products with weights in 16-bit integers, of which x86 multiplies twice as many a cycle as floats.
//!
//! Every row, of weights and of input alike, is scaled to the same Euclidean length and rounded.
//! Each value then fits an `i16`, each dot product fits an `i32` by the Cauchy-Schwarz inequality,
//! and the rounding costs about as much as storing the weights at half precision did.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};

use super::super::rows;
use super::tile::{Processor, ROWS, Rows, Scales};

const ROW_LENGTH: f32 = 32_000.0;
const CACHE_LINE_BYTES: usize = 64;

pub struct Matrix {
    inputs: usize,
    /// A panel for each tile's worth of outputs: their weights for two inputs, then for the next two.
    panels: Vec<[i16; 2]>,
    /// Where the first panel begins, so that no load straddles two cache lines.
    start: usize,
    /// What one unit of each output's weights is worth.
    units: Vec<f32>,
    biases: Vec<f32>,
    processor: Processor,
}

impl Matrix {
    /// `weights` has a row for each output.
    pub fn new(weights: &Tensor, bias: &Tensor, processor: Processor) -> Result<Self> {
        let (outputs, inputs) = weights.dims2()?;
        let columns = processor.columns();
        if !inputs.is_multiple_of(2) || !outputs.is_multiple_of(columns) {
            bail!("{outputs} by {inputs} weights do not divide into tiles");
        }
        let (rounded, units) = quantise(&weights.flatten_all()?.to_vec1()?, inputs, outputs);
        let mut panels = vec![[0; 2]; rounded.len() + CACHE_LINE_BYTES];
        let start = panels.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES / size_of::<[i16; 2]>();
        let steps = inputs / 2;
        for (output, pairs) in rounded.chunks(steps).enumerate() {
            let column = &mut panels[start + output / columns * columns * steps + output % columns..];
            for (step, pair) in pairs.iter().enumerate() {
                column[step * columns] = *pair;
            }
        }
        Ok(Self { inputs, panels, start, units, biases: bias.to_vec1()?, processor })
    }

    fn multiply(&self, input: &[f32]) -> Vec<f32> {
        let steps = self.inputs / 2;
        let outputs = self.units.len();
        let columns = self.processor.columns();
        let rows = input.len() / self.inputs;
        let padded_rows = rows.next_multiple_of(ROWS);
        let (rounded, row_units) = quantise(input, self.inputs, padded_rows);
        let mut output = vec![0.0; padded_rows * outputs];
        // A panel stays in a near cache while every row passes over it.
        for column in (0..outputs).step_by(columns) {
            let panel = Rows { values: &self.panels[self.start + column * steps..], stride: columns };
            let column_units = &self.units[column..];
            let biases = &self.biases[column..];
            for row in (0..padded_rows).step_by(ROWS) {
                let left = Rows { values: &rounded[row * steps..], stride: steps };
                let scales = Scales { row_units: &row_units[row..], column_units, biases };
                self.processor.int16_tile(
                    left,
                    panel,
                    &scales,
                    &mut output[row * outputs + column..],
                    outputs,
                );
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
        let input = rows::contiguous(storage, layout, self.inputs)?;
        Ok((CpuStorage::F32(self.multiply(input)), (input.len() / self.inputs, self.units.len()).into()))
    }
}

/// The rows rounded, with zeros to make up `padded_rows`, and what one unit of each is worth.
fn quantise(values: &[f32], width: usize, padded_rows: usize) -> (Vec<[i16; 2]>, Vec<f32>) {
    let mut rounded = vec![[0; 2]; padded_rows * width / 2];
    let mut units = vec![0.0; padded_rows];
    let rounded_rows = rounded.as_flattened_mut().chunks_mut(width);
    for ((row, rounded), unit) in values.chunks(width).zip(rounded_rows).zip(&mut units) {
        *unit = (rows::length(row) / ROW_LENGTH).max(f32::MIN_POSITIVE);
        round(row, unit.recip(), rounded);
    }
    (rounded, units)
}

rows::vectorised! {
    fn round(row: &[f32], scale: f32, rounded: &mut [i16]) {
        for (value, rounded) in row.iter().zip(rounded) {
            *rounded = (value * scale + rows::ROUNDER).to_bits() as i16;
        }
    }
}
