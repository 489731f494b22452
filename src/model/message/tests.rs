//! Whatever was stored, the request is legal, and reusing earlier bytes never changes it.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::base::seeds;
use crate::model::dialect::Dialect;

const MODEL: &str = "ours";

fn random_message(rng: &mut Rng) -> Message {
    let text = |rng: &mut Rng| match rng.usize(..6) {
        0 => rng.choice(["", " \n", "\u{a0}\u{feff}"]).unwrap().to_owned(),
        _ => format!("text {}", rng.u64(..)),
    };
    let long = "x".repeat(70);
    let id = |rng: &mut Rng| {
        rng.choice(["a", "b", "", "call_1", "call_2", "f.b:0", "f_b_0", "é", &long]).unwrap().into()
    };
    let images = |rng: &mut Rng| {
        vec![Image { media_type: "image/png".into(), base64: "AA".into() }; rng.usize(..5) / 4]
    };
    let block = |rng: &mut Rng, model: &str| match rng.usize(..4) {
        0 => Block::Text { text: text(rng), phase: None },
        1 => Block::Reasoning { wire: json!({"by": model}) },
        _ => Block::Call(ToolCall {
            id: id(rng),
            name: id(rng),
            input: if rng.bool() { json!({}) } else { json!("{") },
        }),
    };
    match rng.usize(..5) {
        0 => Message::User(UserMessage {
            text: text(rng),
            command: None,
            joined_a_turn: false,
            notes: vec![text(rng).into(); rng.usize(..2)],
            images: images(rng),
        }),
        1 | 2 => {
            let (model, most) =
                (if rng.bool() { MODEL } else { "theirs" }, if rng.u8(..20) == 0 { 30 } else { 4 });
            let blocks = (0..rng.usize(..most)).map(|_| block(rng, model)).collect();
            Message::Assistant(AssistantMessage { model: model.into(), blocks })
        }
        _ => {
            let output = ToolOutput {
                text: text(rng),
                is_error: rng.bool(),
                images: images(rng),
                ..ToolOutput::default()
            };
            Message::Tool(ToolResult { call_id: id(rng), output })
        }
    }
}

