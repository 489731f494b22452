//! The providers that need no config: where each is, and which variables hold its key.

use super::Protocol;

/// One way into a provider. A provider that speaks several protocols has a row for each.
pub struct BuiltIn {
    pub name: &'static str,
    /// The row serves the models whose names begin with one of these. With none, it serves the rest.
    pub serves: &'static [&'static str],
    /// The model for a user who has this row's key and chose none.
    pub default_model: Option<&'static str>,
    pub protocol: Protocol,
    /// Base URLs, in which `{NAME}` stands for a variable. The first whose variables are all set is used.
    pub addresses: &'static [&'static str],
    /// Another provider's variable, whose gateway is used where this row's own variable is not set.
    pub borrowed_address: Option<&'static str>,
    /// In place of the protocol's usual path. They are chosen as addresses are, and `{model}` is the model.
    pub paths: &'static [&'static str],
    /// The variables that may hold its key, in order.
    pub keys: &'static [&'static str],
    /// Other providers' variables, which are tried after those.
    pub borrowed_keys: &'static [&'static str],
    /// Prints a key where no other is found.
    pub key_command: Option<&'static str>,
    /// The headers that carry the key, where they are not the protocol's usual one.
    pub key_headers: &'static [&'static str],
    /// Variables that the vendor's own SDK turns into headers.
    pub header_variables: &'static [HeaderVariable],
    /// The domain that belongs to the vendor alone.
    pub domain: Option<&'static str>,
    /// How the keys begin that only this vendor issues.
    pub key_prefixes: &'static [&'static str],
    /// The start of the variables that are taken to hold this vendor's keys. Many services ask their users
    /// to put a key in `OPENAI_API_KEY`, so only a vendor that has a prefix here refuses another's variable.
    pub variable_prefix: Option<&'static str>,
    /// Whether `GET /models` lists the models that a key can use.
    pub lists_models: bool,
    /// Whether each reply says what it cost.
    pub states_cost: bool,
    /// Whether a key can be had by signing in with a browser.
    pub has_browser_login: bool,
    /// Set for a server that drops the start of a long prompt without an error.
    pub silent_window: Option<SilentWindow>,
}

