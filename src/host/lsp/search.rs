//! One `find_symbols` call: choose the servers, ask them at once, and say what the answer is worth.

use std::collections::HashSet;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};

use super::client::Client;
use super::pool::Pool;
use super::servers::Server;
use super::sources::{self, Mentions, Source};
use super::symbol::{Hit, Likeness, Query};
use crate::base::{Site, text};
use crate::call::Call;
use crate::tool::ToolOutput;

const MAX_HITS: usize = 50;

/// Extensions of code that no built-in server reads, so that a search can say what it missed.
#[rustfmt::skip]
const OTHER_CODE: [&str; 24] = [
    "java", "kt", "scala", "clj", "cs", "fs", "swift", "m", "dart", "rb", "php", "pl", "lua", "sh", "ex", "erl",
    "hs", "ml", "zig", "nim", "jl", "r", "vue", "svelte",
];

struct Language<'a> {
    /// Or the extension that none reads.
    server: Result<&'a Server, String>,
    sources: Vec<Source>,
}

/// What one language adds to the result.
#[derive(Default)]
struct Finding {
    hits: Vec<Hit>,
    /// The server, if it had finished indexing.
    sure: Option<String>,
    note: Option<String>,
}

pub fn find(pool: &Pool, query: &str, path: &str, call: &Call) -> Result<ToolOutput> {
    let query = Query::parse(query)?;
    let scope = pool.site.resolve(path).canonicalize();
    let scope = scope.with_context(|| format!("cannot search {path}; give a folder or file that exists"))?;
    let servers = pool.servers();
    let languages = languages(&servers, &scope, call)?;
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
    let findings = thread::scope(|threads| {
        let (query, scope) = (&query, &scope);
        let asking = chosen.iter().map(|(language, mentions)| {
            threads.spawn(move || ask(pool, language, mentions, query, scope, call))
        });
        let asking: Vec<_> = asking.collect();
        asking
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    call.cancel.check()?;
    Ok(describe(findings, &query, pool))
}

fn languages<'a>(servers: &'a [Server], scope: &Path, call: &Call) -> Result<Vec<Language<'a>>> {
    let reader =
        |extension: &str| servers.iter().find(|server| server.extensions.iter().any(|own| own == extension));
    let is_code = |extension: &str| reader(extension).is_some() || OTHER_CODE.contains(&extension);
    let mut languages: Vec<Language> = Vec::new();
    for (extension, sources) in sources::survey(scope, is_code, &call.cancel)? {
        let server = reader(&extension).ok_or(extension);
        let is_same = |other: &&mut Language| matches!((&other.server, &server), (Ok(a), Ok(b)) if a.language == b.language);
        match languages.iter_mut().find(is_same) {
            Some(language) => language.sources.extend(sources),
            None => languages.push(Language { server, sources }),
        }
    }
    Ok(languages)
}

fn ask(
    pool: &Pool,
    language: &Language,
    mentions: &Mentions,
    query: &Query,
    scope: &Path,
    call: &Call,
) -> Result<Finding> {
    let server = language.server.as_ref().map_err(|extension| {
        anyhow!("No language server for .{extension} files. Use grep, or add [lsp.NAME] to myco's config")
    })?;
    let program = server
        .locate(&pool.site)
        .map_err(|reason| anyhow!("No language server for {}: {reason}", server.language))?;
    let dir = scope.parent().filter(|_| scope.is_file()).unwrap_or(scope);
    let is_outdated = |client: &Client| client.is_outdated(scope, &language.sources);
    let client =
        pool.client(server, &program, server.root(dir, &pool.site), call.permit.confinement, is_outdated)?;
    let mut answer = client.search(query, scope, &language.sources, &mentions.likely, call);
    if server.searches_one_project() {
        for file in one_of_each_project(server, &mentions.likely, &pool.site) {
            answer = answer.and_then(|so_far| {
                Ok(so_far.and(client.search(query, scope, &language.sources, &[file], call)?))
            });
        }
    }
    let answer = answer.map_err(|error| match client.has_ended() {
        true => anyhow!("{error}\nThe next search starts it again. {}", server.advice()),
        false => error,
    })?;
    let (name, hits) = (&client.name, answer.hits);
    Ok(match answer.busy_with {
        Some(task) => {
            let note = format!(
                "{name} is still indexing ({task}), so matches may be missing. Ask again soon, or use grep."
            );
            Finding { hits, sure: None, note: Some(note) }
        }
        None if mentions.has_more && server.lacks_an_index(&client.root) => {
            let note = format!(
                "With no compile_commands.json, {name} read only {} of the files that mention the name, so \
                 matches may be missing. Narrow `path`, or use grep.",
                mentions.likely.len()
            );
            Finding { hits, sure: None, note: Some(note) }
        }
        None => {
            let note =
                client.complaint().filter(|_| hits.is_empty()).map(|said| format!("{name} says: {said}"));
            Finding { hits, sure: Some(name.clone()), note }
        }
    })
}

/// One of `files` for each project, if there are several. While they load, any may be the one searched.
fn one_of_each_project<'a>(server: &Server, files: &[&'a Source], site: &Site) -> Vec<&'a Source> {
    let mut roots = HashSet::new();
    let is_new = |file: &&'a Source| roots.insert(file.path.parent().map(|dir| server.root(dir, site)));
    let chosen: Vec<_> = files.iter().copied().filter(is_new).collect();
    if chosen.len() > 1 { chosen } else { Vec::new() }
}

fn describe(findings: Vec<Result<Finding>>, query: &Query, pool: &Pool) -> ToolOutput {
    let is_error = findings.iter().all(Result::is_err);
    let (mut hits, mut sure, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for finding in findings {
        let finding = finding
            .unwrap_or_else(|error| Finding { note: Some(format!("{error:#}")), ..Finding::default() });
        hits.extend(finding.hits);
        sure.extend(finding.sure);
        notes.extend(finding.note);
    }
    hits.sort();
    hits.dedup();

    let mut lines = Vec::new();
    match hits.first().map(|best| best.likeness) {
        None if sure.is_empty() => {}
        None => lines.push(format!("Not found: {} has no symbol like `{}`.", sure.join(" or "), query.name)),
        Some(Likeness::Loose) => lines.push(format!("No name holds `{}`. The nearest:", query.name)),
        Some(_) => hits.retain(|hit| hit.likeness != Likeness::Loose),
    }
    lines.extend(hits.iter().take(MAX_HITS).map(|hit| hit.show(&pool.site)));
    if hits.len() > MAX_HITS {
        lines.push(format!("… and {} more; narrow `query` or `path`.", hits.len() - MAX_HITS));
    }
    lines.extend(notes);
    ToolOutput { text: text::plain(&lines.join("\n")), is_error, ..ToolOutput::default() }
}
