//! What myco knows of each model: its window, its prices and how it is asked to think.

use super::price::{Price, Surcharge};
use crate::config::Effort::{self, High, Low, Max, Medium, Xhigh};
use crate::config::{ModelSettings, Thinking};

#[derive(Debug, Clone, Copy)]
pub struct Traits {
    pub context_window: u64,
    /// Whether the window is the user's choice, which then holds whatever the price and the server say.
    pub is_window_configured: bool,
    /// The provider whose list price and window these are, if the model is in the table.
    pub maker: Option<&'static str>,
    /// The limit to ask for, where one is sent at all.
    pub max_output_tokens: Option<u64>,
    pub price: Option<Price>,
    pub estimated: bool,
    /// The name to ask for where a server does not know this one.
    pub other_name: Option<&'static str>,
    /// Whether its signed reasoning is valid only while everything before it stands unchanged.
    binds_reasoning: bool,
    /// `None` sends reasoning settings only when the user has chosen an effort.
    pub thinking: Option<Thinking>,
    pub thinking_off: ThinkingOff,
    /// In rising order.
    efforts: &'static [Effort],
}

/// How adaptive thinking is switched off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThinkingOff {
    Disabled,
    BetweenTools,
    Never,
}

const UNKNOWN: Traits = Traits {
    context_window: 128_000,
    is_window_configured: false,
    maker: None,
    max_output_tokens: None,
    price: None,
    estimated: false,
    other_name: None,
    binds_reasoning: false,
    thinking: None,
    thinking_off: ThinkingOff::Never,
    efforts: &Effort::ALL,
};

const LOW_TO_MAX: &[Effort] = &[Low, Medium, High, Xhigh, Max];

const CLAUDE: Traits = Traits {
    maker: Some("anthropic"),
    context_window: 1_000_000,
    max_output_tokens: Some(64_000),
    thinking: Some(Thinking::Adaptive),
    thinking_off: ThinkingOff::Disabled,
    efforts: LOW_TO_MAX,
    ..UNKNOWN
};
const CLAUDE_4_5: Traits = Traits { context_window: 200_000, thinking: Some(Thinking::Budget), ..CLAUDE };
const CLAUDE_4_6: Traits = Traits { efforts: &[Low, Medium, High, Max], ..CLAUDE };
const FABLE_5: Traits = Traits { thinking_off: ThinkingOff::Never, ..CLAUDE };
const HAIKU_5_5: Traits = Traits { binds_reasoning: true, ..CLAUDE };
const SONNET_5_5: Traits = Traits { thinking_off: ThinkingOff::BetweenTools, ..HAIKU_5_5 };
/// From Fable 5.1, Opus 5.5 and Sonnet 5.6 on.
const CLAUDE_LATER: Traits = Traits { binds_reasoning: true, ..FABLE_5 };

const GROK: Traits =
    Traits { maker: Some("xai"), context_window: 500_000, efforts: &[Low, Medium, High], ..UNKNOWN };
const GROK_BUILD: Traits = Traits { estimated: true, other_name: Some("grok-4.5"), ..GROK };
const GROK_4_6: Traits = Traits { efforts: &[Low, Medium, High, Xhigh], ..GROK };
const GROK_4_3: Traits =
    Traits { context_window: 1_000_000, efforts: &[Effort::None, Low, Medium, High], ..GROK };

/// The window is the most that the input may take.
const GPT_5: Traits = Traits {
    maker: Some("openai"),
    context_window: 922_000,
    thinking: Some(Thinking::Effort),
    efforts: &[Effort::None, Low, Medium, High, Xhigh],
    ..UNKNOWN
};
const GPT_6: Traits = Traits { efforts: &[Effort::None, Low, Medium, High, Xhigh, Max], ..GPT_5 };
const GPT_6_THINKS: Traits = Traits { efforts: LOW_TO_MAX, ..GPT_5 };
const GPT_SHORT: Traits = Traits { context_window: 272_000, ..GPT_5 };
const GPT_CODEX: Traits = Traits { efforts: &[Low, Medium, High, Xhigh], ..GPT_SHORT };

const GEMINI: Traits = Traits { efforts: &[Low, Medium, High], ..made_by("gemini", 1_048_576) };

const fn made_by(maker: &'static str, context_window: u64) -> Traits {
    Traits { maker: Some(maker), context_window, ..UNKNOWN }
}

const LONG_HAIKU: Option<Surcharge> = Some(Surcharge { above: 100_000, input: 5.0, output: 5.0 });
const LONG_GROK: Option<Surcharge> = Some(Surcharge { above: 200_000, input: 2.0, output: 2.0 });
const LONG_GPT: Option<Surcharge> = Some(Surcharge { above: 272_000, input: 2.0, output: 1.5 });
const LONG_GEMINI: Option<Surcharge> = Some(Surcharge { above: 200_000, input: 2.0, output: 1.5 });
const LONG_MINIMAX: Option<Surcharge> = Some(Surcharge { above: 512_000, input: 2.0, output: 2.0 });

