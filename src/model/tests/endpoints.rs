//! Which key would go where. Nothing here opens a connection.

use crate::config::{Protocol, ProviderSettings};
use crate::model::endpoint::{Credential, Endpoint};

fn resolve(provider: &str, settings: Option<&ProviderSettings>, env: &str) -> Endpoint {
    let env = env.split(' ').filter_map(|pair| pair.split_once('=')).collect();
    Endpoint::resolve(provider, settings, &env).unwrap()
}

/// The host, and the key that it would get.
fn route(provider: &str, settings: Option<&ProviderSettings>, env: &str) -> String {
    let endpoint = resolve(provider, settings, env);
    let key = if let Credential::Key { value, .. } = &endpoint.credential { value } else { "nothing" };
    format!("{} gets {key}", endpoint.url)
}

#[test]
fn variables_are_read_in_order() {
    let all = "XAI_API_KEY=x OPENAI_API_KEY=o ANTHROPIC_AUTH_TOKEN=t ANTHROPIC_API_KEY=a";
    let gateways = format!("{all} XAI_API_BASE_URL=http://x.test OPENAI_BASE_URL=http://o.test");
    for (provider, env, expected) in [
        ("xai", all, "api.x.ai gets x"),
        ("openai", all, "api.openai.com gets o"),
        ("anthropic", all, "api.anthropic.com gets t"),
        ("openrouter", all, "openrouter.ai gets nothing"),
        ("ollama", all, "localhost:11434 gets nothing"),
        ("xai", &gateways, "x.test gets x"),
        ("openai", &gateways, "o.test gets o"),
        ("xai", "OPENAI_BASE_URL=http://o.test ANTHROPIC_API_KEY=sk-ant-1", "o.test gets sk-ant-1"),
        ("xai", "OPENAI_BASE_URL=https://api.openai.com/v1 OPENAI_API_KEY=sk-1", "api.x.ai gets nothing"),
    ] {
        assert_eq!(route(provider, None, env), expected, "{env}");
    }
}

#[test]
fn a_vendors_host_never_gets_another_vendors_key() {
    for (provider, env, expected) in [
        ("xai", "ANTHROPIC_API_KEY=sk-ant-1 OPENAI_API_KEY=plain", "api.x.ai gets nothing"),
        ("xai", "XAI_API_KEY=sk-ant-1", "api.x.ai gets nothing"),
        ("xai", "XAI_API_KEY=sk-1", "api.x.ai gets nothing"),
        ("xai", "XAI_API_KEY=sk-proj-1 OPENAI_API_KEY=xai-1", "api.x.ai gets xai-1"),
        (
            "xai",
            "XAI_API_BASE_URL=https://EU.API.X.AI.:443/v1 OPENAI_API_KEY=o",
            "EU.API.X.AI.:443 gets nothing",
        ),
        ("xai", "XAI_API_BASE_URL=https://max.ai OPENAI_API_KEY=o", "max.ai gets o"),
        ("openai", "OPENAI_API_KEY=sk-or-1 ANTHROPIC_AUTH_TOKEN=sk-1", "api.openai.com gets nothing"),
        ("openai", "OPENAI_API_KEY=sk-1", "api.openai.com gets sk-1"),
        (
            "openai",
            "OPENAI_BASE_URL=https://openrouter.ai/api/v1 OPENAI_API_KEY=sk-or-1",
            "openrouter.ai gets sk-or-1",
        ),
        (
            "anthropic",
            "ANTHROPIC_AUTH_TOKEN=sk-or-1 ANTHROPIC_API_KEY=sk-ant-1",
            "api.anthropic.com gets sk-ant-1",
        ),
    ] {
        assert_eq!(route(provider, None, env), expected, "{env}");
    }
    let settings = ProviderSettings {
        base_url: Some("https://api.x.ai/v1".into()),
        api_key_env: Some("WORK_KEY".into()),
        ..ProviderSettings::default()
    };
    assert_eq!(route("work", Some(&settings), "WORK_KEY=sk-ant-1"), "api.x.ai gets nothing");
    assert_eq!(route("work", Some(&settings), "WORK_KEY=plain"), "api.x.ai gets plain");
}

#[test]
fn a_builtin_provider_keeps_what_its_config_leaves_out() {
    let settings =
        ProviderSettings { base_url: Some("http://gateway.test".into()), ..ProviderSettings::default() };
    assert_eq!(resolve("anthropic", Some(&settings), "").protocol, Protocol::Anthropic);
    assert_eq!(route("anthropic", Some(&settings), "ANTHROPIC_API_KEY=a"), "gateway.test gets a");
}

#[test]
fn a_base_url_may_end_as_people_paste_it() {
    for (base, url) in [
        ("http://g.test/", "http://g.test/v1/messages"),
        ("http://g.test/api/v1/", "http://g.test/api/v1/messages"),
        ("http://g.test/v1/messages", "http://g.test/v1/messages"),
        ("http://g.test/a?version=2", "http://g.test/a/v1/messages?version=2"),
    ] {
        assert_eq!(
            resolve("anthropic", None, &format!("ANTHROPIC_BASE_URL={base}")).url_of("/v1/messages"),
            url
        );
    }
}
