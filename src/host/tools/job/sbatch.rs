//! Handing a job to Slurm's `sbatch`, with the options that the model gave.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::base::posix::quote;

/// myco finds the log and the job's id through these, or they would submit something else.
const RESERVED: [&str; 12] = [
    "-o",
    "--output",
    "-e",
    "--error",
    "--open-mode",
    "-D",
    "--chdir",
    "--wrap",
    "-W",
    "--wait",
    "--test-only",
    "--quiet",
];

/// The lines that submit the wrapper in `$dir`, and set `$place` to where the job is.
pub fn submission(id: &str, command: &str, options: &[String], cwd: &Path, dir: &Path) -> Result<String> {
    ensure!(
        !command.lines().any(|line| line.starts_with("#SBATCH")),
        "Slurm would not see the #SBATCH lines of `command`; put their options into `sbatch`"
    );
    let options: Vec<String> = words_of(options)?.iter().map(quote).collect();
    // To sbatch, a percent sign in a file's name begins a pattern.
    let log = dir.join("log").to_string_lossy().replace('%', "%%");
    Ok(format!(
        r#"command -v sbatch >/dev/null || {{
            echo 'this host has no `sbatch`. Use a host that has, or leave `sbatch` out to run the job here'
            exit 1
        }}
        unset SBATCH_WAIT SBATCH_ERROR
        cd {cwd} && submitted=$(sbatch -J {id} {options} --parsable --open-mode=append -o {log} "$dir/run") || exit
        case $submitted in *[0-9]*) ;; *) echo "sbatch named no job: $submitted"; exit 1 ;; esac
        place="slurm $(echo "$submitted" | tail -n 1 | tr ';' ' ')""#,
        cwd = quote(cwd),
        id = quote(id),
        options = options.join(" "),
        log = quote(log),
    ))
}

/// One word for each option. Models write `--time=1:00`, `--time 1:00`, or two items; sbatch would
/// take a value that stands by itself in the wrong place for the script to submit.
pub fn words_of(options: &[String]) -> Result<Vec<String>> {
    let mut words: Vec<String> = Vec::new();
    for item in options.iter().map(|item| item.trim()).filter(|item| !item.is_empty()) {
        if item.starts_with('-') {
            match item.split_once(char::is_whitespace).filter(|(name, _)| !name.contains('=')) {
                Some((name, value)) => words.push(with_value(name, value.trim())),
                None => words.push(item.into()),
            }
        } else if let Some(last) = words.last_mut().filter(|last| lacks_value(last)) {
            *last = with_value(last, item);
        } else {
            bail!("`{item}` in `sbatch` is no option. Give one option an item, such as --gres=gpu:1");
        }
    }
    for word in &words {
        let name = if word.starts_with("--") { word.split('=').next() } else { word.get(..2) };
        if let Some(name) = name.filter(|name| RESERVED.contains(name)) {
            bail!(
                "leave {name} out of `sbatch`: myco keeps the log and waits by itself, and `cwd` sets the folder"
            );
        }
        ensure!(word != "--" && word != "-", "`{word}` in `sbatch` is no option");
    }
    Ok(words)
}

fn lacks_value(option: &str) -> bool {
    if option.starts_with("--") { !option.contains('=') } else { option.len() == 2 }
}

fn with_value(option: &str, value: &str) -> String {
    if option.starts_with("--") { format!("{option}={value}") } else { format!("{option}{value}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn whatever_is_taken_is_all_options_so_that_none_passes_for_the_script() {
        fuzz::check(&[",", ",-", ",--", "time", "=", "p", "1:00"], |items| {
            let options: Vec<String> = items.split(',').map(String::from).collect();
            assert!(
                words_of(&options)
                    .unwrap_or_default()
                    .iter()
                    .all(|word| word.starts_with('-') && word != "--")
            );
        });
    }
}
