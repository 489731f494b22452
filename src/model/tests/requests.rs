//! What each model is told of thinking, and what it costs.

use serde_json::{Value, json};

use crate::config::Effort::{self, High, Low, Max, Minimal, Xhigh};
use crate::config::ModelSettings;
use crate::model::dialect::Dialect;
use crate::model::message::{History, Usage};
use crate::model::table::Traits;
use crate::model::wire::{Ask, Wire};
use crate::model::{Purpose, Request, anthropic, chat, responses};

const OFF: Option<Effort> = Some(Effort::None);

fn body(wire: &Wire, name: &str, effort: Option<Effort>) -> Value {
    let history = History::default();
    let request = Request {
        system: "s",
        tools: &[],
        history: &history,
        effort,
        cache_key: "k",
        purpose: Purpose::SummaryWithoutCalls,
    };
    let dialect = Dialect::default();
    let ask = Ask { request: &request, name, traits: &Traits::of(name), room: None, dialect };
    serde_json::from_slice(&history.encode(name, &(wire.head)(&ask), dialect, wire.step)).unwrap()
}

fn cost(traits: Traits, [input, read, written, output]: [u64; 4]) -> Option<String> {
    let usage = Usage {
        input_tokens: input,
        output_tokens: output,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    };
    traits.price.map(|price| format!("{:.4}", price.of(&usage)))
}

#[test]
fn claude_is_asked_to_think_only_in_ways_it_accepts() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (name, effort, thinking, level) in [
        ("claude-haiku-4-5", None, &json!(null), None),
        ("claude-haiku-4-5-20251001", Some(High), &json!({"type": "enabled", "budget_tokens": 8192}), None),
        ("claude-haiku-4-5", Some(Max), &json!({"type": "enabled", "budget_tokens": 32_000}), None),
        ("claude-haiku-4-5@20251001", Some(Low), &json!({"type": "enabled", "budget_tokens": 2048}), None),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", OFF, &json!(null), None),
        ("us.anthropic.claude-opus-4-6-v1", None, &adaptive, None),
        ("claude-sonnet-4-6", Some(Xhigh), &adaptive, Some("high")),
        ("claude-opus-4-8", None, &adaptive, None),
        ("claude-sonnet-5", Some(Minimal), &adaptive, Some("low")),
        ("claude-opus-5", OFF, &json!({"type": "disabled"}), None),
        ("claude-sonnet-5-5", OFF, &json!({"type": "between_tools"}), None),
        ("claude-fable-5", OFF, &adaptive, Some("low")),
        ("claude-unheard-of", None, &json!(null), None),
        ("claude-unheard-of", Some(Max), &adaptive, Some("max")),
    ] {
        let body = body(&anthropic::WIRE, name, effort);
        assert_eq!(
            (&body["thinking"], body["output_config"]["effort"].as_str()),
            (thinking, level),
            "{name}"
        );
        assert!(body.get("tools").is_none() && body.get("tool_choice").is_none());
    }
}

#[test]
fn other_models_get_the_nearest_effort_they_take() {
    for (name, effort, reasoning) in [
        ("grok-4.5-build", None, json!(null)),
        ("grok-4.5", Some(Max), json!({"effort": "high"})),
        ("grok-4.7-latest", Some(Max), json!({"effort": "xhigh"})),
        ("gpt-5.5", None, json!({"summary": "auto"})),
        ("gpt-5.5", Some(Minimal), json!({"effort": "low", "summary": "auto"})),
        ("gpt-5.5-2026-04-23", OFF, json!({"effort": "none", "summary": "auto"})),
        ("gpt-6-astra", OFF, json!({"effort": "low", "summary": "auto"})),
        ("gpt-4.1", Some(High), json!(null)),
    ] {
        let body = body(&responses::WIRE, name, effort);
        assert_eq!(body["reasoning"], reasoning, "{name}");
        assert_eq!(body["include"].is_null(), name == "gpt-4.1");
    }
    assert!(body(&chat::WIRE, "qwen3", None).get("reasoning_effort").is_none());
    assert_eq!(body(&chat::WIRE, "qwen3", Some(Low))["reasoning_effort"], "low");
    assert_eq!(
        body(&chat::WIRE, "anthropic/claude-opus-4.8", None)["cache_control"],
        json!({"type": "ephemeral"})
    );
}

#[test]
fn cost_follows_the_cache_and_the_length_of_the_prompt() {
    assert_eq!(cost(Traits::of("claude-sonnet-5"), [1000, 100_000, 10_000, 2000]).unwrap(), "0.0670");
    assert_eq!(cost(Traits::of("gpt-5.5"), [272_000, 0, 0, 1000]).unwrap(), "1.3900");
    assert_eq!(cost(Traits::of("gpt-5.5"), [272_000, 1000, 0, 1000]).unwrap(), "2.7660");
    assert_eq!(cost(Traits::of("claude-sonnet-5-9"), [1, 1, 1, 1]), None);
}

#[test]
fn a_price_needs_both_input_and_output() {
    let mut traits = Traits::of("qwen3");
    let mut settings = ModelSettings { input_price: Some(1.0), ..ModelSettings::default() };
    traits.correct(&settings);
    assert!(traits.price.is_none());
    settings.output_price = Some(3.0);
    traits.correct(&settings);
    assert_eq!(cost(traits, [1000, 1000, 0, 1000]).unwrap(), "0.0050");
}
