//! Which key would go where. Nothing here opens a connection.

use crate::config::{Protocol, ProviderSettings};
use crate::model::credential::Credential;
use crate::model::endpoint::{Endpoint, Sources};

fn resolve(provider: &str, settings: Option<&ProviderSettings>, env: &str) -> Endpoint {
    try_resolve(&format!("{provider}/"), settings, env).unwrap()
}

fn try_resolve(id: &str, settings: Option<&ProviderSettings>, env: &str) -> anyhow::Result<Endpoint> {
    let env = &env.split(' ').filter_map(|pair| pair.split_once('=')).collect();
    let (provider, model) = id.split_once('/').unwrap();
    Endpoint::resolve(provider, model, &Sources { settings, env, shell_env: env, stored_key: None })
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

#[test]
fn a_vendor_that_imitates_another_takes_its_own_key_from_that_ones_variable() {
    let deepseek = "OPENAI_BASE_URL=https://api.deepseek.com";
    assert_eq!(
        route("openai", None, &format!("{deepseek} OPENAI_API_KEY=sk-1")),
        "api.deepseek.com gets sk-1"
    );
    let foreign = format!("{deepseek} ANTHROPIC_API_KEY=sk-ant-1");
    assert_eq!(route("openai", None, &foreign), "api.deepseek.com gets nothing");
    assert_eq!(route("groq", None, "GROQ_API_KEY=AIza1"), "api.groq.com gets nothing");
}

#[test]
fn each_cloud_model_has_its_address() {
    let vertex = "ANTHROPIC_VERTEX_PROJECT_ID=p";
    let model = "publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict";
    for (id, env, url) in [
        ("bedrock/anthropic.claude-sonnet-5", "", "https://bedrock-mantle.us-east-1.api.aws/anthropic"),
        (
            "bedrock/eu.anthropic.claude-opus-5",
            "AWS_REGION=eu-west-1",
            "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic",
        ),
        (
            "bedrock/openai.gpt-5.5",
            "AWS_DEFAULT_REGION=us-west-2",
            "https://bedrock-mantle.us-west-2.api.aws/openai/v1",
        ),
        ("azure/mine", "AZURE_OPENAI_RESOURCE_NAME=r", "https://r.openai.azure.com/openai/v1"),
        (
            "azure/mine",
            "AZURE_OPENAI_ENDPOINT=https://r.openai.azure.com/",
            "https://r.openai.azure.com/openai/v1",
        ),
        ("azure/claude-opus-5", "ANTHROPIC_FOUNDRY_RESOURCE=r", "https://r.services.ai.azure.com/anthropic"),
        (
            "vertex/claude-haiku-4-5@20251001",
            &format!("{vertex} CLOUD_ML_REGION=us-east5"),
            &format!("https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/{model}"),
        ),
        (
            "vertex/claude-haiku-4-5@20251001",
            &format!("{vertex} CLOUD_ML_REGION=global"),
            &format!("https://aiplatform.googleapis.com/v1/projects/p/locations/global/{model}"),
        ),
    ] {
        let endpoint = try_resolve(id, None, env).unwrap();
        assert_eq!(endpoint.url_of(endpoint.path.as_deref().unwrap_or_default()), url);
    }
}

#[test]
fn a_cloud_without_its_variables_names_them() {
    for (id, env, wanted) in [
        ("azure/mine", "", "AZURE_OPENAI_RESOURCE_NAME"),
        ("vertex/claude-sonnet-5", "", "ANTHROPIC_VERTEX_PROJECT_ID"),
        (
            "bedrock/anthropic.claude-sonnet-5",
            "AWS_REGION=elsewhere.test/",
            "AWS_REGION must be a plain name",
        ),
    ] {
        let error = try_resolve(id, None, env).err().unwrap().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}
