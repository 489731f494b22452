//! What myco knows of each model: its window, its prices and how it is asked to think.

use super::{Price, Surcharge};
use crate::config::Effort::{self, High, Low, Max, Medium, Xhigh};
use crate::config::{ModelSettings, Thinking};

#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub context_window: u64,
    /// The limit to ask for, where one is sent at all.
    pub max_output_tokens: Option<u64>,
    pub price: Option<Price>,
    pub estimated: bool,
    /// `None` sends reasoning settings only when the user has chosen an effort.
    pub thinking: Option<Thinking>,
    pub off: Off,
    /// In rising order.
    efforts: &'static [Effort],
}

/// How adaptive thinking is switched off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Off {
    Disabled,
    BetweenTools,
    Never,
}

const UNKNOWN: Traits = Traits {
    context_window: 128_000,
    max_output_tokens: None,
    price: None,
    estimated: false,
    thinking: None,
    off: Off::Never,
    efforts: &Effort::ALL,
};

const LOW_TO_MAX: &[Effort] = &[Low, Medium, High, Xhigh, Max];

const CLAUDE: Traits = Traits {
    context_window: 1_000_000,
    max_output_tokens: Some(64_000),
    thinking: Some(Thinking::Adaptive),
    off: Off::Disabled,
    efforts: LOW_TO_MAX,
    ..UNKNOWN
};
const CLAUDE_4_5: Traits = Traits { context_window: 200_000, thinking: Some(Thinking::Budget), ..CLAUDE };
const CLAUDE_4_6: Traits = Traits { efforts: &[Low, Medium, High, Max], ..CLAUDE };
const CLAUDE_THINKS: Traits = Traits { off: Off::Never, ..CLAUDE };

const GROK: Traits = Traits { context_window: 500_000, efforts: &[Low, Medium, High], ..UNKNOWN };
const GROK_4_3: Traits =
    Traits { context_window: 1_000_000, efforts: &[Effort::None, Low, Medium, High], ..GROK };

/// The window is the most that the input may take.
const GPT_5: Traits = Traits {
    context_window: 922_000,
    thinking: Some(Thinking::Effort),
    efforts: &[Effort::None, Low, Medium, High, Xhigh],
    ..UNKNOWN
};
const GPT_6: Traits = Traits { efforts: &[Effort::None, Low, Medium, High, Xhigh, Max], ..GPT_5 };
const GPT_6_THINKS: Traits = Traits { efforts: LOW_TO_MAX, ..GPT_5 };

const LONG_HAIKU: Option<Surcharge> = Some(Surcharge { above: 100_000, input: 5.0, output: 5.0 });
const LONG_GROK: Option<Surcharge> = Some(Surcharge { above: 200_000, input: 2.0, output: 2.0 });
const LONG_GPT: Option<Surcharge> = Some(Surcharge { above: 272_000, input: 2.0, output: 1.5 });

