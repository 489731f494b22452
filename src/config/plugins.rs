//! The plugins that Claude Code has installed: which are turned on, and where their parts are.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::cache::{self, Sources};
use super::layer::MAX_FILE_BYTES;
use crate::base::{Site, files, text};
use crate::host::guidance::AgentHomes;

const MANIFEST: &str = ".claude-plugin/plugin.json";
const ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";
const DATA_VARIABLE: &str = "CLAUDE_PLUGIN_DATA";
/// What a plugin may hold that myco makes no use of.
const UNUSED_PARTS: [(&str, &str); 3] =
    [(".lsp.json", "language servers"), ("bin", "programs for PATH"), ("output-styles", "output styles")];

#[derive(Default, Serialize, Deserialize)]
pub struct Plugins {
    pub active: Vec<Plugin>,
    /// The others, each as a name and a reason.
    pub inactive: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Plugin {
    pub place: PluginPlace,
    /// Folders, or single files.
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    /// Each has the shape of a `.mcp.json`, with the plugin's variables filled in.
    pub servers: Vec<JsonPart>,
    /// Each has the shape of a `hooks.json`, as the plugin wrote it.
    pub hooks: Vec<JsonPart>,
    /// The kinds of parts that it has and myco does not use.
    pub unused: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginPlace {
    pub name: String,
    pub root: PathBuf,
    /// For what the plugin keeps from one of its versions to the next.
    pub data_dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct JsonPart {
    pub file: PathBuf,
    pub json: String,
}

/// `installed_plugins.json`, in which each key is `NAME@MARKETPLACE`.
#[derive(Deserialize)]
struct Installed {
    #[serde(default)]
    plugins: BTreeMap<String, OneOrMany<Installation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Installation {
    install_path: PathBuf,
    /// Set where the plugin was installed for one project.
    project_path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeSettings {
    enabled_plugins: BTreeMap<String, Value>,
}

/// The places that a plugin names besides the usual ones.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    name: Option<String>,
    skills: Option<OneOrMany<String>>,
    commands: Option<OneOrMany<String>>,
    agents: Option<OneOrMany<String>>,
    /// Paths, or the tables themselves.
    hooks: Option<OneOrMany<Value>>,
    mcp_servers: Option<OneOrMany<Value>>,
    lsp_servers: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

struct Reader<'a> {
    site: &'a Site,
    claude_home: &'a Path,
    sources: &'a mut Sources,
    found: Plugins,
}

impl Plugins {
    pub(super) fn find(site: &Site) -> Self {
        let claude_home = AgentHomes::of(site).claude;
        let list = claude_home.join("plugins/installed_plugins.json");
        if !list.exists() {
            return Self::default();
        }
        cache::get_or_compute(site, "plugins", &(&list, &site.cwd), |sources| {
            let mut reader = Reader { site, claude_home: &claude_home, sources, found: Self::default() };
            if let Err(error) = reader.read_all(&list) {
                reader.found.warnings.push(format!("{error:#}; no plugin of Claude Code's is used"));
            }
            reader.found
        })
    }
}

impl PluginPlace {
    /// The variables by which a plugin's files and programs refer to its folders.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        [(ROOT_VARIABLE, &self.root), (DATA_VARIABLE, &self.data_dir)]
            .map(|(name, path)| (name, path.to_string_lossy().into_owned()))
    }

    pub fn fill_variables(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in self.variables() {
            text = text.replace(&format!("${{{name}}}"), &value);
        }
        text
    }

    fn fill_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.fill_variables(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill_value(field)),
            _ => {}
        }
    }

    /// A path of the manifest's, which may not lead out of the plugin.
    fn path_of(&self, written: &str) -> Result<PathBuf> {
        let path = self.root.join(self.fill_variables(written));
        let is_inside =
            path.starts_with(&self.root) && !path.components().any(|it| it == Component::ParentDir);
        ensure!(
            is_inside,
            "its manifest names `{}`, which is outside the plugin",
            text::one_line(written, 100)
        );
        Ok(path.components().collect())
    }
}

impl Reader<'_> {
    fn read_all(&mut self, list: &Path) -> Result<()> {
        let Some(installed) = self.read_json::<Installed>(list)? else { return Ok(()) };
        let by_user = self.switches_in(&self.claude_home.join("settings.json"))?;
        let mut by_project = BTreeMap::new();
        for dir in self.site.project_dirs().into_iter().filter(|dir| *dir != self.site.home) {
            for name in [".claude/settings.json", ".claude/settings.local.json"] {
                by_project.append(&mut self.switches_in(&dir.join(name))?);
            }
        }
        for (key, installations) in installed.plugins {
            let installations = installations.into_vec();
            let chosen =
                self.choose(&installations, by_user.get(&key).copied(), by_project.get(&key).copied());
            match chosen.map(|installation| self.read_plugin(&key, &installation.install_path)) {
                Ok(Ok(plugin)) => self.found.active.push(plugin),
                Ok(Err(error)) => {
                    self.found.warnings.push(format!("skipped the plugin {key}: {error:#}"));
                    self.found.inactive.push((key, "it cannot be read".into()));
                }
                Err(reason) => self.found.inactive.push((key, reason.into())),
            }
        }
        Ok(())
    }

