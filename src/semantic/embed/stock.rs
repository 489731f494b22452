//! candle-transformers' own BERT on the original weights: what tests and benchmarks compare with.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::Tokenizer;

pub struct Stock {
    tokenizer: Tokenizer,
    bert: BertModel,
}

impl Stock {
    pub fn load() -> Result<Self> {
        let folder = Path::new(env!("MINILM_ORIGINALS"));
        let weights = candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu)
            .context("the original weights are gone; `touch build.rs` fetches them again")?;
        let config = Config {
            hidden_size: 384,
            num_hidden_layers: 6,
            num_attention_heads: 12,
            intermediate_size: 1536,
            ..Config::default()
        };
        let bert = BertModel::load(VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config)?;
        let mut tokenizer =
            Tokenizer::from_file(folder.join("tokenizer.json")).map_err(anyhow::Error::msg)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::msg)?;
        Ok(Self { tokenizer, bert })
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode(text, true).map_err(anyhow::Error::msg)?.get_ids().to_vec())
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = Tensor::new(self.tokens(text)?, &Device::Cpu)?.unsqueeze(0)?;
        let mean = self.bert.forward(&tokens, &tokens.zeros_like()?, None)?.squeeze(0)?.mean(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}

/// Of two vectors of length one.
pub fn cosine(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