/// The short names that Claude Code takes.
const SHORT_NAMES: [(&str, &str); 4] = [
    ("haiku", "claude-haiku-4-5"),
    ("sonnet", "claude-sonnet-5"),
    ("opus", "claude-opus-5"),
    ("fable", "claude-fable-5"),
];

/// Each model by its maker's name for it. Prices are for input, cache read, cache write and output.
static TABLE: &[(&str, Traits, [f64; 4], Option<Surcharge>)] = &[
    ("claude-haiku-4-5", CLAUDE_4_5, [1.0, 0.1, 1.25, 5.0], None),
    ("claude-haiku-5-5", HAIKU_5_5, [0.1, 0.01, 0.125, 0.5], LONG_HAIKU),
    ("claude-sonnet-4-6", CLAUDE_4_6, [3.0, 0.3, 3.75, 15.0], None),
    ("claude-sonnet-5", CLAUDE, [2.0, 0.2, 2.5, 10.0], None),
    ("claude-sonnet-5-5", SONNET_5_5, [2.0, 0.1, 2.5, 10.0], None),
    ("claude-sonnet-5-6", CLAUDE_LATER, [2.0, 0.1, 2.5, 10.0], None),
    ("claude-opus-4-5", CLAUDE_4_5, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-6", CLAUDE_4_6, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-7", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-4-8", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-5", CLAUDE, [5.0, 0.5, 6.25, 25.0], None),
    ("claude-opus-5-5", CLAUDE_LATER, [4.0, 0.2, 5.0, 20.0], None),
    ("claude-opus-5-6", Traits { estimated: true, ..CLAUDE_LATER }, [4.0, 0.2, 5.0, 20.0], None),
    ("claude-fable-5", FABLE_5, [10.0, 1.0, 12.5, 50.0], None),
    ("claude-fable-5-1", CLAUDE_LATER, [10.0, 0.25, 12.5, 50.0], None),
    ("claude-fable-5-2", CLAUDE_LATER, [8.0, 0.2, 10.0, 40.0], None),
    ("claude-mythos-5", FABLE_5, [10.0, 1.0, 12.5, 50.0], None),
    ("claude-mythos-5-1", CLAUDE_LATER, [10.0, 0.25, 12.5, 50.0], None),
    ("claude-mythos-5-2", CLAUDE_LATER, [8.0, 0.2, 10.0, 40.0], None),
    ("grok-4.3", GROK_4_3, [1.25, 0.2, 1.25, 2.5], LONG_GROK),
    ("grok-4.5", GROK, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-4.5-build", GROK_BUILD, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-build-latest", GROK, [2.0, 0.3, 2.0, 6.0], LONG_GROK),
    ("grok-4.6", GROK_4_6, [2.0, 0.5, 2.0, 6.0], LONG_GROK),
    ("grok-4.7", GROK_4_6, [2.0, 0.5, 2.0, 6.0], LONG_GROK),
    ("gpt-5.3-codex", GPT_CODEX, [1.75, 0.175, 1.75, 14.0], None),
    ("gpt-5.4", GPT_5, [2.5, 0.25, 2.5, 15.0], LONG_GPT),
    ("gpt-5.4-mini", GPT_SHORT, [0.75, 0.075, 0.75, 4.5], None),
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
    ("gpt-6.3-astra", GPT_6_THINKS, [8.0, 0.4, 10.0, 40.0], LONG_GPT),
    ("gemini-3.1-pro-preview", GEMINI, [2.0, 0.2, 2.0, 12.0], LONG_GEMINI),
    ("gemini-3.5-flash-lite", GEMINI, [0.3, 0.03, 0.3, 2.5], None),
    ("gemini-3.7-flash", GEMINI, [0.75, 0.075, 0.75, 3.75], None),
    ("gemini-3.8-flash", GEMINI, [0.75, 0.075, 0.75, 3.75], None),
    ("deepseek-flash", made_by("deepseek", 1_000_000), [0.3, 0.006, 0.3, 1.2], None),
    ("deepseek-v4-pro", made_by("deepseek", 1_000_000), [1.32, 0.044, 1.32, 3.96], None),
    ("kimi-k2.7-code", made_by("moonshot", 262_144), [0.95, 0.19, 0.95, 4.0], None),
    ("kimi-k3", made_by("moonshot", 1_048_576), [3.0, 0.3, 3.0, 15.0], None),
    ("kimi-k3.1-pro", made_by("moonshot", 1_048_576), [2.0, 0.2, 2.0, 10.0], None),
    // The coding plan is a subscription, so a price for tokens says only what they would have cost.
    ("glm-5.3", Traits { estimated: true, ..made_by("zai", 1_000_000) }, [1.4, 0.26, 1.4, 4.4], None),
    ("glm-5.4", Traits { estimated: true, ..made_by("zai", 1_000_000) }, [1.4, 0.26, 1.4, 4.4], None),
    ("MiniMax-M3", made_by("minimax", 1_000_000), [0.3, 0.06, 0.3, 1.2], LONG_MINIMAX),
    ("openai/gpt-oss-120b", made_by("groq", 131_072), [0.33, 0.165, 0.33, 0.71], None),
    ("mistral-medium-latest", made_by("mistral", 262_144), [1.5, 0.15, 1.5, 7.5], None),
    ("mistral-large-latest", made_by("mistral", 1_048_576), [0.7, 0.07, 0.7, 2.1], None),
];

