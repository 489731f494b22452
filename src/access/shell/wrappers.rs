//! Programs that run another program, and where in their arguments that one is.

use super::words::Word;

/// What a program is asked to run in turn.
pub enum Inner<'a> {
    Command(&'a [Word]),
    /// Text that a shell will parse.
    Script(Word),
    /// A shell reads its script from standard input.
    ScriptOnInput,
}

/// A program that takes options, perhaps some operands, and then a command.
struct Wrapper {
    name: &'static str,
    /// The letters of its short options that take a value.
    short_values: &'static str,
    /// Its long options that may have their value in the next word.
    long_values: &'static [&'static str],
    operands: usize,
}

const fn wrapper(
    name: &'static str,
    short_values: &'static str,
    long_values: &'static [&'static str],
    operands: usize,
) -> Wrapper {
    Wrapper { name, short_values, long_values, operands }
}

const WRAPPERS: [Wrapper; 26] = [
    wrapper("builtin", "", &[], 0),
    wrapper("busybox", "", &[], 0),
    wrapper("caffeinate", "tw", &[], 0),
    wrapper("chroot", "", &["--userspec", "--groups"], 1),
    wrapper("chrt", "", &[], 1),
    wrapper("command", "", &[], 0),
    wrapper("doas", "uC", &[], 0),
    wrapper("env", "uCS", &["--unset", "--chdir", "--split-string"], 0),
    wrapper("exec", "a", &[], 0),
    wrapper("flock", "wE", &["--timeout", "--wait", "--conflict-exit-code"], 1),
    wrapper("ionice", "cnp", &["--class", "--classdata"], 0),
    wrapper("nice", "n", &["--adjustment"], 0),
    wrapper("noglob", "", &[], 0),
    wrapper("nohup", "", &[], 0),
    wrapper("parallel", "jnNIS", &["--jobs"], 0),
    wrapper("runuser", "ugG", &["--user", "--group"], 0),
    wrapper("setsid", "", &[], 0),
    wrapper("stdbuf", "ioe", &["--input", "--output", "--error"], 0),
    wrapper("strace", "eopsuEP", &[], 0),
    wrapper("sudo", "ugpCDhRTUrt", &["--user", "--group", "--chdir", "--prompt", "--host"], 0),
    wrapper("taskset", "", &[], 1),
    wrapper("time", "fo", &["--format", "--output"], 0),
    wrapper("timeout", "sk", &["--signal", "--kill-after"], 1),
    wrapper("unbuffer", "", &[], 0),
    wrapper("watch", "nq", &["--interval"], 0),
    wrapper(
        "xargs",
        "adEILnPs",
        &["--arg-file", "--delimiter", "--max-args", "--max-procs", "--max-chars"],
        0,
    ),
];

/// The wrappers that change nothing of what their command may do, so that an allow rule looks through them.
const TRANSPARENT: [&str; 8] = ["builtin", "command", "nice", "noglob", "nohup", "stdbuf", "time", "timeout"];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];
const FIND_RUNS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

/// All that `program` may be asked to run by `arguments`. It errs on the side of more.
pub fn inner<'a>(program: &str, arguments: &'a [Word]) -> Vec<Inner<'a>> {
    let script_after = |options: &[&str]| {
        let at = arguments.iter().position(|word| options.contains(&word.text.as_str()))?;
        arguments.get(at + 1).cloned().map(Inner::Script)
    };
    match program {
        shell if SHELLS.contains(&shell) => Vec::from_iter(shell_script(arguments)),
        "source" | "." => Vec::from_iter(arguments.first().and_then(script_in_file)),
        "eval" => vec![Inner::Script(joined(arguments))],
        "watch" | "parallel" => vec![Inner::Script(joined(wrapped(program, arguments)))],
        "trap" => {
            arguments.iter().find(|word| word.text != "--").cloned().map(Inner::Script).into_iter().collect()
        }
        "alias" => arguments.iter().filter_map(alias_value).collect(),
        "find" => found_commands(arguments),
        "command" if arguments.first().is_some_and(|first| matches!(&*first.text, "-v" | "-V")) => Vec::new(),
        "su" | "script" => Vec::from_iter(script_after(&["-c", "-lc", "-qc", "--command"])),
        _ => {
            let script = match program {
                "env" => script_after(&["-S", "--split-string"]),
                "flock" | "runuser" => script_after(&["-c", "--command"]),
                _ => None,
            };
            script.into_iter().chain([Inner::Command(wrapped(program, arguments))]).collect()
        }
    }
}

