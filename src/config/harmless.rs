//! The settings that a project may make without being trusted. Any other key needs trust, a new one too.

use super::document::Setting;

/// `has_private_model` says that the user's own model is a choice of where code goes, which a project
/// must not undo.
pub fn is_harmless(setting: &Setting, has_private_model: bool) -> bool {
    match setting.names()[..] {
        ["model"] | ["agents", _, "model"] => !has_private_model,
        ["effort" | "enable_subagent" | "attach_timeout_secs"]
        | ["disabled_agents" | "disabled_mcps" | "disabled_skills"]
        | ["agents", _]
        | ["agents", _, "variant"]
        | ["limits", "stream_idle_secs" | "heartbeat_secs"]
        | ["background", "max_concurrent" | "max_per_session" | "timeout_minutes"]
        | ["orchestration", "agents"]
        | ["memory", "enabled" | "max_index_lines" | "body_max_words" | "git_track"]
        | ["wave", "enabled"]
        | ["todo_enforcer", "enabled" | "cooldown_secs"]
        | ["auto_update", "show_startup_toast"] => true,
        // These only tighten.
        ["network"] => setting.value == false,
        ["permissions", "ask" | "deny" | "defaultMode"] => true,
        ["permissions", "allow"] | ["hooks", _] => setting.value.as_array().is_some_and(Vec::is_empty),
        // A table or list with nothing in it, such as the `"mcpServers": {}` of a new `.mcp.json`.
        [_] => matches!(setting.value.to_string().as_str(), "{}" | "[]"),
        _ => false,
    }
}

/// Whether `setting` is the user's alone to make, however far they trust the project.
pub fn is_users_alone(setting: &Setting) -> bool {
    setting.path == ["mask_secrets"]
}

/// Whether `setting` holds deny or ask rules for some hosts. They need no trust, but must not count as an
/// entry under `[hosts]`, which spares a remote the question before its first use.
pub fn is_hosts_rule(setting: &Setting) -> bool {
    matches!(setting.names()[..], ["hosts", _, "ask" | "deny"])
}

/// Whether `setting` can be applied without trust on top of the user's own, so that it only tightens.
pub fn can_only_tighten(setting: &Setting) -> bool {
    match setting.names()[..] {
        ["hosts", _, "access"] => setting.value != "full",
        ["hosts", _, "network"] => setting.value == false,
        _ => false,
    }
}
