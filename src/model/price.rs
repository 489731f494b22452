//! What tokens cost.

use super::message::Usage;

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, Default)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub long_prompt: Option<Surcharge>,
}

/// The factors by which a request costs more once its prompt is over `above` tokens.
#[derive(Debug, Clone, Copy)]
pub struct Surcharge {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

impl Price {
    /// The dollars for one request.
    pub fn of(&self, usage: &Usage) -> f64 {
        let mut input = usage.input_tokens as f64 * self.input
            + usage.cache_read_input_tokens as f64 * self.cache_read
            + usage.cache_creation_input_tokens as f64 * self.cache_write;
        let mut output = usage.output_tokens as f64 * self.output;
        if let Some(surcharge) = self.long_prompt
            && usage.prompt_tokens() > surcharge.above
        {
            input *= surcharge.input;
            output *= surcharge.output;
        }
        (input + output) / 1e6
    }
}
