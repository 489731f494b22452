//! Which server reads which files, where it is, and which folder it takes for the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{Site, files};

/// An `[lsp.NAME]` table. Under a built-in name, what it leaves out stays as built in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSettings {
    pub command: String,
    pub args: Vec<String>,
    pub extensions: Vec<String>,
}

pub struct Server {
    pub language: String,
    pub command: String,
    pub args: Vec<String>,
    /// In lower case, without dots.
    pub extensions: Vec<String>,
    /// `initializationOptions`, as JSON.
    pub options: Option<&'static str>,
    /// Whether it rereads a file only when that is opened, whatever it is told of changes.
    pub ignores_changes: bool,
    /// Files that mark a project's root, the surest first.
    markers: &'static [&'static str],
    /// The command that installs it.
    install: Option<&'static str>,
}

struct BuiltIn {
    language: &'static str,
    command: &'static str,
    args: &'static [&'static str],
    extensions: &'static [&'static str],
    options: Option<&'static str>,
    markers: &'static [&'static str],
    install: &'static str,
}

/// Looking up a name must not compile the project or run its build scripts.
const RUST_OPTIONS: &str = r#"{
    "cargo": {"buildScripts": {"enable": false}},
    "procMacro": {"enable": false},
    "checkOnSave": false,
    "cachePriming": {"enable": false},
    "workspace": {"symbol": {"search": {"kind": "all_symbols", "limit": 1000}}}
}"#;

const BUILT_IN: [BuiltIn; 5] = [
    BuiltIn {
        language: "rust",
        command: "rust-analyzer",
        args: &[],
        extensions: &["rs"],
        options: Some(RUST_OPTIONS),
        markers: &["rust-project.json", "Cargo.lock", "Cargo.toml"],
        install: "rustup component add rust-analyzer",
    },
    BuiltIn {
        language: "c",
        command: "clangd",
        args: &["--log=error", "--limit-results=1000"],
        extensions: &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"],
        options: None,
        markers: &["compile_commands.json", "compile_flags.txt", ".clangd"],
        install: "apt install clangd",
    },
    BuiltIn {
        language: "go",
        command: "gopls",
        args: &[],
        extensions: &["go"],
        options: Some(r#"{"symbolScope": "workspace"}"#),
        markers: &["go.work", "go.mod"],
        install: "go install golang.org/x/tools/gopls@latest",
    },
    BuiltIn {
        language: "python",
        command: "pyright-langserver",
        args: &["--stdio"],
        extensions: &["py", "pyi"],
        options: None,
        markers: &["pyrightconfig.json", "pyproject.toml", "setup.py"],
        install: "npm install -g pyright",
    },
    BuiltIn {
        language: "typescript",
        command: "typescript-language-server",
        args: &["--stdio"],
        extensions: &["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"],
        options: Some(r#"{"disableAutomaticTypingAcquisition": true}"#),
        markers: &["tsconfig.json", "jsconfig.json", "package.json"],
        install: "npm install -g typescript-language-server typescript@5",
    },
];

/// Configured servers come first, so that they win a file that a built-in one could read.
pub fn table(settings: &BTreeMap<String, ServerSettings>) -> Vec<Server> {
    let configured = settings.iter().map(|(language, settings)| Server::new(language, settings));
    let mut table: Vec<_> = configured.collect();
    for BuiltIn { language, .. } in BUILT_IN {
        if !table.iter().any(|server| server.language == language) {
            table.push(Server::new(language, &ServerSettings::default()));
        }
    }
    table
}

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Server {
    fn new(language: &str, settings: &ServerSettings) -> Self {
        let language = language.to_lowercase();
        let of_language = BUILT_IN.iter().find(|known| known.language == language);
        let mut command = settings.command.trim();
        if command.is_empty()
            && let Some(known) = of_language
        {
            command = known.command;
        }
        // Arguments and options suit one program. Extensions and markers suit any server of its language.
        let of_program = BUILT_IN.iter().find(|known| Path::new(command).ends_with(known.command));
        let related = of_language.or(of_program);
        let extensions = given_or(&settings.extensions, related.map(|known| known.extensions));
        // People also write `.rs` and `*.rs`.
        let tidy = |extension: &String| extension.trim().trim_start_matches(['*', '.']).to_lowercase();
        Self {
            language,
            command: command.into(),
            args: given_or(&settings.args, of_program.map(|known| known.args)),
            extensions: extensions.iter().map(tidy).collect(),
            options: of_program.and_then(|known| known.options),
            ignores_changes: command.contains("clangd"),
            markers: related.map_or(&[], |known| known.markers),
            install: of_program.map(|known| known.install),
        }
    }

    /// The program's name without its folder.
    pub fn name(&self) -> &str {
        self.command.rsplit('/').next().unwrap_or_default()
    }

    /// Where the program is, or why it cannot be run.
    pub fn locate(&self, site: &Site) -> Result<PathBuf, String> {
        let Self { language, command, .. } = self;
        if command.is_empty() || self.extensions.is_empty() {
            return Err(format!("[lsp.{language}] in myco's config needs a command and extensions"));
        }
        if command.contains('/') {
            let program = site.resolve(command);
            if !files::is_program(&program) {
                return Err(format!("there is no program at {command}; correct [lsp.{language}]"));
            }
            return Ok(program);
        }
        files::find_on_path(command).ok_or_else(|| format!("{command} is not on PATH. {}", self.advice()))
    }

    /// What to do about a server that is missing or broken.
    pub fn advice(&self) -> String {
        match self.install {
            Some(command) => format!("To install it: {command}"),
            None => format!("Check [lsp.{}] in myco's config", self.language),
        }
    }

    /// Whether it knows of no file but those that it has been shown.
    pub fn lacks_an_index(&self, root: &Path) -> bool {
        const DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];
        self.command.contains("clangd") && !DATABASES.iter().any(|file| root.join(file).exists())
    }

    /// Whether it searches only the project of the file that it was last asked about.
    pub fn searches_one_project(&self) -> bool {
        self.command.contains("typescript-language-server")
    }

    /// The project that `dir` is part of: by its markers, else its repository, else itself.
    pub fn root<'a>(&self, dir: &'a Path, site: &Site) -> &'a Path {
        // The home directory is no project, even if it is a repository of dotfiles.
        let mut candidates: Vec<&Path> =
            dir.ancestors().take_while(|dir| !site.home.starts_with(dir)).collect();
        let repository = candidates.iter().copied().find(|dir| dir.join(".git").exists());
        if let Some(top) = repository {
            candidates.retain(|dir| dir.starts_with(top));
        }
        for marker in self.markers {
            if let Some(marked) = candidates.iter().find(|dir| dir.join(marker).exists()) {
                return marked;
            }
        }
        repository.unwrap_or(dir)
    }
}

/// A list from the config, or the built-in one if the config leaves it out.
fn given_or(given: &[String], built_in: Option<&[&str]>) -> Vec<String> {
    match built_in {
        Some(built_in) if given.is_empty() => built_in.iter().map(ToString::to_string).collect(),
        _ => given.to_vec(),
    }
}
