//! The files that commonly hold credentials. A reviewer is not sent them, and a wave does not write them.

use std::path::Path;

/// Everything in one of these is secret.
const FOLDERS: [&str; 5] = [".ssh", ".gnupg", ".aws", ".azure", ".kube"];
const NAMES: [&str; 22] = [
    ".boto",
    ".dev.vars",
    ".dockercfg",
    ".git-credentials",
    ".htpasswd",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".vault-token",
    "_netrc",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "kubeconfig",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account.json",
];
/// Environment files such as `.env.local`, and ssh keys.
const STARTS: [&str; 5] = [".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const ENDS: [&str; 15] = [
    ".env",
    ".jks",
    ".kdbx",
    ".key",
    ".keystore",
    ".keytab",
    ".p12",
    ".p8",
    ".pem",
    ".pfx",
    ".ppk",
    ".tfstate",
    ".tfstate.backup",
    ".tfvars",
    ".tfvars.json",
];

/// Letter case does not count, since it does not on every file system.
pub fn is_secret(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    // A folder such as `src/credentials` is ordinary, so these names count only for the file itself.
    NAMES.contains(&name) || path.split('/').any(is_secret_at_any_depth)
}

fn is_secret_at_any_depth(name: &str) -> bool {
    FOLDERS.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
}
