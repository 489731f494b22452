//! The user's instructions from files such as AGENTS.md, as a host finds them and an agent is given them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guidance {
    pub files: Vec<GuidanceFile>,
    /// Files that cannot be used, or not whole.
    pub warnings: Vec<String>,
    /// The files that are in order but do not apply, or not yet, each as a name and a reason.
    #[serde(skip)]
    pub set_aside: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GuidanceFile {
    /// Its path, as it is shown.
    pub name: String,
    pub text: String,
}

impl Guidance {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.warnings.is_empty()
    }

    pub fn append(&mut self, other: Self) {
        for file in other.files {
            // Hosts of one fleet mostly have the same files.
            if self.files.iter().all(|known| known.text != file.text) {
                self.files.push(file);
            }
        }
        self.warnings.extend(other.warnings);
        self.set_aside.extend(other.set_aside);
    }

    /// Marks it as a remote's, so that the model does not apply it to a local folder of the same name.
    pub fn attribute_to(&mut self, host: &str) {
        for name in self.files.iter_mut().map(|file| &mut file.name).chain(&mut self.warnings) {
            *name = format!("{host}:{name}");
        }
    }
}