pub enum HeaderVariable {
    /// It holds one `Name: value` a line.
    Lines(&'static str),
    One {
        variable: &'static str,
        header: &'static str,
    },
}

pub struct SilentWindow {
    /// The window that is assumed until the server has said what it is.
    pub guess: u64,
    /// The path, from the server's root, that lists the loaded models with their windows.
    pub path: &'static str,
    pub remedy: &'static str,
}

const PLAIN: BuiltIn = BuiltIn {
    name: "",
    serves: &[],
    default_model: None,
    protocol: Protocol::Chat,
    addresses: &[],
    borrowed_address: None,
    paths: &[],
    keys: &[],
    borrowed_keys: &[],
    key_command: None,
    key_headers: &[],
    header_variables: &[],
    domain: None,
    key_prefixes: &[],
    variable_prefix: None,
    lists_models: true,
    states_cost: false,
    has_browser_login: false,
    silent_window: None,
};

const BEDROCK: BuiltIn = BuiltIn {
    name: "bedrock",
    protocol: Protocol::Anthropic,
    keys: &["AWS_BEARER_TOKEN_BEDROCK"],
    key_headers: &["authorization"],
    lists_models: false,
    ..PLAIN
};

/// In the order in which they are tried when no model is chosen.
pub static BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: "xai",
        default_model: Some("grok-4.5-build"),
        protocol: Protocol::Responses,
        addresses: &["{XAI_API_BASE_URL}", "https://api.x.ai/v1"],
        borrowed_address: Some("OPENAI_BASE_URL"),
        keys: &["XAI_API_KEY"],
        borrowed_keys: &["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
        domain: Some("x.ai"),
        key_prefixes: &["xai-"],
        variable_prefix: Some("XAI_"),
        ..PLAIN
    },
    BuiltIn {
        name: "anthropic",
        default_model: Some("claude-sonnet-5"),
        protocol: Protocol::Anthropic,
        addresses: &["{ANTHROPIC_BASE_URL}", "https://api.anthropic.com"],
        keys: &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
        header_variables: &[HeaderVariable::Lines("ANTHROPIC_CUSTOM_HEADERS")],
        domain: Some("anthropic.com"),
        key_prefixes: &["sk-ant-"],
        variable_prefix: Some("ANTHROPIC_"),
        ..PLAIN
    },
    BuiltIn {
        name: "openai",
        default_model: Some("gpt-5.5"),
        protocol: Protocol::Responses,
        addresses: &["{OPENAI_BASE_URL}", "https://api.openai.com/v1"],
        borrowed_address: Some("XAI_API_BASE_URL"),
        keys: &["OPENAI_API_KEY"],
        borrowed_keys: &["XAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
        header_variables: &[
            HeaderVariable::One { variable: "OPENAI_ORG_ID", header: "openai-organization" },
            HeaderVariable::One { variable: "OPENAI_PROJECT_ID", header: "openai-project" },
            HeaderVariable::Lines("OPENAI_CUSTOM_HEADERS"),
        ],
        domain: Some("openai.com"),
        key_prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        variable_prefix: Some("OPENAI_"),
        ..PLAIN
    },
    BuiltIn {
        name: "openrouter",
        default_model: Some("anthropic/claude-sonnet-5"),
        addresses: &["https://openrouter.ai/api/v1"],
        keys: &["OPENROUTER_API_KEY"],
        domain: Some("openrouter.ai"),
        key_prefixes: &["sk-or-"],
        variable_prefix: Some("OPENROUTER_"),
        states_cost: true,
        has_browser_login: true,
        ..PLAIN
    },
    BuiltIn {
        name: "gemini",
        default_model: Some("gemini-3.8-flash"),
        addresses: &["https://generativelanguage.googleapis.com/v1beta/openai"],
        keys: &["GEMINI_API_KEY"],
        domain: Some("generativelanguage.googleapis.com"),
        key_prefixes: &["AIza"],
        ..PLAIN
    },
    BuiltIn {
        name: "deepseek",
        default_model: Some("deepseek-v4-pro"),
        addresses: &["https://api.deepseek.com"],
        keys: &["DEEPSEEK_API_KEY"],
        domain: Some("deepseek.com"),
        ..PLAIN
    },
    BuiltIn {
        name: "moonshot",
        default_model: Some("kimi-k3"),
        addresses: &["https://api.moonshot.ai/v1"],
        keys: &["MOONSHOT_API_KEY"],
        domain: Some("moonshot.ai"),
        ..PLAIN
    },
    BuiltIn {
        name: "zai",
        default_model: Some("glm-5.3"),
        addresses: &["https://api.z.ai/api/coding/paas/v4"],
        keys: &["ZAI_API_KEY"],
        domain: Some("z.ai"),
        ..PLAIN
    },
    BuiltIn {
        name: "minimax",
        default_model: Some("MiniMax-M3"),
        protocol: Protocol::Anthropic,
        addresses: &["https://api.minimax.io/anthropic"],
        keys: &["MINIMAX_API_KEY"],
        domain: Some("minimax.io"),
        ..PLAIN
    },
    BuiltIn {
        name: "groq",
        default_model: Some("openai/gpt-oss-120b"),
        addresses: &["https://api.groq.com/openai/v1"],
        keys: &["GROQ_API_KEY"],
        domain: Some("groq.com"),
        key_prefixes: &["gsk_"],
        ..PLAIN
    },
    BuiltIn {
        name: "mistral",
        default_model: Some("mistral-medium-latest"),
        addresses: &["https://api.mistral.ai/v1"],
        keys: &["MISTRAL_API_KEY"],
        domain: Some("mistral.ai"),
        ..PLAIN
    },
    BuiltIn {
        default_model: Some("anthropic.claude-sonnet-5"),
        addresses: &[
            "{ANTHROPIC_BEDROCK_MANTLE_BASE_URL}",
            "https://bedrock-mantle.{AWS_REGION}.api.aws/anthropic",
            "https://bedrock-mantle.{AWS_DEFAULT_REGION}.api.aws/anthropic",
            "https://bedrock-mantle.us-east-1.api.aws/anthropic",
        ],
        ..BEDROCK
    },
    // Names that begin with a part of the world are inference profiles, which Bedrock's runtime serves.
    BuiltIn {
        serves: &["global.", "us.", "us-gov.", "eu.", "apac.", "jp.", "au.", "arn:"],
        addresses: &[
            "https://bedrock-runtime.{AWS_REGION}.amazonaws.com/anthropic",
            "https://bedrock-runtime.{AWS_DEFAULT_REGION}.amazonaws.com/anthropic",
            "https://bedrock-runtime.us-east-1.amazonaws.com/anthropic",
        ],
        ..BEDROCK
    },
    BuiltIn {
        serves: &["openai."],
        protocol: Protocol::Responses,
        addresses: &[
            "https://bedrock-mantle.{AWS_REGION}.api.aws/openai/v1",
            "https://bedrock-mantle.{AWS_DEFAULT_REGION}.api.aws/openai/v1",
            "https://bedrock-mantle.us-east-1.api.aws/openai/v1",
        ],
        ..BEDROCK
    },
    BuiltIn {
        name: "azure",
        default_model: Some("gpt-5.5"),
        protocol: Protocol::Responses,
        addresses: &[
            "{AZURE_OPENAI_BASE_URL}",
            "{AZURE_OPENAI_ENDPOINT}/openai/v1",
            "https://{AZURE_OPENAI_RESOURCE_NAME}.openai.azure.com/openai/v1",
        ],
        keys: &["AZURE_OPENAI_API_KEY"],
        // It lists the models that could be deployed, not the deployments.
        lists_models: false,
        ..PLAIN
    },
    BuiltIn {
        name: "azure",
        serves: &["claude-"],
        default_model: Some("claude-sonnet-5"),
        protocol: Protocol::Anthropic,
        addresses: &[
            "{ANTHROPIC_FOUNDRY_BASE_URL}",
            "https://{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com/anthropic",
        ],
        keys: &["ANTHROPIC_FOUNDRY_API_KEY"],
        key_headers: &["x-api-key", "api-key"],
        lists_models: false,
        ..PLAIN
    },
    BuiltIn {
        name: "vertex",
        default_model: Some("claude-sonnet-5"),
        protocol: Protocol::Anthropic,
        addresses: &[
            "{ANTHROPIC_VERTEX_BASE_URL}",
            "https://{CLOUD_ML_REGION}-aiplatform.googleapis.com/v1",
            "https://aiplatform.googleapis.com/v1",
        ],
        paths: &[
            "/projects/{ANTHROPIC_VERTEX_PROJECT_ID}/locations/{CLOUD_ML_REGION}/publishers/anthropic/models/{model}:streamRawPredict",
            "/projects/{ANTHROPIC_VERTEX_PROJECT_ID}/locations/global/publishers/anthropic/models/{model}:streamRawPredict",
        ],
        key_command: Some("gcloud auth print-access-token"),
        key_headers: &["authorization"],
        lists_models: false,
        ..PLAIN
    },
    BuiltIn {
        name: "ollama",
        addresses: &["http://localhost:11434/v1"],
        silent_window: Some(SilentWindow {
            guess: 32_768,
            path: "/api/ps",
            remedy: "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more",
        }),
        ..PLAIN
    },
];

/// Addresses that do not follow their row's pattern, each with the right one.
pub static IRREGULAR_ADDRESSES: &[(&str, &str)] = &[
    ("https://global-aiplatform.googleapis.com/v1", "https://aiplatform.googleapis.com/v1"),
    ("https://us-aiplatform.googleapis.com/v1", "https://aiplatform.us.rep.googleapis.com/v1"),
    ("https://eu-aiplatform.googleapis.com/v1", "https://aiplatform.eu.rep.googleapis.com/v1"),
];

impl BuiltIn {
    /// The row of `provider` that serves `model`.
    pub fn serving(provider: &str, model: &str) -> Option<&'static Self> {
        let rows = || BUILT_IN.iter().filter(|row| row.name == provider);
        let special = rows().find(|row| row.serves.iter().any(|start| model.starts_with(start)));
        special.or_else(|| rows().find(|row| row.serves.is_empty()))
    }

    /// The row of the vendor that issued `key`, where its start tells.
    pub fn issuer_of(key: &str) -> Option<&'static Self> {
        BUILT_IN.iter().find(|row| row.key_prefixes.iter().any(|prefix| key.starts_with(prefix)))
    }
}