/// Prices are for input, cache read, cache write and output.
static TABLE: &[(&str, Traits, [f64; 4], Option<Surcharge>)] = &[
    ("claude-haiku-4-5", CLAUDE_4_5, [1.0, 0.1, 1.25, 5.0], None),
    ("claude-haiku-5-5", CLAUDE, [0.1, 0.01, 0.125, 0.5], LONG_HAIKU),
    ("claude-sonnet-4-6", CLAUDE_4_6, [3.0, 0.3, 3.75, 15.0], None),
    ("claude-sonnet-5", CLAUDE, [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-5-5", Traits { off: Off::BetweenTools, ..CLAUDE }, [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-5-6", Traits { estimated: true, ..CLAUDE_THINKS }, [2.0, 0.2, 2.5, 10.0], None),
    ("claude-opus-4-6", CLAUDE_4_6, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-7", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-8", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-5", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-5-5", CLAUDE_THINKS, [4.0, 0.2, 5.0, 20.0], None),
    ("claude-opus-5-6", Traits { estimated: true, ..CLAUDE_THINKS }, [4.0, 0.2, 5.0, 20.0], None),
    ("claude-fable-5", CLAUDE_THINKS, [10.0, 1.0, 12.5, 50.0], None),
    ("claude-fable-5-1", CLAUDE_THINKS, [10.0, 0.25, 12.5, 50.0], None),
    ("claude-fable-5-2", CLAUDE_THINKS, [8.0, 0.2, 10.0, 40.0], None),
    ("grok-4.3", GROK_4_3, [1.25, 0.2, 1.25, 2.5], LONG_GROK),
    ("grok-4.5", GROK, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-4.5-build", Traits { estimated: true, ..GROK }, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-build-latest", GROK, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-4.6", GROK, [2.0, 0.5, 2.0, 6.0], LONG_GROK),
    ("grok-4.7", GROK, [2.0, 0.5, 2.0, 6.0], LONG_GROK),
    ("gpt-5.4", GPT_5, [2.5, 0.25, 2.5, 15.0], LONG_GPT),
    ("gpt-5.4-mini", Traits { context_window: 272_000, ..GPT_5 }, [0.75, 0.075, 0.75, 4.5], None),
    ("gpt-5.5", GPT_5, [5.0, 0.5, 5.0, 30.0], LONG_GPT),
    ("gpt-5.6", GPT_5, [5.0, 0.5, 6.25, 30.0], LONG_GPT),
    ("gpt-5.6-sol", GPT_5, [5.0, 0.5, 6.25, 30.0], LONG_GPT),
    ("gpt-5.6-terra", GPT_5, [2.0, 0.2, 2.5, 12.0], LONG_GPT),
    ("gpt-5.6-luna", GPT_5, [0.2, 0.02, 0.25, 1.2], LONG_GPT),
    ("gpt-6-astra", GPT_6_THINKS, [10.0, 1.0, 12.5, 50.0], LONG_GPT),
    ("gpt-6-sol", GPT_6, [2.0, 0.2, 2.5, 10.0], LONG_GPT),
    ("gpt-6-luna", GPT_6, [0.1, 0.01, 0.125, 0.5], LONG_GPT),
    ("gpt-6.1-terra", GPT_6, [1.0, 0.05, 1.25, 5.0], LONG_GPT),
    ("gpt-6.1-sol", GPT_6_THINKS, [2.0, 0.1, 2.5, 10.0], LONG_GPT),
    ("gpt-6.2-sol", GPT_6_THINKS, [2.0, 0.1, 2.5, 10.0], LONG_GPT),
    ("gpt-6.2-astra", GPT_6_THINKS, [8.0, 0.4, 10.0, 40.0], LONG_GPT),
];

pub fn ids<'a>() -> impl Iterator<Item = &'a str> {
    TABLE.iter().map(|(id, ..)| *id)
}

impl Traits {
    /// Of the model that a provider calls `name`, perhaps with a vendor before it or a date after it.
    pub fn of(name: &str) -> Self {
        let mut name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
        if name.starts_with("claude-") {
            name = name.replace('.', "-");
        }
        let is_date = |rest: &str| {
            rest.starts_with("-20") && rest.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
        };
        let row = TABLE
            .iter()
            .find(|(id, ..)| name.strip_prefix(id).is_some_and(|rest| rest.is_empty() || is_date(rest)));
        match row {
            Some(&(_, traits, [input, cache_read, cache_write, output], long_prompt)) => {
                Self { price: Some(Price { input, output, cache_read, cache_write, long_prompt }), ..traits }
            }
            None if name.starts_with("claude-") => Self { context_window: 200_000, ..UNKNOWN },
            None if name.starts_with("gpt-4") => Self { thinking: Some(Thinking::None), ..UNKNOWN },
            None => UNKNOWN,
        }
    }

    /// Applies a `[models]` entry. A price needs both input and output, from there or from the table.
    pub fn correct(&mut self, settings: &ModelSettings) {
        self.context_window = settings.context_window.unwrap_or(self.context_window);
        let fitting = self.max_output_tokens.map(|tokens| tokens.min(self.context_window.div_ceil(3)));
        self.max_output_tokens = settings.max_output_tokens.or(fitting);
        self.thinking = settings.thinking.or(self.thinking);
        let known = self.price;
        let input = settings.input_price.or(known.map(|price| price.input));
        let output = settings.output_price.or(known.map(|price| price.output));
        self.price = input.zip(output).map(|(input, output)| Price {
            input,
            output,
            cache_read: settings.cache_read_price.or(known.map(|price| price.cache_read)).unwrap_or(input),
            cache_write: settings.cache_write_price.or(known.map(|price| price.cache_write)).unwrap_or(input),
            long_prompt: known.and_then(|price| price.long_prompt),
        });
        self.estimated &= settings.input_price.is_none() || settings.output_price.is_none();
    }

    /// The level to send when `wanted` is chosen: the highest that the model takes up to it, else its lowest.
    pub fn effort(&self, wanted: Option<Effort>) -> Option<Effort> {
        let wanted = wanted.filter(|_| self.thinking != Some(Thinking::None))?;
        let fitting =
            |level: &&Effort| **level <= wanted && (**level > Effort::None || wanted == Effort::None);
        self.efforts.iter().rfind(fitting).or(self.efforts.iter().find(|level| **level > wanted)).copied()
    }
}
