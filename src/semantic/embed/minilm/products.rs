//! The matrix products, where nearly all of the model's time goes, and the choice of how to run them.

use candle_core::{Result, Tensor};

#[cfg(target_arch = "x86_64")]
use super::x86;
use super::{HEAD_WIDTH, WIDTH, rows};

const HEADS: usize = WIDTH / HEAD_WIDTH;

#[derive(Debug, Clone, Copy)]
pub enum Arithmetic {
    /// candle's own products, which use NEON or whatever else the processor has.
    Candle,
    #[cfg(target_arch = "x86_64")]
    X86(x86::Processor),
}

/// `input × weightsᵀ + bias`
pub enum Linear {
    Candle {
        transposed: Tensor,
        bias: Vec<f32>,
    },
    #[cfg(target_arch = "x86_64")]
    X86(x86::Matrix),
}

impl Arithmetic {
    /// The quickest first; never empty.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        return x86::Processor::detect().into_iter().map(Self::X86).chain([Self::Candle]).collect();
        #[cfg(not(target_arch = "x86_64"))]
        vec![Self::Candle]
    }

    /// Each row of `input` holds a token's queries, keys and values.
    pub fn attend(self, input: &Tensor) -> Result<Tensor> {
        match self {
            Self::Candle => {
                let heads = input.reshape(((), 3 * HEADS, HEAD_WIDTH))?;
                let part = |number: usize| heads.narrow(1, number * HEADS, HEADS)?.transpose(0, 1);
                let queries = part(0)?;
                let keys = part(1)?;
                let values = part(2)?;
                let weights = rows::map(queries.matmul(&keys.t()?)?, |_, row| rows::attention_weights(row))?;
                weights.matmul(&values)?.transpose(0, 1)?.reshape(((), WIDTH))
            }
            #[cfg(target_arch = "x86_64")]
            Self::X86(processor) => input.apply_op1_no_bwd(&x86::Attention(processor)),
        }
    }
}

impl Linear {
    /// `weights` has a row for each output.
    pub fn new(weights: &Tensor, bias: &Tensor, arithmetic: Arithmetic) -> Result<Self> {
        Ok(match arithmetic {
            Arithmetic::Candle => {
                Self::Candle { transposed: weights.t()?.contiguous()?, bias: bias.to_vec1()? }
            }
            #[cfg(target_arch = "x86_64")]
            Arithmetic::X86(processor) => Self::X86(x86::Matrix::new(weights, bias, processor)?),
        })
    }

    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        match self {
            Self::Candle { transposed, bias } => {
                rows::map(input.matmul(transposed)?, |_, row| rows::add(row, bias))
            }
            #[cfg(target_arch = "x86_64")]
            Self::X86(matrix) => input.apply_op1_no_bwd(matrix),
        }
    }
}
