//! Access levels, and how several of them combine.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A level as the user writes it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    #[default]
    Full,
    Workspace,
    Ask,
    ReadOnly,
    Off,
}

/// Where writes may go, loosest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confinement {
    #[default]
    None,
    Workspace,
    ReadOnly,
}

/// Every level that applies to a call, combined. The default allows everything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Permit {
    pub confinement: Confinement,
    pub asks: bool,
    pub off: bool,
}

impl Access {
    pub const ALL: [Self; 5] = [Self::Full, Self::Workspace, Self::Ask, Self::ReadOnly, Self::Off];

    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Workspace => "workspace",
            Self::Ask => "ask",
            Self::ReadOnly => "read-only",
            Self::Off => "off",
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Permit {
    /// The tighter confinement of the two, and asking if either asks.
    #[must_use]
    pub fn under(mut self, level: Access) -> Self {
        match level {
            Access::Full => {}
            Access::Workspace => self.confinement = self.confinement.max(Confinement::Workspace),
            Access::ReadOnly => self.confinement = Confinement::ReadOnly,
            Access::Ask => self.asks = true,
            Access::Off => self.off = true,
        }
        self
    }
}
