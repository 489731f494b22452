//! The guidance files that an agent has been given: those in its prompt, and those that arrive when its work
//! reaches their folder.

use super::Agent;
use crate::host::guidance::Finder;
use crate::model::message::{Message, Note, NoteKind};
use crate::tool::{Guidance, GuidanceFile};

/// How much of the guidance that arrived during the work is given again after a compaction.
const MAX_KEPT_BYTES: usize = 64_000;

/// The files that work has reached, oldest first.
#[derive(Default)]
pub struct ReachedGuidance(Vec<ReachedFile>);

struct ReachedFile {
    name: String,
    note: Note,
}

impl Agent {
    /// What applies from the start, as the files are now.
    pub fn standing_guidance(&self) -> Guidance {
        if self.config.bare {
            return Guidance::default();
        }
        let mut finder = Finder::new(&self.config.site);
        let Some(of_project) = self.profile.tools.switchboard().workplace_guidance() else {
            return finder.at_start();
        };
        let mut guidance = finder.of_user();
        guidance.append(of_project);
        guidance
    }

    /// The names of the files that work has reached.
    pub fn reached_guidance(&self) -> impl Iterator<Item = &str> {
        self.reached.0.iter().map(|file| file.name.as_str())
    }

    /// A section of the prompt for each file that applies from the start.
    pub(super) fn guidance_sections(&self, mut warn: impl FnMut(String)) -> Vec<String> {
        let Guidance { files, warnings, .. } = self.standing_guidance();
        for warning in warnings {
            warn(warning);
        }
        files.iter().map(section).collect()
    }

    /// Takes the guidance that came with the result of a call.
    pub(super) fn take_guidance(&mut self, guidance: Guidance) {
        if self.config.bare {
            return;
        }
        for warning in guidance.warnings {
            self.events.warn(warning);
        }
        for file in guidance.files {
            if self.who.is_main() {
                self.events.info(format!("Loaded {}", file.name));
            }
            self.reached.0.retain(|earlier| earlier.name != file.name);
            self.reached.0.push(ReachedFile { note: reached_note(&file), name: file.name });
        }
    }

    /// Finds the files that work had reached in a resumed history.
    pub(super) fn recall_guidance(&mut self) {
        for message in self.context.messages.iter() {
            let Message::User(user) = message else { continue };
            for note in &user.notes {
                if let NoteKind::Guidance(name) = &note.kind {
                    self.reached.0.retain(|earlier| earlier.name != *name);
                    self.reached.0.push(ReachedFile { name: name.clone(), note: note.clone() });
                }
            }
        }
    }

    /// The notes that the history lacks: the new ones, and any that a compaction or a rewind took out. A
    /// resumed history still has its notes, and so does not get them twice.
    pub(super) fn missing_guidance(&mut self) -> Vec<Note> {
        let is_in_history = |note: &Note| {
            self.messages()
                .iter()
                .any(|message| matches!(message, Message::User(user) if user.notes.contains(note)))
        };
        let notes = self.reached.0.iter().map(|file| &file.note);
        let missing = notes.filter(|note| !is_in_history(note)).cloned().collect();
        self.reached.forget_oldest();
        missing
    }
}

impl ReachedGuidance {
    /// Without a limit, what is given again after a compaction could call for the next one.
    fn forget_oldest(&mut self) {
        while self.0.iter().map(|file| file.note.text.len()).sum::<usize>() > MAX_KEPT_BYTES {
            self.0.remove(0);
        }
    }
}

/// How a file that work has reached is put to the model.
pub fn reached_note(file: &GuidanceFile) -> Note {
    let text = format!("The work has reached files that these apply to.\n\n{}", section(file));
    Note::new(NoteKind::Guidance(file.name.clone()), text)
}

fn section(file: &GuidanceFile) -> String {
    format!("# The user's instructions in {}\n\n{}", file.name, file.text)
}
