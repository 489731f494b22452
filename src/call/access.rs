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

/// What the kernel holds a command to. myco's own writes are held to `writes` too.
///
/// Two of these need not be comparable: one may have more folders and the other the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct Confinement {
    pub writes: Writes,
    /// Whether a command may reach sockets outside itself.
    pub network: bool,
}

/// Where writes may go. Each host knows its own folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writes {
    #[serde(rename = "none")]
    Anywhere,
    /// The working directory, the temporary one, and the folders that the user has added.
    #[serde(rename = "workspace")]
    Workspace,
    /// The working directory and a private temporary one, for a worker in a tree of its own.
    #[serde(rename = "working-dir")]
    WorkingDir,
    /// Nowhere but, for commands, a private temporary folder.
    #[serde(rename = "read-only")]
    Nowhere,
}

/// A [`Confinement`] on the wire and in a job's record. A host that knows only the first form fails
/// to read the second, so it cannot overlook the restriction.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a confinement, such as `none`, `workspace` or `read-only`")]
enum Written {
    WithNetwork(Writes),
    InFull { writes: Writes, network: bool },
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

impl Confinement {
    pub const NONE: Self = Self { writes: Writes::Anywhere, network: true };
    pub const WORKSPACE: Self = Self { writes: Writes::Workspace, network: true };
    pub const READ_ONLY: Self = Self { writes: Writes::Nowhere, network: true };

    #[must_use]
    pub const fn without_network(self) -> Self {
        Self { network: false, ..self }
    }

    pub fn is_read_only(self) -> bool {
        self.writes == Writes::Nowhere
    }

    /// Whether this allows all that `other` allows.
    pub fn covers(self, other: Self) -> bool {
        self.writes.covers(other.writes) && (self.network || !other.network)
    }

    /// What both allow.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let writes = if self.writes.covers(other.writes) { other.writes } else { self.writes };
        Self { writes, network: self.network && other.network }
    }
}

impl Default for Confinement {
    fn default() -> Self {
        Self::NONE
    }
}

impl Writes {
    fn covers(self, other: Self) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Workspace => other != Self::Anywhere,
            Self::WorkingDir => matches!(other, Self::WorkingDir | Self::Nowhere),
            Self::Nowhere => other == Self::Nowhere,
        }
    }
}

impl From<Written> for Confinement {
    fn from(written: Written) -> Self {
        match written {
            Written::WithNetwork(writes) => Self { writes, network: true },
            Written::InFull { writes, network } => Self { writes, network },
        }
    }
}

impl From<Confinement> for Written {
    fn from(Confinement { writes, network }: Confinement) -> Self {
        if network { Self::WithNetwork(writes) } else { Self::InFull { writes, network } }
    }
}

impl Permit {
    /// The tighter confinement of the two, and asking if either asks.
    #[must_use]
    pub fn under(mut self, level: Access) -> Self {
        match level {
            Access::Full => {}
            Access::Workspace => self.confinement = self.confinement.and(Confinement::WORKSPACE),
            Access::ReadOnly => self.confinement = self.confinement.and(Confinement::READ_ONLY),
            Access::Ask => self.asks = true,
            Access::Off => self.off = true,
        }
        self
    }
}