    /// The `enabledPlugins` of one settings file.
    fn switches_in(&mut self, file: &Path) -> Result<BTreeMap<String, bool>> {
        let settings: ClaudeSettings = self.read_json(file)?.unwrap_or_default();
        Ok(settings.enabled_plugins.into_iter().map(|(key, value)| (key, value != false)).collect())
    }

    /// The installation that applies here, or why none does. A plugin starts programs, so a project's
    /// settings can turn on only one that the user installed for that very project.
    fn choose<'i>(
        &self,
        installations: &'i [Installation],
        by_user: Option<bool>,
        by_project: Option<bool>,
    ) -> Result<&'i Installation, &'static str> {
        let is_for_this_project = |it: &&Installation| {
            it.project_path.as_deref().is_some_and(|project| self.site.project_dirs().contains(&project))
        };
        let for_project = installations.iter().find(is_for_this_project);
        let for_user = installations.iter().find(|it| it.project_path.is_none());
        let installation = for_project.or(for_user).ok_or("it is installed only for other projects")?;
        match (by_project, by_user) {
            (Some(false), _) => Err("this project's `enabledPlugins` turns it off"),
            (_, Some(true)) => Ok(installation),
            (Some(true), _) if for_project.is_some() => Ok(installation),
            (Some(true), _) => Err("only this project's settings turn it on; do so in your own"),
            (None, _) => Err("`enabledPlugins` does not turn it on"),
        }
    }

    fn read_plugin(&mut self, key: &str, root: &Path) -> Result<Plugin> {
        // The folder's own stamp changes when one of the usual parts appears in it.
        self.sources.add(root);
        ensure!(root.is_dir(), "its folder, {}, is gone; install it again in Claude Code", root.display());
        let manifest: Manifest = self.read_json(&root.join(MANIFEST))?.unwrap_or_default();
        let id = key.replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
        let place = PluginPlace {
            name: manifest.name.unwrap_or_else(|| key.split('@').next().unwrap_or(key).into()),
            root: root.into(),
            data_dir: self.claude_home.join("plugins/data").join(id),
        };

        let mut servers = Vec::new();
        for (file, table) in self.read_parts(&place, ".mcp.json", manifest.mcp_servers)? {
            servers.push(JsonPart { file, json: self.servers_in(table, &place).to_string() });
        }
        let mut hooks = Vec::new();
        for (file, table) in self.read_parts(&place, "hooks/hooks.json", manifest.hooks)? {
            let wrapped = if table.get("hooks").is_some() { table } else { json!({"hooks": table}) };
            hooks.push(JsonPart { file, json: wrapped.to_string() });
        }
        let is_there =
            |name: &str| root.join(name).exists() || name == ".lsp.json" && manifest.lsp_servers.is_some();
        let unused = UNUSED_PARTS.iter().filter(|(name, _)| is_there(name)).map(|(_, kind)| (*kind).into());
        Ok(Plugin {
            skills: markdown_paths(&place, "skills", manifest.skills)?,
            commands: markdown_paths(&place, "commands", manifest.commands)?,
            agents: markdown_paths(&place, "agents", manifest.agents)?,
            unused: unused.collect(),
            place,
            servers,
            hooks,
        })
    }

    /// The tables of one kind: that of the `usual` file, and those that the manifest names or holds.
    fn read_parts(
        &mut self,
        place: &PluginPlace,
        usual: &str,
        named: Option<OneOrMany<Value>>,
    ) -> Result<Vec<(PathBuf, Value)>> {
        let usual = place.root.join(usual);
        let mut parts = Vec::new();
        if let Some(table) = self.read_json(&usual)? {
            parts.push((usual.clone(), table));
        }
        for part in named.map(OneOrMany::into_vec).unwrap_or_default() {
            let Some(written) = part.as_str() else {
                parts.push((place.root.join(MANIFEST), part));
                continue;
            };
            let file = place.path_of(written)?;
            if file != usual {
                let table =
                    self.read_json(&file)?.with_context(|| format!("{} is missing", file.display()))?;
                parts.push((file, table));
            }
        }
        Ok(parts)
    }

    /// The servers get the names that Claude Code's rules know them by, `plugin_PLUGIN_SERVER`.
    fn servers_in(&mut self, mut table: Value, place: &PluginPlace) -> Value {
        if let Some(inner) = table.get_mut("mcpServers") {
            table = inner.take();
        }
        let mut servers = Map::new();
        for (name, server) in table.as_object_mut().into_iter().flatten().filter(|(_, it)| it.is_object()) {
            let written = server.to_string();
            if written.contains("${user_config.") {
                self.found.warnings.push(format!(
                    "skipped the server `{name}` of the plugin {}: it needs options that only Claude Code has. \
                     Add it with `myco mcp add`",
                    place.name
                ));
                continue;
            }
            if written.contains(DATA_VARIABLE)
                && let Err(error) = files::create_private_dir(&place.data_dir)
            {
                self.found.warnings.push(format!("cannot make {}: {error}", place.data_dir.display()));
            }
            place.fill_value(server);
            let takes_variables =
                server["command"].is_string() && (server["env"].is_null() || server["env"].is_object());
            if takes_variables {
                for (variable, value) in place.variables() {
                    server["env"][variable] = value.into();
                }
            }
            servers.insert(format!("plugin_{}_{name}", place.name), server.take());
        }
        json!({"mcpServers": servers})
    }

    /// `None` if there is no such file, or nothing in it.
    fn read_json<T: DeserializeOwned>(&mut self, file: &Path) -> Result<Option<T>> {
        self.sources.add(file);
        let Some(json) = files::read_text(file, MAX_FILE_BYTES)? else { return Ok(None) };
        let value = jsonc_parser::parse_to_serde_value(&json, &Default::default());
        value.with_context(|| format!("cannot read {}", self.site.show(file)))
    }
}

/// The `usual` folder if the plugin has it, and the manifest's further paths that lie outside it.
fn markdown_paths(
    place: &PluginPlace,
    usual: &str,
    named: Option<OneOrMany<String>>,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::from_iter(Some(place.root.join(usual)).filter(|folder| folder.is_dir()));
    for written in named.map(OneOrMany::into_vec).unwrap_or_default() {
        let path = place.path_of(&written)?;
        if !paths.iter().any(|known| path.starts_with(known)) {
            paths.push(path);
        }
    }
    Ok(paths)
}

impl<T> OneOrMany<T> {
    fn into_vec(self) -> Vec<T> {
        match self {
            Self::Many(items) => items,
            Self::One(item) => vec![item],
        }
    }
}
