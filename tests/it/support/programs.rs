//! Where the binary under test and the programs from `make test-deps` are.

use std::env;
use std::path::{Path, PathBuf};

/// `$MYCO`, else the binary that cargo built.
pub fn myco_binary() -> PathBuf {
    from_variable("MYCO").unwrap_or_else(|| env!("CARGO_BIN_EXE_myco").into())
}

/// The binary that remotes run: `$MYCO_HOST`, else the same one.
pub fn host_binary() -> PathBuf {
    from_variable("MYCO_HOST").unwrap_or_else(myco_binary)
}

/// A path below the repository's `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    repository().join("fixtures").join(name)
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A system program such as `clangd`, or one from npm such as `mcp-server-everything`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let npm = repository().join("target/test-deps/node_modules/.bin");
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = [npm].into_iter().chain(env::split_paths(&path)).chain(["/usr/sbin".into()]);
    match dirs.map(|dir| dir.join(name)).find(|file| file.is_file()) {
        Some(file) => file,
        None => panic!("this test needs {name}. Run: make test-deps"),
    }
}

fn from_variable(name: &str) -> Option<PathBuf> {
    let path = env::var_os(name).filter(|path| !path.is_empty())?;
    Some(std::fs::canonicalize(path).unwrap_or_else(|error| panic!("${name}: {error}")))
}
