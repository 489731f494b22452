//! An operating system and a CPU: of a machine, or of the machines that a binary fits.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use super::shell::Ending;

/// In Rust's words, as in a host's hello. It is written `linux-x86_64`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

impl Platform {
    /// Prints what [`Platform::of_ending`] reads.
    pub const SCRIPT: &str = "echo; echo myco-platform: $(uname -sm)";

    /// Those for which `myco hosts build` can make a small host on any machine.
    pub fn buildable() -> [Self; 2] {
        [Self::new("linux", "x86_64"), Self::new("linux", "aarch64")]
    }

    pub fn of_ending(ending: &Ending) -> Self {
        let uname = ending.marked("myco-platform:").last().unwrap_or_default().to_lowercase();
        // They become a folder's name here, so the far side must not be able to choose any other.
        let is_plain =
            |word: &&str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let mut words = uname.split_whitespace();
        let os = match words.next().filter(is_plain).unwrap_or("unknown") {
            "darwin" => "macos",
            os => os,
        };
        let arch = match words.next().filter(is_plain).unwrap_or("unknown") {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "i386" | "i586" | "i686" => "x86",
            "ppc64" | "ppc64le" => "powerpc64",
            arch if arch.starts_with("armv") => "arm",
            arch => arch,
        };
        Self::new(os, arch)
    }

    /// From the header of an ELF or Mach-O file. `None` for anything else, such as a script.
    pub fn of_binary(path: &Path) -> Result<Option<Self>> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let mut header = Vec::new();
        File::open(path)?.take(20).read_to_end(&mut header)?;
        Ok(match header[..] {
            // Little-endian, with the machine's number in bytes 18 and 19.
            [0x7f, b'E', b'L', b'F', _, 1, _, abi, .., machine, 0] => {
                let os = if abi == 9 { "freebsd" } else { "linux" };
                elf_architecture(machine).map(|arch| Self::new(os, arch))
            }
            [0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1, ..] => Some(Self::new("macos", "x86_64")),
            [0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1, ..] => Some(Self::new("macos", "aarch64")),
            _ => None,
        })
    }

    pub fn fits(&self, binary: &Path) -> bool {
        Self::of_binary(binary).is_ok_and(|platform| platform.as_ref() == Some(self))
    }

    /// The Rust target whose binaries need no library there.
    pub fn static_target(&self) -> String {
        format!("{}-unknown-{}-musl", self.arch, self.os)
    }

    /// What the user can do to get a small host for it.
    pub fn how_to_build(&self) -> String {
        if Self::buildable().contains(self) {
            return format!("To make one, run: myco hosts build {self}");
        }
        format!(
            "To make one, run `make host` in myco's source on a {self} machine, and bring its \
             target/host/myco to ~/.myco/hosts/{self}/myco here"
        )
    }

    fn new(os: &str, arch: &str) -> Self {
        Self { os: os.into(), arch: arch.into() }
    }
}

fn elf_architecture(machine: u8) -> Option<&'static str> {
    match machine {
        0x03 => Some("x86"),
        0x15 => Some("powerpc64"),
        0x28 => Some("arm"),
        0x3e => Some("x86_64"),
        0xb7 => Some("aarch64"),
        0xf3 => Some("riscv64"),
        _ => None,
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.os, self.arch)
    }
}
