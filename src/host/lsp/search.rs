//! One `find_symbols` call: choose the servers, ask them at once, and say what the answer is worth.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::client::Client;
use super::lookup::{Answer, Lookup};
use super::references;
use super::running::LanguageServers;
use super::servers::Server;
use super::sources::{self, Mentions, Source};
use super::symbol::{Hit, Likeness, Query};
use crate::base::{Site, lock, text, threads};
use crate::call::Call;
use crate::tool::ToolOutput;

const MAX_SURVEYED: usize = 200_000;
const MAX_HITS: usize = 50;
/// References are listed for at most this many definitions.
const MAX_FOLLOWED: usize = 3;

/// Extensions of code that no built-in server reads, so that a search can say what it missed.
#[rustfmt::skip]
const OTHER_CODE: [&str; 24] = [
    "java", "kt", "scala", "clj", "cs", "fs", "swift", "m", "dart", "rb", "php", "pl", "lua", "sh", "ex", "erl",
    "hs", "ml", "zig", "nim", "jl", "r", "vue", "svelte",
];

struct Search<'a> {
    servers: &'a LanguageServers,
    query: &'a Query<'a>,
    scope: &'a Path,
    call: &'a Call,
}

/// The files of one language below the searched path.
struct Language<'a> {
    server: Option<&'a Server>,
    /// That of its first files.
    extension: String,
    sources: Vec<Source>,
}

/// What one language adds to the result.
struct Finding {
    server_name: String,
    hits: Vec<Hit>,
    /// Whether the server had read the whole project, so that what it did not find is not there.
    is_complete: bool,
    note: Option<String>,
}

pub fn find(servers: &LanguageServers, query: &Query, path: &str, call: &Call) -> Result<ToolOutput> {
    let scope = servers.site.resolve(path).canonicalize();
    let scope = scope.with_context(|| format!("cannot search {path}; give a folder or file that exists"))?;
    let known = servers.known();
    let languages = languages(&known, &scope, call)?;
    ensure!(
        !languages.is_empty(),
        "no language server reads any file in {}. Use grep, or add [lsp.NAME] to myco's config",
        scope.display()
    );

    // A stray script in another language is no reason to start its server.
    let mut chosen = Vec::new();
    for language in &languages {
        chosen.push((language, sources::mentioning(&language.sources, query.name, &call.cancel)?));
    }
    if chosen.iter().any(|(_, mentions)| !mentions.likely.is_empty()) {
        chosen.retain(|(_, mentions)| !mentions.likely.is_empty());
    }

    let search = Search { servers, query, scope: &scope, call };
    let findings =
        threads::at_once(&chosen, threads::ONE_EACH, |(language, mentions)| search.ask(language, mentions));
    call.cancel.check()?;
    Ok(search.describe(findings))
}

/// The code below `scope`, by the server that reads it. Code that none reads is grouped by extension.
fn languages<'a>(servers: &'a [Server], scope: &Path, call: &Call) -> Result<Vec<Language<'a>>> {
    let server_for =
        |extension: &str| servers.iter().find(|server| server.extensions.iter().any(|own| own == extension));
    let is_code = |extension: &str| server_for(extension).is_some() || OTHER_CODE.contains(&extension);
    let mut languages: BTreeMap<String, Language> = BTreeMap::new();
    for (extension, sources) in sources::survey(scope, is_code, MAX_SURVEYED, &call.cancel)? {
        let server = server_for(&extension);
        let name = match server {
            Some(server) => server.language.clone(),
            None => format!(".{extension}"),
        };
        let language = languages.entry(name).or_insert(Language { server, extension, sources: Vec::new() });
        language.sources.extend(sources);
    }
    Ok(languages.into_values().collect())
}

