//! The palette. It keeps to the terminal's own sixteen colours, so it suits light and dark themes.

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ACCENT: Style = AnsiColor::Magenta.on_default().bold();
pub const CODE: Style = AnsiColor::Cyan.on_default();
pub const REMOTE: Style = AnsiColor::Blue.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

// Source code. None is green or red, which mark the lines of a diff.
pub const KEYWORD: Style = AnsiColor::Magenta.on_default();
pub const STRING: Style = AnsiColor::Yellow.on_default();
pub const NUMBER: Style = AnsiColor::Cyan.on_default();
pub const FUNCTION: Style = AnsiColor::Blue.on_default();
pub const COMMENT: Style = Style::new().dimmed().italic();
