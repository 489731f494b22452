//! Turns text, Markdown, diffs and events into styled lines. Nothing here touches the terminal.

mod answer;
mod call;
pub mod diff;
mod line;
pub mod markdown;
pub mod message;
pub mod style;
mod table;

pub use answer::Answer;
pub use call::Call;
pub use line::{Line, columns, paint};

/// What the lines are meant for.
#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub width: usize,
    pub color: bool,
}

impl Page {
    /// The page that is left beside a margin.
    pub fn inset(self, margin: usize) -> Self {
        Self { width: self.width.saturating_sub(margin).max(8), ..self }
    }
}

/// `text` with every character that could hide or disguise its neighbours written out, for
/// questions whose answer depends on seeing all of it. Newlines stay.
pub fn visible(text: &str) -> String {
    let shown = |character: char| match character {
        '\n' => "\n".into(),
        '\t' => "→   ".into(),
        _ if character.is_control() || is_invisible(character) => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    text.chars().map(shown).collect()
}

/// Zero-width, direction and tag characters.
fn is_invisible(character: char) -> bool {
    matches!(character as u32, 0xad | 0x61c | 0x200b..=0x200f | 0x2028..=0x202e | 0x2060..=0x206f | 0xfeff | 0xe0000..=0xe007f)
}
