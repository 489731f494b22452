//! What well-known programs do with their arguments: which files they touch, which machines they log in
//! to, and whether they only read.

use super::words::Word;
use super::wrappers::ends_with_valued_letter;

/// These print the files that they are given, and no option makes them write or run anything.
const PLAIN_READERS: [&str; 20] = [
    "base64",
    "cat",
    "cmp",
    "column",
    "comm",
    "cut",
    "diff",
    "head",
    "hexdump",
    "md5sum",
    "nl",
    "od",
    "paste",
    "rev",
    "sha1sum",
    "sha256sum",
    "strings",
    "tac",
    "tail",
    "wc",
];
/// These change nothing either, and show no file's contents.
const INFORMERS: [&str; 23] = [
    ":", "basename", "cd", "df", "dirname", "du", "echo", "false", "free", "id", "ls", "nproc", "ps", "pwd",
    "readlink", "realpath", "seq", "stat", "tr", "true", "uname", "which", "whoami",
];
/// Their first operand is a pattern or a program, and the others are files.
const FILTERS: [&str; 9] = ["grep", "egrep", "fgrep", "rg", "sed", "awk", "gawk", "jq", "yq"];
/// These read their operands, and can also write or run something.
const OTHER_READERS: [&str; 17] = [
    ".", "bat", "cp", "gzip", "less", "more", "mv", "rsync", "scp", "sort", "source", "tar", "uniq", "vim",
    "xxd", "zcat", "zip",
];
const WRITERS: [&str; 10] =
    ["chmod", "chown", "mv", "rm", "rmdir", "shred", "tee", "touch", "truncate", "unlink"];
/// These write their last operand.
const COPIERS: [&str; 4] = ["cp", "install", "ln", "rsync"];
const GIT_QUERIES: [&str; 12] = [
    "blame",
    "cat-file",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "rev-list",
    "rev-parse",
    "show",
    "status",
];

/// How sure it is that a command changes nothing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reading {
    No,
    /// It is meant to read, but only the kernel can hold it to that.
    Likely,
    Surely,
}

pub fn reading(words: &[Word]) -> Reading {
    let [program, arguments @ ..] = words else { return Reading::No };
    let has =
        |options: &[&str]| arguments.iter().any(|word| options.iter().any(|it| word.text.starts_with(it)));
    match program.text.as_str() {
        "base64" if has(&["-o", "--output"]) => Reading::No,
        name if PLAIN_READERS.contains(&name) || INFORMERS.contains(&name) => Reading::Surely,
        "grep" | "egrep" | "fgrep" | "jq" => Reading::Surely,
        "git" => git_reading(arguments),
        "sed" if edits_in_place(arguments) => Reading::No,
        "sort" | "tree" if has(&["-o", "--output", "--compress"]) => Reading::No,
        "find" if has(&["-exec", "-ok", "-delete", "-fprint", "-fls"]) => Reading::No,
        "rg" if has(&["--pre", "--hostname-bin"]) => Reading::No,
        "awk"
            if arguments
                .iter()
                .any(|word| word.text.contains("system") || word.text.contains(['|', '>'])) =>
        {
            Reading::No
        }
        "sed" | "sort" | "tree" | "find" | "rg" | "awk" | "file" | "printf" | "test" | "[" | "uptime" => {
            Reading::Likely
        }
        "uniq" | "xxd" if operands(arguments).count() <= 1 => Reading::Likely,
        "date" | "env" | "hostname" | "printenv" if arguments.is_empty() => Reading::Surely,
        _ => Reading::No,
    }
}

