//! What a person would see: as much of a terminal as it takes to follow the REPL's drawing.

use anstyle_parse::{Params, Parser, Perform};

use crate::support::Terminal;

const WIDTH: usize = 120;

pub trait Screen {
    /// The scrollback and the screen, with everything that was drawn over gone.
    fn screen(&self) -> String;

    /// Waits until `wanted` is on it.
    fn shows(&self, wanted: &str) -> &Self;

    /// Waits until `answer` is on it and its turn has ended.
    fn answers(&self, answer: &str) -> &Self;
}

impl Screen for Terminal {
    fn screen(&self) -> String {
        let (mut parser, mut grid) = (<Parser>::default(), Grid::default());
        self.raw().bytes().for_each(|byte| parser.advance(&mut grid, byte));
        grid.rows.iter().map(|row| String::from_iter(row).trim_end().to_owned() + "\n").collect()
    }

    #[track_caller]
    fn shows(&self, wanted: &str) -> &Self {
        self.wait_until(&format!("{wanted:?} on the screen"), |terminal| terminal.screen().contains(wanted));
        self
    }

    #[track_caller]
    fn answers(&self, answer: &str) -> &Self {
        self.wait_until(&format!("the bill after {answer:?}"), |terminal| {
            terminal.screen().rsplit_once(answer).is_some_and(|(_, after)| after.contains(" out · "))
        });
        self
    }
}

#[derive(Default)]
struct Grid {
    rows: Vec<Vec<char>>,
    row: usize,
    column: usize,
}

impl Grid {
    fn line(&mut self) -> &mut Vec<char> {
        self.rows.resize(self.rows.len().max(self.row + 1), Vec::new());
        &mut self.rows[self.row]
    }
}

impl Perform for Grid {
    fn print(&mut self, character: char) {
        if self.column >= WIDTH {
            (self.row, self.column) = (self.row + 1, 0);
        }
        let column = self.column;
        let line = self.line();
        line.resize(line.len().max(column + 1), ' ');
        line[column] = character;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            b'\n' => self.row += 1,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let number = params.iter().next().map_or(0, |param| usize::from(param[0]));
        let (count, column) = (number.max(1), self.column);
        match action {
            b'A' => self.row = self.row.saturating_sub(count),
            b'B' => self.row += count,
            b'C' => self.column += count,
            b'D' => self.column = column.saturating_sub(count),
            b'G' => self.column = count - 1,
            b'K' => self.line().truncate(if number == 2 { 0 } else { column }),
            b'J' => {
                self.line().truncate(column);
                self.rows.truncate(self.row + 1);
            }
            _ => {}
        }
    }
}
