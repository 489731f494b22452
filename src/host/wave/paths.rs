//! The three layers that judge a worker's path: its spelling, the deny-list, and where it really leads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::host::sandbox;

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Names that steer an agent, git, CI, a package manager or a login. Writing one would turn a
/// read-only worker's text into a running program.
const DENIED_NAMES: &str = ".git .myco .myrios .opencode .claude .agents .mcp.json opencode.json \
    opencode.jsonc agents.md claude.md .vscode .cargo \
    .github .gitlab-ci.yml .husky node_modules package.json .npmrc \
    package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json package.resolved go.sum \
    .ssh .gnupg .netrc .gitconfig .profile .bashrc .bash_profile .zshrc .zshenv .zprofile";
/// Environment files and private keys.
const DENIED_STARTS: &str = ".env id_rsa id_dsa id_ecdsa id_ed25519";
/// Lockfiles, keys and certificates.
const DENIED_ENDS: &str =
    ".lock .lockb .lockfile .lock.hcl .pem .key .crt .cer .cert .der .csr .p8 .p12 .pfx .ppk .jks .keystore";

/// The real path below the real `root` that `path` names.
pub fn locate(path: &str, root: &Path) -> Result<PathBuf> {
    let relative = spelling(path).context("lexical rule")?;
    policy(&relative).context("deny-list")?;
    let real = containment(&root.join(relative), root).context("on-disk rule")?;
    policy(real.strip_prefix(root)?).context("deny-list, after following links")?;
    Ok(real)
}

/// The deny-list also holds for the way from the working directory to the root.
pub fn check_root(root: &Path, cwd: &Path) -> Result<()> {
    let shared = root.iter().zip(cwd).take_while(|(ours, theirs)| ours == theirs).count();
    policy(&root.iter().skip(shared).collect::<PathBuf>())
        .with_context(|| format!("the deny-list refuses the root {}", root.display()))
}

/// `name` as the most forgiving file system sees it: without letter case or invisible characters.
pub fn fold(name: &str) -> String {
    let is_invisible = |c| matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
    name.replace(is_invisible, "").to_uppercase().to_lowercase()
}

fn spelling(path: &str) -> Result<PathBuf> {
    ensure!(path.len() <= MAX_PATH_BYTES, "it is over {MAX_PATH_BYTES} bytes long");
    ensure!(
        !path.contains(|c: char| c.is_control() || c == '\\'),
        "it holds a control character or a backslash"
    );
    ensure!(!path.starts_with(['/', '~']), "it is absolute, and must be relative to the root");
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    ensure!(!names.contains(&".."), "it holds `..`");
    ensure!(!names.is_empty(), "it is the root itself");
    ensure!(!path.ends_with('/') && !path.ends_with("/."), "it names a folder");
    ensure!(
        names.iter().all(|name| name.len() <= MAX_NAME_BYTES),
        "a name in it is over {MAX_NAME_BYTES} bytes long"
    );
    Ok(names.into_iter().collect())
}

fn policy(relative: &Path) -> Result<()> {
    for name in relative.iter().map(|name| name.to_string_lossy()) {
        let folded = fold(&name);
        // Windows drives and shares drop these.
        let folded = folded.trim_end_matches(['.', ' ']);
        if DENIED_NAMES.split(' ').any(|denied| folded == denied)
            || DENIED_STARTS.split(' ').any(|start| folded.starts_with(start))
            || DENIED_ENDS.split(' ').any(|end| folded.ends_with(end))
        {
            bail!("a wave never writes `{name}`; make that change yourself");
        }
    }
    Ok(())
}

fn containment(path: &Path, root: &Path) -> Result<PathBuf> {
    ensure!(!path.is_symlink(), "it is a symbolic link");
    let real = sandbox::real_path(path)?;
    ensure!(real.starts_with(root) && real != root, "a symbolic link leads it out of the root");
    Ok(real)
}
