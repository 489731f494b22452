//! Judges a worker's path by its spelling, by the deny-list, and by where it really leads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::Site;
use crate::host::sandbox;
use crate::host::secret_files::is_secret;

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Names that steer an agent, git, CI, a package manager or a login. Writing one would turn a
/// read-only worker's text into a running program.
const DENIED_NAMES: &str = ".git .myco .myrios .opencode .claude .agents .mcp.json opencode.json \
    opencode.jsonc agents.md claude.md .vscode .cargo \
    .github .gitlab-ci.yml .husky node_modules package.json \
    package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json package.resolved go.sum \
    .gitconfig .profile .bashrc .bash_profile .zshrc .zshenv .zprofile";
/// Lockfiles and certificates.
const DENIED_ENDS: &str = ".lock .lockb .lockfile .lock.hcl .crt .cer .cert .der .csr";

/// The folder that a wave's paths start from, with its links resolved.
pub fn real_root(root: Option<&str>, site: &Site) -> Result<PathBuf> {
    let given = site.resolve(root.unwrap_or("."));
    let real = site
        .canonicalize(&given)
        .with_context(|| format!("cannot use {} as the wave's root", given.display()))?;
    ensure!(site.is_dir(&real), "the wave's root {} is not a folder", given.display());
    // Otherwise a root of `.git` would get around the deny-list. The folders that the working directory
    // lies in are exempt, since the user chose to work there.
    let cwd = sandbox::real_path_at(site, &site.cwd)?;
    let shared = real.iter().zip(&cwd).take_while(|(ours, theirs)| ours == theirs).count();
    check_deny_list(&real.iter().skip(shared).collect::<PathBuf>())
        .with_context(|| format!("the deny-list refuses the root {}", real.display()))?;
    Ok(real)
}

/// The real path below the real `root` that `path` names.
pub fn locate(path: &str, root: &Path, site: &Site) -> Result<PathBuf> {
    let relative = relative_path(path).context("lexical rule")?;
    check_deny_list(&relative).context("deny-list")?;
    let real = real_path_below(&root.join(relative), root, site).context("on-disk rule")?;
    check_deny_list(real.strip_prefix(root)?).context("deny-list, after following links")?;
    Ok(real)
}

/// `name` as the most forgiving file system sees it: without letter case or invisible characters.
pub fn fold(name: &str) -> String {
    let is_invisible = |character| matches!(character, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
    // Going by way of upper case also folds letters such as `ſ`, which is a lower-case `s` already.
    name.replace(is_invisible, "").to_uppercase().to_lowercase()
}

fn relative_path(path: &str) -> Result<PathBuf> {
    ensure!(path.len() <= MAX_PATH_BYTES, "it is over {MAX_PATH_BYTES} bytes long");
    ensure!(
        !path.contains(|character: char| character.is_control() || character == '\\'),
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

fn check_deny_list(relative: &Path) -> Result<()> {
    let mut folded_path = PathBuf::new();
    for name in relative.iter().map(|name| name.to_string_lossy()) {
        let folded = fold(&name);
        // Windows drives and shares drop dots and spaces at the end of a name.
        let folded = folded.trim_end_matches(['.', ' ']);
        if DENIED_NAMES.split(' ').any(|denied| folded == denied)
            || DENIED_ENDS.split(' ').any(|end| folded.ends_with(end))
        {
            bail!("a wave never writes `{name}`; that change is the main agent's to make");
        }
        folded_path.push(folded);
    }
    ensure!(!is_secret(&folded_path), "a wave never writes a file that may hold secrets");
    Ok(())
}

fn real_path_below(path: &Path, root: &Path, site: &Site) -> Result<PathBuf> {
    ensure!(!site.is_symlink(path), "it is a symbolic link");
    let real = sandbox::real_path_at(site, path)?;
    ensure!(real.starts_with(root) && real != root, "a symbolic link leads it out of the root");
    Ok(real)
}
