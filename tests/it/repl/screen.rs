//! What a person would see: the program's output played into a terminal emulator.

use crate::support::{ROWS, Terminal};

pub trait Screen {
    /// The emulator after all output so far, and after each resize at the point where it happened.
    fn emulator(&self) -> avt::Terminal;

    /// The scrollback and the screen, a line for each row, with everything that was drawn over gone.
    fn screen(&self) -> String {
        let emulator = self.emulator();
        let rows: String =
            emulator.screen().all_rows().map(|row| row.text().trim_end().to_owned() + "\n").collect();
        rows.trim_end().to_owned() + "\n"
    }

    /// The text of the cursor's row up to the cursor.
    fn before_cursor(&self) -> String {
        let emulator = self.emulator();
        let cursor = emulator.cursor();
        let row = emulator.screen().visible_rows().nth(cursor.row).unwrap().text();
        row.chars().take(cursor.col).collect()
    }

    /// How the first character of the last `wanted` on the screen is drawn.
    fn pen_of(&self, wanted: &str) -> avt::Pen {
        let emulator = self.emulator();
        let pens = emulator.screen().all_rows().filter_map(|row| {
            let text = row.text();
            let column = text[..text.rfind(wanted)?].chars().count();
            Some(*row.cells()[column].pen())
        });
        pens.last().unwrap_or_else(|| panic!("no {wanted:?} in:\n{}", self.screen()))
    }

    /// Waits until `condition` holds for the screen.
    fn comes_to(&self, what: &str, condition: impl Fn(&str) -> bool) -> &Self;

    /// Waits until `wanted` is on it.
    #[track_caller]
    fn shows(&self, wanted: &str) -> &Self {
        self.comes_to(&format!("{wanted:?}"), |screen| screen.contains(wanted))
    }

    /// Waits until `unwanted` is no longer on it.
    #[track_caller]
    fn drops(&self, unwanted: &str) -> &Self {
        self.comes_to(&format!("the end of {unwanted:?}"), |screen| !screen.contains(unwanted))
    }

    /// Waits until `answer` is on it and its turn has ended.
    #[track_caller]
    fn answers(&self, answer: &str) -> &Self {
        self.comes_to(&format!("the bill after {answer:?}"), |screen| {
            screen.rsplit_once(answer).is_some_and(|(_, after)| after.contains(" out · "))
        })
    }
}

impl Screen for Terminal {
    fn emulator(&self) -> avt::Terminal {
        let mut emulator = avt::Terminal::with_scrollback(1, ROWS.into(), None).unwrap();
        for (columns, output) in self.output_by_width() {
            emulator.resize(columns.into(), ROWS.into());
            // A frame that has only half arrived is not shown, as terminals hold it back too.
            let open_frame =
                output.rfind("\x1b[?2026h").filter(|start| !output[*start..].contains("\x1b[?2026l"));
            emulator.feed(&output[..open_frame.unwrap_or(output.len())]);
        }
        emulator
    }

    #[track_caller]
    fn comes_to(&self, what: &str, condition: impl Fn(&str) -> bool) -> &Self {
        let met = self.poll(|terminal| condition(&terminal.screen()));
        assert!(met, "gave up waiting for {what}; the screen has:\n{}", self.screen());
        self
    }
}
