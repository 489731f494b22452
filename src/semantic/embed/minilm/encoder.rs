//! BERT's forward pass over one unpadded window of tokens.

use candle_core::{Result, Storage, Tensor, bail};

use super::products::{Arithmetic, Linear};
use super::weights::Weights;
use super::{WIDTH, WINDOW_TOKENS, rows};

const LAYERS: usize = 6;

pub struct Encoder {
    weights: Weights,
    /// With the embedding of the only token type in use added.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    arithmetic: Arithmetic,
    query_key_value: Linear,
    merge_heads: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
}

impl Encoder {
    pub fn load(arithmetic: Arithmetic) -> Result<Self> {
        let weights = Weights::open()?;
        let token_type = weights.rows("embeddings.token_type_embeddings.weight", &[0])?;
        let positions = weights.tensor("embeddings.position_embeddings.weight")?;
        let layer = |number| Layer::load(&weights, &format!("encoder.layer.{number}"), arithmetic);
        Ok(Self {
            positions: positions.narrow(0, 0, WINDOW_TOKENS)?.broadcast_add(&token_type)?,
            norm: Norm::load(&weights, "embeddings")?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            weights,
        })
    }

    /// A row of states for each token.
    pub fn encode(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.weights.rows("embeddings.word_embeddings.weight", tokens)?;
        let states = self.norm.of_sum(words, &self.positions.narrow(0, 0, tokens.len())?)?;
        self.layers.iter().try_fold(states, |states, layer| layer.forward(&states))
    }
}

impl Layer {
    fn load(weights: &Weights, layer: &str, arithmetic: Arithmetic) -> Result<Self> {
        // Several maps of one input are stacked into one product.
        let linear = |names: &[&str]| {
            let stack = |part: &str| {
                let tensors = names.iter().map(|name| weights.tensor(&format!("{layer}.{name}.{part}")));
                Tensor::cat(&tensors.collect::<Result<Vec<_>>>()?, 0)
            };
            Linear::new(&stack("weight")?, &stack("bias")?, arithmetic)
        };
        Ok(Self {
            arithmetic,
            query_key_value: linear(&["attention.self.query", "attention.self.key", "attention.self.value"])?,
            merge_heads: linear(&["attention.output.dense"])?,
            attention_norm: Norm::load(weights, &format!("{layer}.attention.output"))?,
            widen: linear(&["intermediate.dense"])?,
            narrow: linear(&["output.dense"])?,
            output_norm: Norm::load(weights, &format!("{layer}.output"))?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let heads = self.arithmetic.attend(&self.query_key_value.forward(states)?)?;
        let states = self.attention_norm.of_sum(self.merge_heads.forward(&heads)?, states)?;
        let wide = rows::map(self.widen.forward(&states)?, |_, row| rows::gelu(row))?;
        self.output_norm.of_sum(self.narrow.forward(&wide)?, &states)
    }
}

impl Norm {
    fn load(weights: &Weights, owner: &str) -> Result<Self> {
        let load = |part: &str| weights.tensor(&format!("{owner}.LayerNorm.{part}"))?.to_vec1();
        Ok(Self { gain: load("weight")?, bias: load("bias")? })
    }

    fn of_sum(&self, left: Tensor, right: &Tensor) -> Result<Tensor> {
        let (storage, layout) = right.storage_and_layout();
        let Storage::Cpu(storage) = &*storage else { bail!("expected a tensor in main memory") };
        let right = rows::contiguous(storage, layout, WIDTH)?;
        rows::map(left, |number, row| {
            rows::add(row, &right[number * WIDTH..]);
            rows::layer_norm(row, &self.gain, &self.bias);
        })
    }
}
