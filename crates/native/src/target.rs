//! The processors and systems that code can be compiled for.

use std::fmt;
use std::str::FromStr;

/// A processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64. Code that is compiled ahead of time needs SSE 4.2, which all have had since 2011.
    X86_64,
    /// ARM64.
    Aarch64,
}

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// Linux.
    Linux,
    /// macOS.
    Darwin,
}

/// What code is compiled for. It is written as Rust's name for that target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The processor.
    pub architecture: Architecture,
    /// The operating system.
    pub system: System,
}

impl Target {
    /// What this code is running on.
    pub const HOST: Target = Target {
        architecture: if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 },
        system: if cfg!(target_vendor = "apple") { System::Darwin } else { System::Linux },
    };

    /// Every target.
    pub const ALL: [Target; 4] = [
        Target { architecture: Architecture::X86_64, system: System::Linux },
        Target { architecture: Architecture::Aarch64, system: System::Linux },
        Target { architecture: Architecture::X86_64, system: System::Darwin },
        Target { architecture: Architecture::Aarch64, system: System::Darwin },
    ];

    /// Its name.
    pub const fn triple(self) -> &'static str {
        match (self.architecture, self.system) {
            (Architecture::X86_64, System::Linux) => "x86_64-unknown-linux-gnu",
            (Architecture::Aarch64, System::Linux) => "aarch64-unknown-linux-gnu",
            (Architecture::X86_64, System::Darwin) => "x86_64-apple-darwin",
            (Architecture::Aarch64, System::Darwin) => "aarch64-apple-darwin",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.triple())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Target, String> {
        let found = Target::ALL.into_iter().find(|target| target.triple() == name);
        found.ok_or_else(|| format!("the known targets are {}", Target::ALL.map(Target::triple).join(", ")))
    }
}
