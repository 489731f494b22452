//! The model's files, as build.rs baked them in. Their pages stay on disk until they are read.

use candle_core::safetensors::SliceSafetensors;
use candle_core::{DType, Device, Result, Tensor};
use tokenizers::Tokenizer;

use super::WIDTH;

std::arch::global_asm!(include_str!(concat!(env!("OUT_DIR"), "/weights.s")), options(raw));

unsafe extern "C" {
    static MINILM_WEIGHTS: [u8; 0];
    static MINILM_WEIGHTS_LENGTH: u64;
}

/// Stored at half precision, handed out at full.
pub struct Weights(SliceSafetensors<'static>);

impl Weights {
    pub fn open() -> Result<Self> {
        // SAFETY: weights.s defines both symbols, the first as that many read-only bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts((&raw const MINILM_WEIGHTS).cast(), MINILM_WEIGHTS_LENGTH as usize)
        };
        SliceSafetensors::new(bytes).map(Self)
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        self.0.load(name, &Device::Cpu)?.to_dtype(DType::F32)
    }

    /// Some rows of a table, without touching the others: the vocabulary is half of the model.
    pub fn rows(&self, name: &str, numbers: &[u32]) -> Result<Tensor> {
        let (table, _) = self.0.get(name)?.data().as_chunks::<{ WIDTH * 2 }>();
        let rows: Vec<_> = numbers.iter().map(|&number| table[number as usize]).collect();
        Tensor::from_raw_buffer(rows.as_flattened(), DType::F16, &[rows.len(), WIDTH], &Device::Cpu)?
            .to_dtype(DType::F32)
    }
}

pub fn tokenizer() -> anyhow::Result<Tokenizer> {
    let file = include_bytes!(concat!(env!("OUT_DIR"), "/tokenizer.json"));
    let mut tokenizer = Tokenizer::from_bytes(file).map_err(anyhow::Error::msg)?;
    // The file asks for exactly 128 tokens, which would silently spoil every vector.
    tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::msg)?;
    Ok(tokenizer)
}
