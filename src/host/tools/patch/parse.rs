//! The patch format that GPT models write:
//!
//! ```text
//! *** Begin Patch
//! *** Update File: src/a.py
//! @@ def main():
//! -    old()
//! +    new()
//! *** End Patch
//! ```

use anyhow::{Result, bail, ensure};

use crate::base::text;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

const MAX_FILES: usize = 200;

pub enum Operation<'a> {
    Add { path: &'a str, text: String },
    Delete { path: &'a str },
    Update { path: &'a str, move_to: Option<&'a str>, chunks: Vec<Chunk<'a>> },
}

/// One change to a file, with the lines around it.
#[derive(Default)]
pub struct Chunk<'a> {
    /// A line that comes somewhere before it, such as the head of its function.
    pub anchor: Option<&'a str>,
    pub lines: Vec<Line<'a>>,
    pub is_at_end: bool,
}

#[derive(Clone, Copy)]
pub enum Line<'a> {
    Kept(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

/// The lines between the two markers, and how far they have been read.
struct Parser<'a> {
    lines: Vec<&'a str>,
    next: usize,
}

pub fn parse(patch: &str) -> Result<Vec<Operation<'_>>> {
    let mut parser = Parser { lines: lines_between_markers(patch)?, next: 0 };
    let mut operations = Vec::new();
    while let Some(line) = parser.take() {
        if !line.trim().is_empty() {
            operations.push(parser.operation(line.trim())?);
        }
    }
    ensure!(!operations.is_empty(), "the patch is empty");
    ensure!(operations.len() <= MAX_FILES, "a patch may change {MAX_FILES} files; send several");
    Ok(operations)
}

fn lines_between_markers(patch: &str) -> Result<Vec<&str>> {
    let all: Vec<&str> = text::without_bom(patch).trim().lines().collect();
    // Models sometimes keep the shell's here-document around the patch.
    let lines = match all.as_slice() {
        [first, inner @ .., last] if first.starts_with("<<") && first.contains(last.trim()) => inner,
        lines => lines,
    };
    let Some((first, rest)) = lines.split_first() else { bail!("the patch is empty") };
    ensure!(first.trim() == BEGIN, "a patch begins with the line `{BEGIN}`");
    match rest.split_last() {
        Some((last, body)) if last.trim() == END => Ok(body.to_vec()),
        _ => bail!("a patch ends with the line `{END}`"),
    }
}

impl<'a> Operation<'a> {
    /// Every path that it writes or removes.
    pub fn paths(&self) -> Vec<&'a str> {
        match *self {
            Self::Update { path, move_to: Some(target), .. } => vec![path, target],
            Self::Add { path, .. } | Self::Delete { path } | Self::Update { path, .. } => vec![path],
        }
    }
}

impl<'a> Parser<'a> {
    fn operation(&mut self, header: &'a str) -> Result<Operation<'a>> {
        if let Some(path) = self.path_after(ADD, header)? {
            return Ok(Operation::Add { path, text: self.added_text() });
        }
        if let Some(path) = self.path_after(DELETE, header)? {
            return Ok(Operation::Delete { path });
        }
        let Some(path) = self.path_after(UPDATE, header)? else {
            return self.fail(&format!(
                "should begin with `{ADD}`, `{DELETE}` or `{UPDATE}`, or in a new file with +"
            ));
        };
        let move_to = self.path_after(MOVE, self.peek().unwrap_or_default())?;
        if move_to.is_some() {
            self.next += 1;
        }
        let chunks = self.chunks()?;
        ensure!(!chunks.is_empty(), "the update of {path} has no changes. To move a file as it is, use `mv`");
        Ok(Operation::Update { path, move_to, chunks })
    }

    fn path_after(&self, marker: &str, line: &'a str) -> Result<Option<&'a str>> {
        let path = line.strip_prefix(marker).map(str::trim);
        ensure!(path != Some(""), "`{marker}` needs a path");
        Ok(path)
    }

    fn added_text(&mut self) -> String {
        let mut text = String::new();
        // An empty line without its + belongs to the file only if more of the file follows.
        let mut empty_lines = 0;
        while let Some(line) = self.peek() {
            if let Some(content) = line.strip_prefix('+') {
                text += &"\n".repeat(std::mem::take(&mut empty_lines));
                text += content;
                text += "\n";
            } else if line.is_empty() {
                empty_lines += 1;
            } else {
                break;
            }
            self.next += 1;
        }
        text
    }

    /// Reads up to the next header. An indented header is a line of context here.
    fn chunks(&mut self) -> Result<Vec<Chunk<'a>>> {
        let mut chunks: Vec<Chunk> = Vec::new();
        while let Some(line) = self.peek() {
            if [ADD, DELETE, UPDATE].iter().any(|marker| line.starts_with(marker)) {
                break;
            }
            self.next += 1;
            if let Some(anchor) = line.strip_prefix("@@") {
                if chunks.last().is_some_and(|chunk| chunk.lines.is_empty()) {
                    return self.fail("follows another `@@` line. Give one anchor, the nearest");
                }
                let anchor = anchor.strip_prefix(' ').unwrap_or(anchor);
                chunks.push(Chunk {
                    anchor: Some(anchor).filter(|text| !text.trim().is_empty()),
                    ..Chunk::default()
                });
                continue;
            }
            // The first chunk may go without its `@@`.
            if chunks.is_empty() {
                chunks.push(Chunk::default());
            }
            let last = chunks.len() - 1;
            self.add_line(&mut chunks[last], line)?;
        }
        if chunks.last().is_some_and(|chunk| chunk.lines.is_empty()) {
            return self.fail("ends a chunk that has no lines");
        }
        Ok(chunks)
    }

    fn add_line(&self, chunk: &mut Chunk<'a>, line: &'a str) -> Result<()> {
        if chunk.is_at_end {
            if line.trim().is_empty() {
                return Ok(());
            }
            return self.fail(&format!("follows `{END_OF_FILE}`"));
        }
        if line.trim_end() == END_OF_FILE {
            chunk.is_at_end = true;
            return Ok(());
        }
        chunk.lines.push(match line.split_at_checked(1) {
            Some((" ", rest)) => Line::Kept(rest),
            Some(("-", rest)) => Line::Removed(rest),
            Some(("+", rest)) => Line::Added(rest),
            _ if line.is_empty() => Line::Kept(""),
            _ => return self.fail("should begin with a space, - or +"),
        });
        Ok(())
    }

    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.next).copied()
    }

    fn take(&mut self) -> Option<&'a str> {
        let line = self.peek()?;
        self.next += 1;
        Some(line)
    }

    /// An error about the line that was read last.
    fn fail<T>(&self, problem: &str) -> Result<T> {
        // The patch's first line is the marker, which `lines` leaves out.
        let number = self.next + 1;
        bail!("line {number} of the patch, {:?}, {problem}", text::head(self.lines[self.next - 1], 100))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_patch_names_its_files_or_is_refused() {
        let pieces = [
            "\n*** Add File: f",
            "\n*** Update File: f",
            "\n*** Delete File: f",
            "\n*** Move to:",
            "\n*** End of File",
            "\n@@",
            "\n+",
            "\n-",
            "\n ",
        ];
        fuzz::check(&pieces, |body| {
            let patch = format!("{BEGIN}\n*** Update File: f\n-old{body}\n{END}");
            for operation in parse(&patch).unwrap_or_default() {
                assert!(operation.paths().iter().all(|path| !path.is_empty() && !path.contains('\n')));
            }
        });
    }
}