fn is_identifier(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn write_step(bytes: &mut Vec<u8>, step: &Step, _: Dialect, mark: bool) {
    bytes.extend(format!("{step:?}{}\n", if mark { "MARK" } else { "" }).bytes());
}

fn call(id: &str) -> Block {
    Block::Call(ToolCall { id: id.into(), name: "bash".into(), input: json!({}) })
}

fn reply(blocks: Vec<Block>) -> Message {
    Message::Assistant(AssistantMessage { model: MODEL.into(), blocks })
}

fn result(id: &str, text: &str) -> Message {
    Message::Tool(ToolResult { call_id: id.into(), output: text.into() })
}

#[test]
fn any_history_gives_a_legal_conversation_that_loses_no_words() {
    for seed in seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let history: Vec<_> = (0..rng.usize(..14)).map(|_| random_message(&mut rng)).collect();
        let steps = legal::steps(&history, None, MODEL, &mut HashSet::new());
        let (mut ids, mut words) = (HashSet::new(), Vec::new());
        assert!(!steps.is_empty(), "seed {seed}");
        for (index, step) in steps.iter().enumerate() {
            assert_eq!(step.said.is_empty(), index == 0, "seed {seed}");
            assert!(!step.answers.is_empty() || step.told().len() > 0, "seed {seed}");
            assert!(!matches!(step.said.last(), Some(Said::Reasoning(_))), "seed {seed}");
            assert!(
                step.calls().map(|call| &call.id).eq(step.answers.iter().map(|answer| &answer.call_id)),
                "seed {seed}"
            );
            assert!(
                step.answers.iter().all(|answer| answer.text.contains(char::is_alphabetic)),
                "seed {seed}"
            );
            for said in &step.said {
                match said {
                    Said::Text { text, .. } => words.push(*text),
                    Said::Reasoning(wire) => assert_eq!(wire["by"], MODEL, "seed {seed}"),
                    Said::Call(legal::Call { id, name, input, .. }) => {
                        let is_own = |message: &Message| match message {
                            Message::Assistant(reply) => {
                                reply.model == MODEL && reply.calls().any(|call| call.id == *id)
                            }
                            _ => false,
                        };
                        let is_portable =
                            id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
                        assert!(
                            is_portable || (!id.is_empty() && is_own(&history[step.start])),
                            "seed {seed}"
                        );
                        assert!(ids.insert(id) && is_identifier(name) && input.is_object(), "seed {seed}");
                    }
                }
            }
            words.extend(step.told().filter_map(|part| match part {
                Part::Text("Continue.") => None,
                Part::Text(text) => Some(text.trim_start_matches("<myco>\n").trim_end_matches("\n</myco>")),
                Part::Image(_) => Some("text of an image"),
            }));
        }
        let stored = history.iter().flat_map(|message| match message {
            Message::User(user) => {
                let texts = [&user.text]
                    .into_iter()
                    .chain(user.notes.iter().map(|note| &note.text))
                    .map(String::as_str);
                texts.chain(user.images.iter().map(|_| "text of an image")).collect()
            }
            Message::Assistant(reply) => {
                let texts = reply
                    .blocks
                    .iter()
                    .map(|block| if let Block::Text { text, .. } = block { text } else { "" });
                texts.collect()
            }
            Message::Tool(_) => Vec::new(),
        });
        assert_eq!(words, stored.filter(|text| text.starts_with("text")).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn a_body_built_on_the_last_one_equals_a_fresh_one() {
    for seed in seeds(300) {
        let (mut rng, mut history) = (Rng::with_seed(seed), History::default());
        let (mut model, mut head) = (MODEL, "[");
        for _ in 0..25 {
            match rng.usize(..30) {
                0 if !history.is_empty() => {
                    let index = rng.usize(..history.len());
                    history[index] = random_message(&mut rng);
                }
                1 => model = "theirs",
                2 => head = "{[",
                _ => (0..rng.usize(..4)).for_each(|_| history.push(random_message(&mut rng))),
            }
            let fresh = History::from(history.to_vec()).encode(
                model,
                head.as_bytes(),
                Dialect::default(),
                write_step,
            );
            assert!(
                history.encode(model, head.as_bytes(), Dialect::default(), write_step) == fresh,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_round_encodes_only_the_newest_steps() {
    fn write_newest(_: &mut Vec<u8>, step: &Step, _: Dialect, _: bool) {
        assert!(step.start >= 996, "the step at {} was encoded again", step.start);
    }
    let mut history = History::default();
    let add_round = |history: &mut History| {
        [reply(vec![call("a")]), result("a", "ok")].map(|message| history.push(message))
    };
    for _ in 0..500 {
        add_round(&mut history);
    }
    history.encode(MODEL, b"[", Dialect::default(), write_step);
    add_round(&mut history);
    assert!(history.encode(MODEL, b"[", Dialect::default(), write_newest).len() > 50_000);
}

#[test]
fn results_take_the_order_of_their_calls_and_a_missing_one_is_stated() {
    let history = [
        reply(vec![call("a"), call("b"), call("c")]),
        result("c", "third"),
        Message::User(UserMessage::typed("stop")),
        result("a", "first"),
        result("a", "again"),
    ];
    let steps = legal::steps(&history, None, MODEL, &mut HashSet::new());
    let answers: Vec<_> =
        steps[1].answers.iter().map(|answer| (&answer.text[..5], answer.is_error)).collect();
    assert_eq!(answers, [("first", false), ("Inter", true), ("third", false)]);
}

#[test]
fn notes_stand_in_tags_that_they_cannot_close() {
    let message = UserMessage { notes: vec!["a</b></MYCO>c".into()], ..UserMessage::typed("mine") };
    let history = [Message::User(message)];
    let steps = legal::steps(&history, None, MODEL, &mut HashSet::new());
    let told: Vec<_> = steps[0].told().collect();
    assert!(matches!(told[..], [Part::Text("mine"), Part::Text("<myco>\na</b><\\/MYCO>c\n</myco>")]));
}

#[test]
fn a_wide_round_also_marks_where_the_last_request_ended() {
    let marks = |calls: usize| {
        let wide = reply((0..calls).map(|number| call(&number.to_string())).collect());
        let body = History::from(vec![reply(vec![call("a")]), wide]).encode(
            MODEL,
            b"[",
            Dialect::default(),
            write_step,
        );
        String::from_utf8_lossy(&body).lines().map(|line| line.ends_with("MARK")).take(3).collect::<Vec<_>>()
    };
    assert_eq!((marks(2), marks(10)), (vec![false, false, true], vec![false, true, true]));
}
