//! `myco hosts install`: puts a binary that fits a remote's platform into its `~/.local/bin`.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Harness;
use super::connection::{Connection, Route};
use super::ssh::{self, Failure, Kind};
use crate::base::child::Child;
use crate::base::{Cancel, short_id, text};
use crate::rpc::LastWords;

const PLATFORM_MARK: &str = "myco-platform:";
const KEPT_MARK: &str = "myco-kept";
const UPLOAD_LIMIT: Duration = Duration::from_secs(3600);

/// In Rust's words, as in a host's hello.
#[derive(Debug, PartialEq, Eq)]
struct Platform {
    os: String,
    arch: String,
}

impl Harness {
    /// What is there already is replaced only by a binary that has passed the handshake.
    pub fn install(&self, alias: &str, binary: Option<&Path>, show: impl Fn(&str)) -> Result<()> {
        let host = self.hosts.find(Some(alias))?;
        let route = host.route().context("`local` is this machine; name an alias from ~/.ssh/config")?;
        ensure!(!host.policy.permit.off, "{alias}: access is off in config.toml");
        let uname = remotely(route, &format!("echo; echo {PLATFORM_MARK} $(uname -sm)"), None)?;
        let platform =
            Platform::of_uname(&uname).with_context(|| format!("{alias}: `uname -sm` named no platform"))?;
        let binary = match binary {
            Some(path) => fitting(self.config.site.resolve(path), &platform, alias)?,
            None => own_build_for(&platform, alias)?,
        };

        let file = File::open(&binary).with_context(|| format!("cannot read {}", binary.display()))?;
        let size = file.metadata()?.len();
        show(&format!("Copying {} ({}) to {alias}, which is {platform}", binary.display(), text::size(size)));
        let staged = format!(".local/bin/.myco-{}", short_id());
        let upload = format!(
            "cd && mkdir -p .local/bin && cat > {staged} && [ $(wc -c < {staged}) -eq {size} ] && chmod 755 {staged}"
        );
        let swap = format!(
            "cd && if ln -f .local/bin/myco .local/bin/myco.old; then echo {KEPT_MARK}; fi && mv -f {staged} .local/bin/myco"
        );
        let installed = remotely(route, &upload, Some(file))
            .and_then(|_| try_out(route, &staged))
            .and_then(|()| remotely(route, &swap, None));
        if installed.is_err() {
            // The first failure is the one to report.
            let _ = remotely(route, &format!("cd && rm -f {staged}"), None);
        }
        let kept = if installed?.contains(KEPT_MARK) { "; the one it replaced is now myco.old" } else { "" };
        show(&format!("Installed ~/.local/bin/myco on {alias}{kept}"));
        if let Some(path) = &route.myco_path {
            show(&format!("Its myco_path setting, {path}, still decides which one runs"));
        }
        self.check_one(&host).map(|line| show(&line))
    }
}

fn try_out(route: &Route, staged: &str) -> Result<()> {
    let trial =
        Route { myco_path: Some(format!("~/{staged}")), settings: Default::default(), ..route.clone() };
    match Connection::open(&trial, &Cancel::new()) {
        Ok(connection) => connection.close(),
        Err(error) => bail!(
            "{}: nothing was installed, as the new binary failed its handshake: {}\nA static build needs no \
             libraries there. In myco's source run `make host`, then: myco hosts install {0} --binary target/host/myco",
            route.alias,
            error.downcast_ref().map_or_else(|| error.to_string(), Failure::cause)
        ),
    }
    Ok(())
}

/// A file that is no known kind of executable, such as a wrapper script, is left to the handshake.
fn fitting(path: PathBuf, platform: &Platform, alias: &str) -> Result<PathBuf> {
    match Platform::of_binary(&path).with_context(|| format!("cannot read {}", path.display()))? {
        Some(own) if own != *platform => {
            bail!(
                "{} is for {own}, but {alias} is {platform}. {}",
                path.display(),
                how_to_build(platform, alias)
            )
        }
        _ => Ok(path),
    }
}

