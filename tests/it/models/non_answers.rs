//! Replies that are no answer.

use super::chat_stream;
use crate::support::*;

const WRITTEN_CALLS: [&str; 18] = [
    r#"{"name": "Bash", "arguments": {"command": "ls"}}"#,
    "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch",
    "I will make it.\n\n<function=bash>\n<parameter=command>\ntouch made\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>",
    "Let me look. <tool_call>bash\n<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    "<function_calls>\n<invoke name=\"read_file\">\n<parameter name=\"path\">a</parameter>\n</invoke>\n</function_calls>\nDone.",
    "[TOOL_CALLS]bash[ARGS]{\"command\": \"ls\"}",
    "[TOOL_CALLS] [{\"name\": \"bash\", \"arguments\": {}}]",
    "<|python_tag|>{\"name\": \"bash\", \"parameters\": {}}",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>bash\n```json\n{}\n```<｜tool▁call▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
    "<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{\"command\": \"ls\"}",
    "<minimax:tool_call>\n<invoke name=\"bash\">\n</invoke>\n</minimax:tool_call>",
    "{\"name\": \"bash\", \"arguments\": {\"command\": \"echo `date`\"}}",
    "I will run:\r\n{\r\n  \"type\": \"function\",\r\n  \"function\": {\"name\": \"bash\", \"arguments\": \"{}\"}\r\n}",
    "[bash(command=\"ls\")]",
    "<bash>\n<command>ls</command>\n</bash>",
    "<think>I should look.</think>\n<tool_call>{\"name\": \"bash\"}</tool_call>",
];

const ANSWERS: [&str; 9] = [
    "Qwen writes:\n\n```\n<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>\n```",
    "```json\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n```",
    "It is indented:\n\n    <function=bash>\n    </function>",
    "> <function=bash>\n> </function>",
    "The parser looks for `<function=bash>` (see parser.rs)",
    "<tool_call> is the tag that Qwen uses (see its template)",
    "{\"name\": \"Ada\", \"arguments\": 3}",
    "bash(1) describes it (see its manual)",
    "<think>Easy.</think>It is 4.",
];

#[test]
fn an_empty_reply_or_reasoning_alone_is_asked_for_again() {
    for protocol in Protocol::ALL {
        let script = [say(""), say(" \n").thinking("hm"), say("<think>hm</think>"), say("The answer.")];
        let run = World::new().prompt("go").protocol(protocol).script(script).run();
        assert_eq!(run.stdout, "The answer.\n");
        assert_has(&run.requests[1].latest, "was empty");
        assert_has(&run.requests[2].latest, "only reasoning");
    }
}

#[test]
fn a_model_that_never_answers_fails_the_run_with_the_reason() {
    let broken_off =
        chat_stream(json!({"content": "The fix is to"}), "insufficient_system_resource", json!(null));
    for (reply, reason) in [
        (say(""), "was empty"),
        (say("").thinking("hm"), "only reasoning"),
        (say(WRITTEN_CALLS[0]), "written as text"),
        (broken_off, "broke off the reply (insufficient_system_resource)"),
    ] {
        let world = World::new();
        world.model.fallback(reply);
        let first = together([say("Step one of two."), bash("true")]);
        let run = world
            .prompt("go")
            .protocol(Protocol::Chat)
            .args(["--output-format", "json"])
            .script([first])
            .exits(1);
        assert_has(run.json()["result"].as_str().unwrap(), reason);
        assert_eq!(run.requests.len(), 5);
    }
}

#[test]
fn a_call_written_as_text_is_never_the_answer_and_never_runs() {
    let world = World::new();
    let steps = WRITTEN_CALLS.into_iter().enumerate();
    let run = world.run(steps.flat_map(|(step, text)| [say(text), bash(&format!("echo {step}"))]));
    assert_eq!(run.results.len(), WRITTEN_CALLS.len(), "taken for an answer: {}", run.stdout);
    assert!(!world.exists("made"));
}

#[test]
fn an_answer_may_quote_a_call() {
    let world = World::new();
    for answer in ANSWERS {
        assert_eq!(world.run([say(answer)]).requests.len(), 1, "{answer}");
    }
}

#[test]
fn a_subagent_that_gives_no_answer_has_failed() {
    let world = World::new();
    world.model.route("CHILD", [say("")]);
    let run = world.run([call("subagent", json!({"prompt": "CHILD"}))]);
    assert!(run.results[0].is_error);
    assert_has(&run.results[0].text, "no answer");
}
