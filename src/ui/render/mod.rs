//! Turns text, Markdown, diffs and events into styled lines. Nothing here touches the terminal.

mod answer;
mod call;
pub mod diff;
mod highlight;
mod languages;
mod line;
pub mod markdown;
pub mod message;
pub mod style;
mod table;

pub use answer::Answer;
pub use call::{Call, Length};
pub use line::{Line, columns, paint};

/// Text is never squeezed into fewer columns.
const NARROWEST: usize = 8;

/// What the lines are meant for.
#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub width: usize,
    pub color: bool,
}

impl Page {
    /// The page that is left beside a margin.
    pub fn inset(self, margin: usize) -> Self {
        Self { width: self.width.saturating_sub(margin).max(NARROWEST), ..self }
    }
}

/// `text` with every character that could hide or disguise its neighbours written out, for
/// questions whose answer depends on seeing all of it. Newlines stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown.push('\n'),
            '\t' => shown.push_str("→   "),
            _ if character.is_control() || is_invisible(character) => {
                shown.extend(character.escape_default())
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Zero-width, direction and tag characters.
fn is_invisible(character: char) -> bool {
    matches!(
        u32::from(character),
        0xad | 0x61c | 0x200b..=0x200f | 0x2028..=0x202e | 0x2060..=0x206f | 0xfeff | 0xe0000..=0xe007f
    )
}