/// `words` without the harmless wrappers in front, as an allow rule is to see them.
pub fn unwrapped(mut words: &[Word]) -> &[Word] {
    while let [program, arguments @ ..] = words {
        let command = wrapped(&program.text, arguments);
        let own = &arguments[..arguments.len() - command.len()];
        let is_transparent = match program.text.as_str() {
            // Their options can write a file or change the command.
            "xargs" | "time" => own.is_empty(),
            name => TRANSPARENT.contains(&name) && own.iter().all(Word::is_certain),
        };
        if !is_transparent || command.is_empty() {
            break;
        }
        words = command;
    }
    words
}

/// Whether `words` would run or delete whatever their arguments say, so that no wildcard may allow them.
pub fn is_open_ended(words: &[Word]) -> bool {
    let [program, arguments @ ..] = words else { return false };
    match program.text.as_str() {
        "watch" | "setsid" | "flock" | "ionice" => true,
        "find" => arguments.iter().any(|word| word.text == "-delete" || FIND_RUNS.contains(&&*word.text)),
        _ => false,
    }
}

/// The command that follows the options and operands of `program`. It is empty unless that is a wrapper.
fn wrapped<'a>(program: &str, mut rest: &'a [Word]) -> &'a [Word] {
    let Some(wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.name == program) else { return &[] };
    while let [first, after @ ..] = rest {
        let text = first.text.as_str();
        let is_variable = matches!(program, "env" | "sudo") && text.contains('=');
        if !text.starts_with('-') && !is_variable {
            break;
        }
        let has_value_next =
            wrapper.long_values.contains(&text) || ends_with_valued_letter(text, wrapper.short_values);
        rest = if has_value_next { after.get(1..).unwrap_or_default() } else { after };
    }
    rest.get(wrapper.operands..).unwrap_or_default()
}

/// Whether `option`, such as `-iu`, leaves its value to the next word. In `-uroot` the value is joined.
pub fn ends_with_valued_letter(option: &str, valued: &str) -> bool {
    let Some(letters) = option.strip_prefix('-').filter(|letters| !letters.starts_with('-')) else {
        return false;
    };
    letters.find(|letter| valued.contains(letter)).is_some_and(|at| at + 1 == letters.len())
}

fn shell_script(mut rest: &[Word]) -> Option<Inner<'_>> {
    let mut letters = String::new();
    while let [first, after @ ..] = rest
        && first.text.starts_with(['-', '+'])
    {
        if !first.text.starts_with("--") {
            letters += &first.text;
        }
        let has_value_next = !first.text.starts_with("--") && first.text.ends_with(['o', 'O']);
        rest = if has_value_next { after.get(1..).unwrap_or_default() } else { after };
    }
    match rest.first() {
        Some(script) if letters.contains('c') => Some(Inner::Script(script.clone())),
        Some(file) if !letters.contains('s') => script_in_file(file),
        _ => Some(Inner::ScriptOnInput),
    }
}

/// A script in an ordinary file is a program like any other, whose insides no rule sees.
fn script_in_file<'a>(file: &Word) -> Option<Inner<'a>> {
    if file.text.starts_with("<(") {
        return Some(Inner::Script(Word { text: "$output".into(), certain_from: 1, ..Word::default() }));
    }
    matches!(file.text.as_str(), "/dev/stdin" | "/dev/fd/0").then_some(Inner::ScriptOnInput)
}

fn alias_value<'a>(definition: &Word) -> Option<Inner<'a>> {
    let (_, value) = definition.text.split_once('=')?;
    Some(Inner::Script(Word::literal(value)))
}

fn found_commands(arguments: &[Word]) -> Vec<Inner<'_>> {
    let after_each = arguments.split(|word| FIND_RUNS.contains(&word.text.as_str())).skip(1);
    let commands = after_each.filter_map(|rest| rest.split(|word| matches!(&*word.text, ";" | "+")).next());
    commands.map(Inner::Command).collect()
}

fn joined(words: &[Word]) -> Word {
    let text = super::spell(words);
    let certain_from = if words.iter().all(Word::is_certain) { 0 } else { text.len() };
    Word { text, certain_from, ..Word::default() }
}
