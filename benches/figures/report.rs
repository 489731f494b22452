//! Taking times, and printing a figure beside its target.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Launch;

#[must_use]
pub struct Figure {
    label: String,
    value: f64,
    unit: &'static str,
}

pub fn figure(label: &str, value: f64, unit: &'static str) -> Figure {
    Figure { label: label.into(), value, unit }
}

pub fn time(label: &str, time: Duration) -> Figure {
    figure(label, time.as_secs_f64() * 1000.0, "ms")
}

pub fn ratio(label: &str, time: Duration, base: Duration) -> Figure {
    figure(label, time.div_duration_f64(base), "x")
}

pub fn memory(label: &str, kib: u64) -> Figure {
    figure(label, kib as f64 / 1024.0, "MiB")
}

impl Figure {
    pub fn show(self) {
        self.print("");
    }

    pub fn at_most(self, limit: f64) {
        self.print(&format!("at most {limit}: {}", verdict(self.value <= limit)));
    }

    pub fn at_least(self, limit: f64) {
        self.print(&format!("at least {limit}: {}", verdict(self.value >= limit)));
    }

    fn print(&self, target: &str) {
        let Self { label, value, unit } = self;
        let digits = match value.abs() {
            ..1.0 => 3,
            1.0..100.0 => 2,
            _ => 0,
        };
        println!("{}", format!("  {label:<62}{value:>9.digits$} {unit:<6}{target}").trim_end());
    }
}

pub fn median<T: Ord + Copy>(samples: impl IntoIterator<Item = T>) -> T {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples[samples.len() / 2]
}

/// The median of each column. Taking rivals in turn, a row at a time, spreads the machine's noise evenly.
pub fn medians<T: Ord + Copy, const N: usize>(rows: usize, row: impl FnMut(usize) -> [T; N]) -> [T; N] {
    let rows: Vec<_> = (0..rows).map(row).collect();
    std::array::from_fn(|column| median(rows.iter().map(|row| row[column])))
}

/// How long a command takes to succeed.
pub fn time_of(command: &mut Command) -> Duration {
    let start = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    start.elapsed()
}

/// Runs myco to its end, and gives the time to its first request.
pub fn time_to_request(launch: Launch) -> Duration {
    let (talk, startup) = launch.timed_talk();
    talk.finish();
    startup
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
