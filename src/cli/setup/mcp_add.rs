//! `myco mcp add` and `myco mcp remove`.

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;
use toml_edit::{Array, InlineTable, Table, value};

use super::config_file::ConfigFile;
use super::mcp::find;
use crate::auth::oauth::{self, Credentials};
use crate::base::{Cancel, Usage};
use crate::config::Config;
use crate::http::Url;

const USAGE: &str = "usage: myco mcp add NAME (URL | -- COMMAND...) [--header 'NAME: VALUE'] [--env NAME=VALUE] \
                     [--description TEXT] [--read-only]";

/// What the command line says of the server.
#[derive(Default)]
struct NewServer {
    /// The name, and then the URL or the command.
    words: Vec<String>,
    env: InlineTable,
    headers: InlineTable,
    oauth: InlineTable,
    description: Option<String>,
    read_only: bool,
}

pub fn add(config: &Config, arguments: &[&str]) -> Result<String> {
    let (name, settings) = NewServer::read(arguments)
        .and_then(NewServer::into_settings)
        .map_err(|error| Usage(format!("{error:#}\n{USAGE}")))?;
    let shown = config.site.show(&config.user_file);
    let mut file = ConfigFile::read(&config.user_file)?;
    ensure!(
        !file.has_server(&name),
        "{shown} has `{name}` already. To replace it, first run: myco mcp remove {name}"
    );
    file.add_server(&name, settings)?;
    file.save()?;
    Ok(format!("Added **{name}** to `{shown}`. Try it with `myco mcp check {name}`.\n"))
}

pub fn remove(config: &Config, name: &str) -> Result<String> {
    let entry = find(config, name)?;
    let name = &entry.name;
    let shown = config.site.show(&config.user_file);
    let mut file = ConfigFile::read(&config.user_file)?;
    if !file.remove_server(name) {
        bail!(
            "`{name}` is not in {shown}, and myco edits no other file. To turn it off: myco mcp disable {name}"
        );
    }
    file.save()?;
    let mut report = format!("Removed **{name}** from `{shown}`.\n");
    // Once the server has no name, `myco mcp logout` could not reach its token any more.
    if let Some(url) = entry.sign_in_url().filter(|url| Credentials::new(&config.site, url).is_signed_in()) {
        oauth::sign_out(&config.site, url, &Cancel::new())?;
        report += "Signed out of it.\n";
    }
    Ok(report)
}

impl NewServer {
    /// It also takes the options of `claude mcp add` and `codex mcp add`, which READMEs give.
    fn read(arguments: &[&str]) -> Result<Self> {
        let mut server = Self::default();
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Value(word) => server.words.push(word.string()?),
                Long("url") => server.words.push(parser.value()?.string()?),
                Short('e') | Long("env") => {
                    let pair = parser.value()?.string()?;
                    let (name, value) = pair.split_once('=').context("--env takes NAME=VALUE")?;
                    server.env.insert(name, value.into());
                }
                Short('H') | Long("header") => {
                    let pair = parser.value()?.string()?;
                    let (name, value) = pair.split_once(':').context("--header takes 'NAME: VALUE'")?;
                    server.headers.insert(name.trim(), value.trim().into());
                }
                Long("bearer-token-env-var") => {
                    let header = format!("Bearer ${{{}}}", parser.value()?.string()?);
                    server.headers.insert("Authorization", header.into());
                }
                Long("client-id") => {
                    server.oauth.insert("client_id", parser.value()?.string()?.into());
                }
                Long("callback-port") => {
                    server.oauth.insert("callback_port", i64::from(parser.value()?.parse::<u16>()?).into());
                }
                Long("description") => server.description = Some(parser.value()?.string()?),
                Long("read-only") => server.read_only = true,
                // myco finds out the transport by itself.
                Short('t') | Long("transport") => drop(parser.value()?),
                Short('s') | Long("scope") => ensure!(
                    parser.value()? == "user",
                    "myco adds servers to your own config; for one project, write it in .myco/config.toml"
                ),
                other => bail!("{}; a command's own options go after --", other.unexpected()),
            }
        }
        Ok(server)
    }

    /// The server's name and its table.
    fn into_settings(self) -> Result<(String, Table)> {
        let [name, target, arguments @ ..] = &self.words[..] else {
            bail!("give a name, and a URL or a command")
        };
        let is_name =
            name.chars().all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character));
        ensure!(is_name && !name.is_empty(), "a server's name is made of letters, digits, `_`, `-` and `.`");

        let mut settings = Table::new();
        if target.contains("://") {
            // A URL with variables can be judged only once they are filled in.
            if !target.contains("${") {
                Url::parse(target).context("cannot use that address")?;
            }
            ensure!(arguments.is_empty() && self.env.is_empty(), "a URL takes no arguments and no --env");
            settings["url"] = value(target);
        } else {
            ensure!(self.headers.is_empty() && self.oauth.is_empty(), "headers and sign-ins go with a URL");
            settings["command"] = value(target);
            if !arguments.is_empty() {
                settings["args"] = value(Array::from_iter(arguments));
            }
        }
        for (key, table) in [("env", self.env), ("headers", self.headers), ("oauth", self.oauth)] {
            if !table.is_empty() {
                settings[key] = value(table);
            }
        }
        if let Some(description) = self.description {
            settings["description"] = value(description);
        }
        if self.read_only {
            settings["read_only"] = value(true);
        }
        Ok((name.clone(), settings))
    }
}