/// The small host if `make host` has left one beside this build, else this very binary.
fn own_build_for(platform: &Platform, alias: &str) -> Result<PathBuf> {
    let own = std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .context("cannot find myco's own file")?;
    let small = own.ancestors().nth(2).map(|target| target.join("host/myco"));
    let fits = |path: &PathBuf| Platform::of_binary(path).is_ok_and(|own| own.as_ref() == Some(platform));
    let found = small.into_iter().chain([own]).find(fits);
    found.with_context(|| {
        format!("{alias} is {platform}, which this myco cannot run on. {}", how_to_build(platform, alias))
    })
}

fn how_to_build(platform: &Platform, alias: &str) -> String {
    format!(
        "On any {platform} machine with Rust, run `make host` in myco's source. Bring its target/host/myco \
         here and run: myco hosts install {alias} --binary PATH"
    )
}

/// Runs `script` on the remote and gives the end of its output.
fn remotely(route: &Route, script: &str, input: Option<File>) -> Result<String> {
    let limit =
        route.timeout.filter(|_| input.is_none()).map_or(UPLOAD_LIMIT, |limit| limit.min(UPLOAD_LIMIT));
    // Files, not pipes: nothing has to drain them, and a lingering ssh cannot hold them open.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = ssh::command(&route.alias, script);
    command
        .stdin(input.map_or_else(Stdio::null, Stdio::from))
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let child = Child::spawn(&mut command)
        .map_err(|error| Failure::new(&route.alias, Kind::NoSsh, &error.to_string()))?;
    let last = LastWords { status: child.wait(limit), stderr: end_of(stderr)? };
    match last.status.map(|status| status.code()) {
        Some(Some(0)) => end_of(stdout),
        Some(Some(1..255)) => {
            let (alias, said) = (&route.alias, end_of(stdout)?);
            let advice = format!("Check that `ssh {alias} true` works, and the folder's space and rights");
            bail!(
                "{}",
                format!("{alias}: cannot install into ~/.local/bin ({last}). {advice}\n{said}").trim_end()
            )
        }
        Some(_) => Err(Failure::of_exit(&route.alias, &last, "").into()),
        None => Err(Failure::new(&route.alias, Kind::TimedOut(limit), &last.stderr).into()),
    }
}

fn end_of(mut file: File) -> Result<String> {
    let (mut bytes, length) = (Vec::new(), file.metadata()?.len());
    file.seek(std::io::SeekFrom::Start(length.saturating_sub(4096)))?;
    file.take(4096).read_to_end(&mut bytes)?;
    Ok(text::plain(String::from_utf8_lossy(&bytes).trim()))
}

impl Platform {
    fn of_uname(output: &str) -> Option<Self> {
        let mut words = output.rsplit_once(PLATFORM_MARK)?.1.split_whitespace();
        let os = words.next()?.to_lowercase().replace("darwin", "macos");
        let arch = match words.next()? {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "i386" | "i586" | "i686" => "x86",
            "ppc64" | "ppc64le" => "powerpc64",
            arch if arch.starts_with("armv") => "arm",
            arch => arch,
        };
        Some(Self { os, arch: arch.into() })
    }

    /// From the header of an ELF or Mach-O file.
    fn of_binary(path: &Path) -> Result<Option<Self>> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let mut header = Vec::new();
        File::open(path)?.take(20).read_to_end(&mut header)?;
        let (os, arch) = match header[..] {
            [0x7f, b'E', b'L', b'F', _, 1, _, abi, .., machine, 0] => {
                let arch = match machine {
                    0x03 => "x86",
                    0x15 => "powerpc64",
                    0x28 => "arm",
                    0x3e => "x86_64",
                    0xb7 => "aarch64",
                    0xf3 => "riscv64",
                    _ => return Ok(None),
                };
                (if abi == 9 { "freebsd" } else { "linux" }, arch)
            }
            [0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1, ..] => ("macos", "x86_64"),
            [0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1, ..] => ("macos", "aarch64"),
            _ => return Ok(None),
        };
        Ok(Some(Self { os: os.into(), arch: arch.into() }))
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.os, self.arch)
    }
}