fn git_reading(arguments: &[Word]) -> Reading {
    let texts: Vec<&str> = arguments.iter().map(|word| word.text.as_str()).collect();
    let texts = texts.strip_prefix(&["--no-pager"]).unwrap_or(&texts);
    let is_safe_option =
        |text: &&str| !["--out", "--open", "--ext", "-O"].iter().any(|it| text.starts_with(it));
    match texts {
        [query, rest @ ..] if GIT_QUERIES.contains(query) && rest.iter().all(is_safe_option) => {
            if arguments.iter().all(Word::is_certain) { Reading::Surely } else { Reading::Likely }
        }
        ["branch" | "remote" | "tag"] | ["branch" | "remote", "-a" | "-r" | "-v" | "--show-current"] => {
            Reading::Surely
        }
        // Another repository's settings can name programs for git to run.
        ["-C", _, query, ..] if GIT_QUERIES.contains(query) => Reading::Likely,
        _ => Reading::No,
    }
}

/// The files whose contents `program` is known to read.
pub fn files_read<'a>(program: &str, arguments: &'a [Word]) -> Vec<&'a str> {
    if FILTERS.contains(&program) {
        let has_pattern_option = arguments.iter().any(|word| matches!(&*word.text, "-e" | "-f"));
        return operands(arguments).skip(usize::from(!has_pattern_option)).collect();
    }
    if program == "dd" {
        return operands(arguments).filter_map(|operand| operand.strip_prefix("if=")).collect();
    }
    if PLAIN_READERS.contains(&program) || OTHER_READERS.contains(&program) {
        return operands(arguments).collect();
    }
    Vec::new()
}

/// The files that `program` is known to change.
pub fn files_written<'a>(program: &str, arguments: &'a [Word]) -> Vec<&'a str> {
    match program {
        "sed" if edits_in_place(arguments) => files_read(program, arguments),
        "dd" => operands(arguments).filter_map(|operand| operand.strip_prefix("of=")).collect(),
        name if WRITERS.contains(&name) => operands(arguments).collect(),
        name if COPIERS.contains(&name) => Vec::from_iter(operands(arguments).last()),
        _ => Vec::new(),
    }
}

/// The machines that `program` logs in to, each as it is written but without its user.
pub fn machines<'a>(program: &str, arguments: &'a [Word]) -> Vec<&'a str> {
    let destinations: Vec<&str> = match program {
        "ssh" | "autossh" => Vec::from_iter(login_destination(arguments, "BbcDEeFIiJLlMmOoPpQRSWw")),
        "sftp" | "mosh" | "ssh-copy-id" => Vec::from_iter(login_destination(arguments, "BbcDFiJloPpRSsX")),
        // A colon before any slash is what makes an operand remote.
        "scp" | "rsync" | "sshfs" => operands(arguments)
            .filter(|operand| operand.split_once(':').is_some_and(|(machine, _)| !machine.contains('/')))
            .collect(),
        _ => Vec::new(),
    };
    destinations.into_iter().filter_map(machine_in).collect()
}

fn login_destination<'a>(arguments: &'a [Word], valued: &str) -> Option<&'a str> {
    let mut texts = arguments.iter().map(|word| word.text.as_str());
    while let Some(text) = texts.next() {
        // This only prints the settings.
        if text == "-G" {
            return None;
        }
        if !text.starts_with('-') {
            return Some(text);
        }
        if ends_with_valued_letter(text, valued) {
            texts.next();
        }
    }
    None
}

/// `prod` in `me@prod:/srv` or `ssh://me@prod:22/`.
fn machine_in(destination: &str) -> Option<&str> {
    let address = destination.split_once("://").map_or(destination, |(_, address)| address);
    address.split([':', '/']).next()?.rsplit('@').next()
}

fn operands(arguments: &[Word]) -> impl Iterator<Item = &str> {
    arguments.iter().map(|word| word.text.as_str()).filter(|text| !text.starts_with('-') && !text.is_empty())
}

fn edits_in_place(arguments: &[Word]) -> bool {
    arguments.iter().any(|word| {
        let is_short = word.text.starts_with('-') && !word.text.starts_with("--");
        is_short && word.text.contains('i') || word.text.starts_with("--in-place")
    })
}
