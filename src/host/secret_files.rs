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
    NAMES.contains(&name)
        || ENDS.iter().any(|end| name.ends_with(end))
        || path
            .split('/')
            .any(|part| FOLDERS.contains(&part) || STARTS.iter().any(|start| part.starts_with(start)))
}