/// The names in the table of the models that `provider` makes.
pub fn names_at(provider: &str) -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(move |(_, traits, ..)| traits.maker == Some(provider)).map(|(name, ..)| *name)
}

/// The id that a short name such as `sonnet` or `opus[1m]` stands for. Any other id stays as it is.
pub fn full_name(id: &str) -> &str {
    // Claude Code asks for the long window with this suffix. These models need no asking.
    let id = id.strip_suffix("[1m]").or(id.strip_suffix("[1M]")).unwrap_or(id);
    SHORT_NAMES.iter().find(|(short, _)| short.eq_ignore_ascii_case(id)).map_or(id, |(_, full)| full)
}

/// Whether the model refuses its own signed reasoning once anything before that has changed.
pub fn binds_reasoning(id: &str) -> bool {
    Traits::of(id).binds_reasoning
}

/// A model's name without what routers and clouds put around it. `anthropic/claude-haiku-4.5`,
/// `us.anthropic.claude-haiku-4-5-v1:0` and `claude-haiku-4-5@20251001` are all `claude-haiku-4-5`.
pub fn bare_name(name: &str) -> String {
    let lowercase = name.to_ascii_lowercase();
    let mut name = lowercase.as_str();
    for before in ["/", "anthropic.", "openai."] {
        name = name.rsplit_once(before).map_or(name, |(_, rest)| rest);
    }
    name = name.split('@').next().unwrap_or(name);
    for after in ["-v1:0", "-v1"] {
        name = name.strip_suffix(after).unwrap_or(name);
    }
    if name.starts_with("claude-") { name.replace('.', "-") } else { name.into() }
}

/// Whether `name` is `known`, perhaps with a date or `-latest` after it.
fn is_version_of(name: &str, known: &str) -> bool {
    let known = known.rsplit('/').next().unwrap_or(known);
    let Some((start, rest)) = name.split_at_checked(known.len()) else { return false };
    let is_date = rest.starts_with("-20") && rest.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    start.eq_ignore_ascii_case(known) && (rest.is_empty() || rest == "-latest" || is_date)
}

impl Traits {
    /// Of the model that some provider calls `name`.
    pub fn of(name: &str) -> Self {
        let name = bare_name(name);
        match TABLE.iter().find(|(known, ..)| is_version_of(&name, known)) {
            Some(&(_, traits, [input, cache_read, cache_write, output], long_prompt)) => {
                Self { price: Some(Price { input, output, cache_read, cache_write, long_prompt }), ..traits }
            }
            // A Claude that the table lacks is most likely a newer one.
            None if name.starts_with("claude-") => {
                Self { context_window: 200_000, binds_reasoning: true, ..UNKNOWN }
            }
            None if name.starts_with("gpt-4") => Self { thinking: Some(Thinking::None), ..UNKNOWN },
            None => UNKNOWN,
        }
    }

    /// Applies a `[models]` entry.
    pub fn correct(&mut self, settings: &ModelSettings) {
        if let Some(window) = settings.context_window {
            self.context_window = window;
            self.is_window_configured = true;
        }
        // The reply must leave most of a small window to the prompt.
        let fitting = self.max_output_tokens.map(|tokens| tokens.min(self.context_window.div_ceil(3)));
        self.max_output_tokens = settings.max_output_tokens.or(fitting);
        self.thinking = settings.thinking.or(self.thinking);
        self.price = corrected_price(self.price, settings);
        if settings.input_price.is_some() && settings.output_price.is_some() {
            self.estimated = false;
        }
    }

    /// The level to send when `wanted` is chosen: the highest that the model takes up to it, else its lowest.
    pub fn effort(&self, wanted: Option<Effort>) -> Option<Effort> {
        let wanted = wanted?;
        if self.thinking == Some(Thinking::None) {
            return None;
        }
        // Whoever asks for a little thinking does not want it switched off.
        let levels =
            || self.efforts.iter().copied().filter(|level| *level > Effort::None || wanted == Effort::None);
        levels().rfind(|level| *level <= wanted).or_else(|| levels().next())
    }
}

/// A price needs both input and output, from the settings or from the table.
fn corrected_price(known: Option<Price>, settings: &ModelSettings) -> Option<Price> {
    let input = settings.input_price.or(known.map(|price| price.input))?;
    let output = settings.output_price.or(known.map(|price| price.output))?;
    Some(Price {
        input,
        output,
        cache_read: settings.cache_read_price.or(known.map(|price| price.cache_read)).unwrap_or(input),
        cache_write: settings.cache_write_price.or(known.map(|price| price.cache_write)).unwrap_or(input),
        long_prompt: known.and_then(|price| price.long_prompt),
    })
}
