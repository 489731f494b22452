//! Self-attention in one pass: six tokens' scores are made, normalised and spent while still in the
//! nearest cache, and the heads are read where they lie instead of being copied apart.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape};

use super::super::{HEAD_WIDTH, WIDTH, rows};
use super::tile::{Processor, ROWS, Rows};

/// A token's queries, keys and values, side by side.
const STRIDE: usize = 3 * WIDTH;

pub struct Attention(pub Processor);

impl Attention {
    fn attend(&self, input: &[f32]) -> Vec<f32> {
        let processor = self.0;
        let tokens = input.len() / STRIDE;
        let padded = tokens.next_multiple_of(processor.columns());
        let mut output = vec![0.0; tokens.next_multiple_of(ROWS) * WIDTH];
        let mut keys = vec![0.0; HEAD_WIDTH * padded];
        let mut scores = vec![0.0; ROWS * padded];
        let mut queries = [[0.0; HEAD_WIDTH]; ROWS];
        for head in (0..WIDTH).step_by(HEAD_WIDTH) {
            // The keys are transposed, so that a tile finds one feature of many tokens side by side.
            for (token, row) in input.chunks(STRIDE).enumerate() {
                for (feature, value) in row[WIDTH + head..][..HEAD_WIDTH].iter().enumerate() {
                    keys[feature * padded + token] = *value;
                }
            }
            for first in (0..tokens).step_by(ROWS) {
                for (query, row) in queries.iter_mut().zip(input[first * STRIDE..].chunks(STRIDE)) {
                    query.copy_from_slice(&row[head..][..HEAD_WIDTH]);
                }
                let queries = Rows { values: queries.as_flattened(), stride: HEAD_WIDTH };
                for token in (0..padded).step_by(processor.columns()) {
                    let keys = Rows { values: &keys[token..], stride: padded };
                    processor.float_tile(queries, keys, HEAD_WIDTH, &mut scores[token..], padded);
                }
                for row in scores.chunks_mut(padded) {
                    // The padding must get no weight.
                    row[tokens..].fill(f32::MIN);
                    rows::attention_weights(row);
                }
                let weights = Rows { values: &scores, stride: padded };
                for feature in (head..head + HEAD_WIDTH).step_by(processor.columns()) {
                    let values = Rows { values: &input[2 * WIDTH + feature..], stride: STRIDE };
                    processor.float_tile(
                        weights,
                        values,
                        tokens,
                        &mut output[first * WIDTH + feature..],
                        WIDTH,
                    );
                }
            }
        }
        output.truncate(tokens * WIDTH);
        output
    }
}

impl CustomOp1 for Attention {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let input = rows::contiguous(storage, layout, STRIDE)?;
        Ok((CpuStorage::F32(self.attend(input)), (input.len() / STRIDE, WIDTH).into()))
    }
}
