//! Errors in the words of the services that send them.

use serde_json::json;

use crate::model::complaint::{Complaint, Kind};

fn complaint(status: u16, code: &str, message: &str) -> Complaint {
    let body = json!({"error": {"type": code, "code": null, "message": message}});
    Complaint::parse((status != 200).then_some(status), &body.to_string())
}

#[test]
fn each_error_has_its_remedy() {
    let invalid = "invalid_request_error";
    for (status, code, message, kind) in [
        (400, invalid, "prompt is too long: 210000 tokens > 200000 maximum", Kind::Overflow(Some(200_000))),
        (
            400,
            invalid,
            "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000",
            Kind::LittleRoom(10_000),
        ),
        (
            400,
            "",
            "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
            Kind::Overflow(Some(131_072)),
        ),
        (400, "", "This model's maximum context length is 32,768 tokens.", Kind::Overflow(Some(32_768))),
        (
            400,
            "",
            "request (9000 tokens) exceeds the available context size (8192 tokens)",
            Kind::Overflow(Some(8192)),
        ),
        (200, "context_length_exceeded", "Your input exceeds the context window", Kind::Overflow(None)),
        (400, "", "prompt too long; exceeded max context length by 3 tokens", Kind::Overflow(None)),
        (400, "", "The number of tokens to keep is greater than the context length", Kind::Overflow(None)),
        (400, "", "Please reduce the length of the messages", Kind::Overflow(None)),
        (400, "", "Input is too long for requested model.", Kind::Overflow(None)),
        (
            400,
            "",
            "The count (9) exceeds the maximum number of tokens allowed (1048575).",
            Kind::Overflow(Some(1_048_575)),
        ),
        (
            400,
            "",
            "Your request exceeded model token limit: 262144 (requested: 9)",
            Kind::Overflow(Some(262_144)),
        ),
        (400, "", "Range of input length should be [1, 129024]", Kind::Overflow(Some(129_024))),
        (
            400,
            "",
            "It is longer than the model's context length (131072 tokens).",
            Kind::Overflow(Some(131_072)),
        ),
        (400, "", "Prompt exceeds max length", Kind::Overflow(None)),
        (
            429,
            "tokens",
            "Request too large for m (TPM): Limit 30000, Requested 36055.",
            Kind::Overflow(Some(30_000)),
        ),
        (
            413,
            "rate_limit_exceeded",
            "Request too large: Limit 8000, Requested 9000",
            Kind::Overflow(Some(8000)),
        ),
        (
            429,
            "tokens",
            "Rate limit reached (TPM): Limit 30000, Used 29000, Requested 2000.",
            Kind::Transient,
        ),
        (413, "request_too_large", "", Kind::TooLarge),
        (400, invalid, "messages.1.content.0: Invalid `signature` in `thinking` block", Kind::StaleReasoning),
        (400, "invalid_encrypted_content", "It could not be verified.", Kind::StaleReasoning),
        (400, invalid, "messages.2.content.0.image.source.base64: image exceeds 5 MB maximum", Kind::Image),
        (500, "server_error", "image input is not supported", Kind::Image),
        (404, "", "No endpoints found that support image input", Kind::Image),
        (400, invalid, "messages[1].content must be a string", Kind::Image),
        (429, "", "Too many images per minute", Kind::Transient),
        (429, "rate_limit_error", "", Kind::Transient),
        (400, "tool_use_failed", "Failed to call a function.", Kind::Transient),
        (408, "", "", Kind::Transient),
        (502, "", "<div style=background-image:x>", Kind::Transient),
        (529, "overloaded_error", "Overloaded", Kind::Transient),
        (200, "overloaded_error", "Overloaded", Kind::Transient),
        (200, invalid, "bad field", Kind::Other),
        (429, "insufficient_quota", "", Kind::Quota),
        (200, "insufficient_quota", "", Kind::Quota),
        (402, "", "", Kind::Quota),
        (401, "", "", Kind::BadKey),
        (400, "", "Incorrect API key provided", Kind::BadKey),
        (400, "", "Model not found: grok-9", Kind::NotFound),
        (403, "permission_error", "", Kind::Other),
        (500, "server_error", "tools param requires --jinja flag", Kind::Other),
    ] {
        assert_eq!(complaint(status, code, message).kind(true, true), kind, "{status} {code} {message}");
    }
}

#[test]
fn what_a_request_lacks_is_not_blamed() {
    assert_eq!(complaint(400, "", "bad image in `thinking` block").kind(false, false), Kind::Other);
}

#[test]
fn the_message_is_found_in_any_body() {
    for body in [
        r#"{"code":"invalid-argument","error":"Not now"}"#,
        r#"{"detail":"Not now"}"#,
        r#"[{"error":{"message":"Not now"}}]"#,
        "<html><head><title>Not now</title></head><body>…</body></html>",
        "Not now\n",
    ] {
        assert_eq!(Complaint::parse(Some(502), body).message, "Not now");
    }
}

#[test]
fn fields_beside_the_message_count() {
    let kind =
        |status, error| Complaint::parse(status, &json!({"error": error}).to_string()).kind(false, false);
    let capped =
        json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    assert_eq!(kind(Some(429), capped), Kind::Quota);
    assert_eq!(
        kind(Some(400), json!({"type": "exceed_context_size_error", "n_ctx": 4096})),
        Kind::Overflow(Some(4096))
    );
    assert_eq!(kind(None, json!({"code": 400, "message": "Token limit reached"})), Kind::Other);
    let relayed =
        json!({"code": 400, "message": "Provider returned error", "metadata": {"raw": "prompt is too long"}});
    assert_eq!(kind(None, relayed), Kind::Overflow(None));
}

#[test]
fn a_wait_is_read_from_the_message() {
    for (message, milliseconds) in [
        ("Please try again in 34.337s. Visit the limits page", Some(34_337)),
        ("Please try again in 20ms.", Some(20)),
        ("Please try again in 2m59.5s. Need more?", Some(179_500)),
        ("Please retry after 20 seconds.", Some(20_000)),
        ("Please retry in 1.5s", Some(1500)),
        ("Try again in a while", None),
    ] {
        assert_eq!(
            complaint(429, "", message).retry_after.map(|wait| wait.as_millis()),
            milliseconds,
            "{message}"
        );
    }
}
