//! `input × weightsᵀ + bias`, where nearly all of the model's time goes.

use candle_core::{Result, Tensor};

#[cfg(target_arch = "x86_64")]
use super::int16;

#[derive(Debug, Clone, Copy)]
pub enum Arithmetic {
    /// candle's own product, which uses NEON or whatever else the processor has.
    Float,
    #[cfg(target_arch = "x86_64")]
    Int16(int16::Avx2),
}

pub enum Linear {
    Float {
        transposed: Tensor,
        bias: Tensor,
    },
    #[cfg(target_arch = "x86_64")]
    Int16(int16::Matrix),
}

impl Arithmetic {
    pub fn fastest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = int16::Avx2::detect() {
            return Self::Int16(avx2);
        }
        Self::Float
    }
}

impl Linear {
    /// `weights` has a row for each output.
    pub fn new(weights: &Tensor, bias: Tensor, arithmetic: Arithmetic) -> Result<Self> {
        Ok(match arithmetic {
            Arithmetic::Float => Self::Float { transposed: weights.t()?.contiguous()?, bias },
            #[cfg(target_arch = "x86_64")]
            Arithmetic::Int16(avx2) => Self::Int16(int16::Matrix::new(weights, &bias, avx2)?),
        })
    }

    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        match self {
            Self::Float { transposed, bias } => input.matmul(transposed)?.broadcast_add(bias),
            #[cfg(target_arch = "x86_64")]
            Self::Int16(matrix) => input.apply_op1_no_bwd(matrix),
        }
    }
}
