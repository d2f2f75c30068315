//! Runs the real binary in a folder of its own that holds the examples and the cases.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use expect_test::{ExpectFile, expect_file};
use include_dir::{Dir, include_dir};
use serde_json::Value;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/examples");
static CASES: Dir = include_dir!("$CARGO_MANIFEST_DIR/tests/cases");

/// With these variables, git knows its user and reads nobody's configuration.
pub const GIT_USER: &str = "GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.com GIT_COMMITTER_NAME=Test \
                            GIT_COMMITTER_EMAIL=test@example.com GIT_CONFIG_GLOBAL=/dev/null GIT_ALLOW_PROTOCOL=file";

/// `WARPDIAL_TEST_BINARY` lets these tests run on a machine that did not build them.
pub fn binary() -> PathBuf {
    std::path::absolute(std::env::var("WARPDIAL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_warpdial").into())).unwrap()
}

/// The folder of a release or of `libraries`, from the product's own installer.
pub fn installed(what: &str) -> PathBuf {
    let (mut command, cache) = (Command::new(binary()), tempfile::tempdir().unwrap());
    command.args(["toolchain", "install", what, "--json"]).env("WARPDIAL_CACHE_DIR", cache.path());
    if what == "libraries" {
        command.env("WARPDIAL_TOOLCHAIN", toolchain());
    }
    Run::of(&mut command).ok().json()["path"].as_str().unwrap().into()
}

/// CUDA 13.0, which the figures in these tests are for. `WARPDIAL_TEST_TOOLCHAIN` names one that is there already.
pub fn toolchain() -> &'static Path {
    static ROOT: OnceLock<PathBuf> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var_os("WARPDIAL_TEST_TOOLCHAIN").map_or_else(|| installed("13.0"), PathBuf::from))
}

/// A file in `tests/expected`.
pub fn expected(name: &str) -> ExpectFile {
    expect_file![Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/expected").join(name)]
}

/// A working folder, with a cache, data and configuration of its own.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    /// A sandbox whose path is of the same length on every machine.
    pub fn in_tmp() -> Self {
        Self::inside(Path::new("/tmp"))
    }

    fn inside(parent: &Path) -> Self {
        // warpdial prints paths with their links resolved.
        let sandbox = Self(tempfile::tempdir_in(parent.canonicalize().unwrap()).unwrap());
        for folder in ["", "../tmp", "../data/toolchains"] {
            fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        EXAMPLES.extract(sandbox.path("")).and_then(|()| CASES.extract(sandbox.path(""))).unwrap();
        sandbox
    }

    /// Makes a release or `libraries` count as installed here.
    pub fn with(self, what: &str) -> Self {
        let folder = installed(what);
        let home = folder.ancestors().find(|folder| folder.ends_with(what)).unwrap();
        std::os::unix::fs::symlink(home, self.path("../data/toolchains").join(what)).unwrap();
        self
    }

    /// The folder that holds `work`, `cache`, `data` and `config`.
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn environment(&self) -> [(&'static str, PathBuf); 6] {
        let own = |name| self.0.path().join(name);
        [
            ("WARPDIAL_TOOLCHAIN", toolchain().into()),
            // No test finds the CUDA that this machine may have in /usr/local.
            ("WARPDIAL_CUDA_FOLDERS", PathBuf::new()),
            ("WARPDIAL_CACHE_DIR", own("cache")),
            ("WARPDIAL_DATA_DIR", own("data")),
            ("WARPDIAL_CONFIG_DIR", own("config")),
            ("TMPDIR", own("tmp")),
        ]
    }

    /// `line` is split into arguments as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(shlex::split(line).unwrap()).current_dir(self.path("")).envs(self.environment());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).ok().json()
    }

    /// The first kernel of a build for sm_90 with these arguments.
    #[track_caller]
    pub fn kernel(&self, arguments: &str) -> Value {
        self.json(&format!("build --arch sm_90 {arguments}"))["kernels"][0].clone()
    }
}

pub struct Run(pub Output);

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self(command.output().unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.0.status.code(), Some(status), "{}{}", self.out(), self.err());
        self
    }

    /// Either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = self.out() + &self.err();
        assert!(all.contains(text), "no `{text}` in:\n{all}");
        self
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.0.stdout).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value = serde_json::from_slice(&self.0.stdout).unwrap_or_else(|e| panic!("{e}: {}", self.err()));
        assert_eq!((&json["schema"], &json["ok"]), (&1.into(), &self.0.status.success().into()));
        json
    }
}
