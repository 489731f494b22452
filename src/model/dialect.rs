//! The ways in which servers differ from the protocol that they speak.
//!
//! A model starts with the quirks that are known of its provider and its family. A server that refuses a
//! request teaches the rest, so a model behind a gateway, under any name, costs one refused request at most.

use super::table;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    RefusesCacheKey,
    RefusesCacheControl,
    RefusesStreamOptions,
    RefusesReasoningSummary,
    RefusesEncryptedReasoning,
    /// It refuses the beta header that has a tool's input streamed as it is written.
    RefusesInputStreaming,
    /// It refuses to get back the reasoning that it sent.
    RefusesOwnReasoning,
    RefusesUnsignedThinking,
    RefusesUserAfterResult,
    /// Every reply in the history needs `reasoning_content`, if only an empty one.
    NeedsReasoning,
    /// Every reply with calls needs a thought signature, if only a placeholder.
    NeedsSignature,
    /// The output limit must be called `max_completion_tokens`.
    NeedsNewLimitName,
    /// The model is named in the URL, and the body has the protocol's version in its place.
    NamesModelInUrl,
    /// It does not know the model's name, so it is asked for the one that the table gives instead.
    NeedsOtherName,
}

/// A set of quirks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dialect(u16);

const OF_PROVIDERS: &[(&str, &[Quirk])] = &[
    ("gemini", &[Quirk::RefusesCacheKey, Quirk::NeedsSignature]),
    ("groq", &[Quirk::RefusesCacheKey]),
    ("mistral", &[Quirk::RefusesUserAfterResult]),
    ("deepseek", &[Quirk::NeedsReasoning]),
    ("vertex", &[Quirk::NamesModelInUrl]),
];

/// By the start of the model's name, whoever serves it.
const OF_FAMILIES: &[(&str, Quirk)] = &[
    ("claude", Quirk::RefusesUnsignedThinking),
    ("deepseek-v4", Quirk::NeedsReasoning),
    ("kimi-k3", Quirk::NeedsReasoning),
    ("mimo", Quirk::NeedsReasoning),
    ("mistral", Quirk::RefusesUserAfterResult),
    ("devstral", Quirk::RefusesUserAfterResult),
    ("magistral", Quirk::RefusesUserAfterResult),
    ("ministral", Quirk::RefusesUserAfterResult),
    ("codestral", Quirk::RefusesUserAfterResult),
    ("gpt-5", Quirk::NeedsNewLimitName),
    ("gpt-6", Quirk::NeedsNewLimitName),
];

/// By a phrase of the refusal, in lower case.
const OF_REFUSALS: &[(&str, Quirk)] = &[
    ("prompt_cache_key", Quirk::RefusesCacheKey),
    ("cache_control", Quirk::RefusesCacheControl),
    ("stream_options", Quirk::RefusesStreamOptions),
    ("reasoning.summary", Quirk::RefusesReasoningSummary),
    ("reasoning summaries", Quirk::RefusesReasoningSummary),
    ("reasoning.encrypted_content", Quirk::RefusesEncryptedReasoning),
    ("encrypted content is not supported", Quirk::RefusesEncryptedReasoning),
    ("anthropic-beta", Quirk::RefusesInputStreaming),
    ("beta flag", Quirk::RefusesInputStreaming),
    ("fine-grained-tool-streaming", Quirk::RefusesInputStreaming),
    ("'reasoning' is unsupported", Quirk::RefusesOwnReasoning),
    ("'reasoning_content' is unsupported", Quirk::RefusesOwnReasoning),
    ("after role 'tool'", Quirk::RefusesUserAfterResult),
    ("invalid_request_message_order", Quirk::RefusesUserAfterResult),
    ("roles must alternate", Quirk::RefusesUserAfterResult),
    ("must be passed back", Quirk::NeedsReasoning),
    ("reasoning_content is missing", Quirk::NeedsReasoning),
    ("missing `reasoning_content`", Quirk::NeedsReasoning),
    ("missing a thought_signature", Quirk::NeedsSignature),
    ("missing a `thought_signature`", Quirk::NeedsSignature),
    ("use 'max_completion_tokens'", Quirk::NeedsNewLimitName),
];

impl Dialect {
    /// What is known before any request to the model that `provider` calls `name`.
    pub fn known(provider: &str, name: &str) -> Self {
        let mut dialect = Self::default();
        for (_, quirks) in OF_PROVIDERS.iter().filter(|(known, _)| *known == provider) {
            for quirk in *quirks {
                dialect.add(*quirk);
            }
        }
        let name = table::bare_name(name);
        for (_, quirk) in OF_FAMILIES.iter().filter(|(family, _)| name.starts_with(family)) {
            dialect.add(*quirk);
        }
        dialect
    }

    /// The quirks that a refusal in lower case speaks of.
    pub fn shown_by(refusal: &str) -> impl Iterator<Item = Quirk> {
        OF_REFUSALS.iter().filter(move |(phrase, _)| refusal.contains(phrase)).map(|(_, quirk)| *quirk)
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & (1 << quirk as u16) != 0
    }

    pub fn add(&mut self, quirk: Quirk) {
        self.0 |= 1 << quirk as u16;
    }
}
