//! A throw-away home, project and environment, none of it shared with the machine or another test.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use super::{ModelServer, Signal, lock, program, send_signal};

pub const ANTHROPIC_KEY: &str = "sk-ant-invented-for-tests-4f9a27c1";
pub const XAI_KEY: &str = "xai-invented-for-tests-83be50d6";
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Dropping it fails the test if the model server refused any request as illegal.
pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where myco starts.
    pub project: PathBuf,
    /// First on PATH.
    pub bin: PathBuf,
    pub model: ModelServer,
    env: Mutex<BTreeMap<String, OsString>>,
    _dir: TempDir,
}

impl World {
    pub fn new() -> Self {
        // Tests that were started with `&` or nohup ignore these, and so would every myco.
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
            // SAFETY: no handler is involved.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        let dir = TempDir::with_prefix("myco-").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let [home, project, bin, tmp] = ["home", "project", "bin", "tmp"].map(|name| {
            fs::create_dir(root.join(name)).unwrap();
            root.join(name)
        });
        let model = ModelServer::start();
        let env = [
            ("HOME", home.display().to_string()),
            ("TMPDIR", tmp.display().to_string()),
            ("PATH", format!("{}:{SYSTEM_PATH}", bin.display())),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "xterm-256color".into()),
            ("ANTHROPIC_API_KEY", ANTHROPIC_KEY.into()),
            ("ANTHROPIC_BASE_URL", model.url.clone()),
            ("XAI_API_KEY", XAI_KEY.into()),
            ("XAI_API_BASE_URL", format!("{}/v1", model.url)),
            // Whatever is aimed at the internet by mistake ends at the model server.
            ("HTTPS_PROXY", model.url.clone()),
            // So does a real client of an engine, if it is ever found in place of its stand-in.
            ("DOCKER_HOST", model.url.replace("http:", "tcp:")),
            ("KUBERNETES_MASTER", model.url.clone()),
        ];
        let env = Mutex::new(env.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        let world = Self { root, home, project, bin, model, env, _dir: dir };
        world.config("");
        world
    }

    /// Replaces the user's config.toml. The provider `test`, for Chat Completions, is added below.
    pub fn config(&self, toml: &str) {
        let provider =
            format!("[providers.test]\nprotocol = \"chat\"\nbase_url = \"{}/v1\"\n", self.model.url);
        self.write("~/.myco/config.toml", format!("{toml}\n{provider}"));
    }

    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        lock(&self.env).insert(name.into(), value.as_ref().into());
    }

    pub fn remove_env(&self, name: &str) {
        lock(&self.env).remove(name);
    }

    /// Paths here and below are absolute, or relative to the project, or start with `~/`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| self.project.join(path), |rest| self.home.join(rest))
    }

    /// Makes missing folders too.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Every file below `dir`, sorted.
    pub fn files(&self, dir: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = ignore::WalkBuilder::new(self.path(dir)).standard_filters(false).build().flatten();
        let mut files: Vec<_> =
            entries.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect();
        files.sort();
        files
    }

    /// Puts a shell script on PATH, or at `name` if that is absolute.
    pub fn executable(&self, name: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.bin.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Written by a child: were it open here while another test forks, running it would fail with ETXTBSY.
        let mut writer = self.command("/bin/sh");
        writer.args(["-c", r#"rm -f "$0" && cat > "$0" && chmod 755 "$0""#]).arg(&path);
        let mut writer = writer.env("PATH", SYSTEM_PATH).stdin(Stdio::piped()).spawn().unwrap();
        writeln!(writer.stdin.take().unwrap(), "#!/bin/sh\n{body}").unwrap();
        assert!(writer.wait().unwrap().success());
        path
    }

    /// Puts a [`program`] on PATH.
    #[track_caller]
    pub fn install(&self, name: &str) -> PathBuf {
        let link = self.bin.join(name);
        std::os::unix::fs::symlink(program(name), &link).unwrap();
        link
    }

    /// `program`, to be run in the project with this world's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(lock(&self.env).iter()).current_dir(&self.project);
        command
    }

    /// Runs a script that must succeed, and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("/bin/sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// Commits everything in the project, making it a repository if need be.
    pub fn git_commit(&self) {
        self.sh("git init -q && git add -Af
            git -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m change");
    }

    /// The processes at work in this world's folders. Only Linux can tell.
    pub fn processes(&self) -> Vec<u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ours = entries.filter(|entry| {
            fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.root))
        });
        ours.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Jobs outlive myco by design, but must not outlive their test.
        self.processes().into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    }
}
