//! What a subagent really did, read from its session and not from its own account.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::text;
use crate::session::{CallPairs, Entry};
use crate::tool::FileStamp;

#[derive(Default)]
pub struct Evidence {
    /// Each call on one line.
    pub calls: Vec<String>,
    /// Whether any command ran and did not fail.
    pub has_success: bool,
    /// The output of each command whose last run failed, by its input.
    pub failures: BTreeMap<String, String>,
    /// The files that it had viewed by its last `wave_submit`, as it then knew them.
    pub seen: BTreeMap<PathBuf, FileStamp>,
    /// The input of its last `wave_submit`.
    pub submission: Option<Value>,
    viewed: BTreeMap<PathBuf, FileStamp>,
    pairs: CallPairs,
}

impl Evidence {
    pub fn note(&mut self, entry: Entry) {
        let Some((call, output)) = self.pairs.follow(&entry) else { return };
        let input = call.input.to_string();
        self.calls.push(format!("{} {}", call.name, text::one_line(&input, 160)));
        if let Some(mut stamp) = output.seen.clone() {
            self.viewed.get(&stamp.path).into_iter().for_each(|earlier| stamp.add(earlier));
            self.viewed.insert(stamp.path.clone(), stamp);
        }
        let has = |field: &str| call.input[field].as_str().is_some_and(|text| !text.trim().is_empty());
        let failed = output.has_failed();
        match call.name.as_str() {
            "wave_submit" if !failed => {
                (self.submission, self.seen) = (Some(call.input), self.viewed.clone())
            }
            "bash" | "job" if failed => drop(self.failures.insert(input, output.text.clone())),
            "bash" | "job" => {
                self.has_success |= has("command") || has("stdin");
                self.failures.remove(&input);
            }
            _ => {}
        }
    }
}