impl Search<'_> {
    fn ask(&self, language: &Language, mentions: &Mentions) -> Result<Finding> {
        let Self { servers, query, scope, call } = *self;
        let Some(server) = language.server else {
            let extension = &language.extension;
            bail!("No language server for .{extension} files. Use grep, or add [lsp.NAME] to myco's config");
        };
        let program = server
            .locate(&servers.site)
            .map_err(|reason| anyhow!("No language server for {}: {reason}", server.language))?;
        let folder = if scope.is_file() { scope.parent().unwrap_or(scope) } else { scope };
        let root = server.root(folder, &servers.site);
        let is_outdated = |client: &Client| lock(&client.documents).need_a_restart(scope, &language.sources);
        let client = servers.client(server, &program, root, call.permit.confinement, is_outdated)?;

        let lookup = Lookup { client: &client, query, scope, sources: &language.sources, call };
        let mut answer = match ask_in_each_project(&lookup, server, &mentions.likely, &servers.site) {
            Ok(answer) => answer,
            Err(error) if client.has_ended() => {
                bail!("{error}\nThe next search starts it again. {}", server.advice())
            }
            Err(error) => return Err(error),
        };
        let denied = call.denied_at(&servers.site);
        answer.hits.retain(|hit| !denied.hides(&hit.path));
        answer.hits.sort();
        answer.hits.dedup();
        if query.wants_references {
            self.add_references(&client, &mut answer.hits);
        }
        Ok(judge(answer, query, &client, server, mentions))
    }

    /// Looks up the uses of the best of `hits`, which are sorted.
    fn add_references(&self, client: &Client, hits: &mut [Hit]) {
        let Some(best) = hits.first().map(Hit::rank) else { return };
        for (number, hit) in hits.iter_mut().enumerate() {
            if hit.likeness != Likeness::Same || hit.rank() != best {
                break;
            }
            if number >= MAX_FOLLOWED {
                hit.details = vec!["  for its references, give its owner or its file as `path`".into()];
                continue;
            }
            hit.details = match references::find(client, hit, self.query.name, self.call) {
                Ok(mut found) => {
                    let denied = self.call.denied_at(&self.servers.site);
                    found.retain(|reference| !denied.hides(&reference.path));
                    references::describe(&found, &self.servers.site)
                }
                Err(error) => vec![format!("  {error:#}")],
            };
        }
    }

    fn describe(&self, findings: Vec<Result<Finding>>) -> ToolOutput {
        let is_error = findings.iter().all(Result::is_err);
        let mut hits = Vec::new();
        let mut sure_servers = Vec::new();
        let mut notes = Vec::new();
        for finding in findings {
            match finding {
                Ok(finding) => {
                    hits.extend(finding.hits);
                    notes.extend(finding.note);
                    if finding.is_complete {
                        sure_servers.push(finding.server_name);
                    }
                }
                Err(error) => notes.push(format!("{error:#}")),
            }
        }
        hits.sort();

        let name = self.query.name;
        let best = hits.first().map(|hit| hit.likeness);
        let mut lines = Vec::new();
        match best {
            None if sure_servers.is_empty() => {}
            None => {
                lines.push(format!("Not found: {} has no symbol like `{name}`.", sure_servers.join(" or ")))
            }
            Some(Likeness::Loose) => lines.push(format!("No name holds `{name}`. The nearest:")),
            Some(_) => hits.retain(|hit| hit.likeness != Likeness::Loose),
        }
        for hit in hits.iter().take(MAX_HITS) {
            lines.push(hit.show(&self.servers.site));
            lines.extend(hit.details.iter().cloned());
        }
        if hits.len() > MAX_HITS {
            lines.push(format!("… and {} more; narrow `query` or `path`.", hits.len() - MAX_HITS));
        }
        if self.query.wants_references && best.is_some_and(|likeness| likeness != Likeness::Same) {
            lines.push("References are listed only for an exact name; ask again with one of these.".into());
        }
        lines.extend(notes);
        ToolOutput { text: text::plain(&lines.join("\n")), is_error, ..ToolOutput::default() }
    }
}

/// Most servers are asked once. One that searches only the project of the file that it last heard of is
/// asked again with a file of each project.
fn ask_in_each_project(lookup: &Lookup, server: &Server, likely: &[&Source], site: &Site) -> Result<Answer> {
    let mut answer = lookup.run(likely)?;
    if !server.searches_one_project() {
        return Ok(answer);
    }
    let mut roots = HashSet::new();
    let mut one_of_each = Vec::new();
    for file in likely {
        if roots.insert(file.path.parent().map(|folder| server.root(folder, site))) {
            one_of_each.push(*file);
        }
    }
    if one_of_each.len() > 1 {
        for file in one_of_each {
            let more = lookup.run(&[file])?;
            answer.hits.extend(more.hits);
            answer.busy_with = answer.busy_with.or(more.busy_with);
        }
    }
    Ok(answer)
}

/// Decides whether `answer` is complete, and if not, what the model is told.
fn judge(answer: Answer, query: &Query, client: &Client, server: &Server, mentions: &Mentions) -> Finding {
    let name = &client.name;
    let complaint = client.complaint();
    let doubt = if let Some(task) = &answer.busy_with {
        Some(format!(
            "{name} is still indexing ({task}), so matches may be missing. Ask again soon, or use grep."
        ))
    } else if let Some(error) = complaint.as_ref().filter(|complaint| complaint.is_error) {
        Some(format!("{name} reports an error, so matches may be missing: {}", error.text))
    } else if answer.hits.is_empty()
        && let Some(error) = lock(&client.activity).recent_logged_error()
    {
        Some(format!("{name} reports an error, so matches may be missing: {error}"))
    } else if mentions.has_more && server.lacks_an_index(&client.root) {
        Some(format!(
            "With no compile_commands.json, {name} read only {} of the files that mention the name, so \
             matches may be missing. Narrow `path`, or use grep.",
            mentions.likely.len()
        ))
    } else if query.wants_references && server.lacks_an_index(&client.root) {
        // It takes a header for C++, for one, and then does not link it to the C files that include it.
        Some(format!("With no compile_commands.json, {name} may miss references. Check with grep."))
    } else {
        None
    };
    let is_complete = doubt.is_none();
    // A warning is shown only where it might explain an empty answer.
    let warning =
        complaint.filter(|_| answer.hits.is_empty()).map(|warning| format!("{name} says: {}", warning.text));
    Finding { server_name: name.clone(), hits: answer.hits, is_complete, note: doubt.or(warning) }
}
