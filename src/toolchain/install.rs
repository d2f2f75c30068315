//! Installs NVIDIA's wheels at pinned versions and hashes, through the user's own pip, so that their mirror applies.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use include_dir::{Dir, include_dir};

use super::layout::on_path;
use super::search::root_in;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::{self, Cancel, Limits};
use crate::support::progress::{Phase, Progress};
use crate::support::release::Release;

/// One pip requirements file for each thing that can be installed.
static REQUIREMENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/toolchains");

pub const DEFAULT: &str = "13.0";
/// The headers of cuBLAS, cuRAND and their kin.
pub const LIBRARIES: &str = "libraries";

/// The releases that can be installed, oldest first.
pub fn releases() -> Vec<String> {
    let mut releases: Vec<Release> =
        REQUIREMENTS.files().filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()).collect();
    releases.sort();
    releases.iter().map(Release::to_string).collect()
}

fn home() -> PathBuf {
    files::data_folder().join("toolchains")
}

/// The folders of the installed releases: the default, then the newest first.
pub(super) fn installed() -> Vec<PathBuf> {
    std::iter::once(DEFAULT.to_owned()).chain(releases().into_iter().rev()).map(|name| home().join(name)).collect()
}

pub fn library_headers() -> Option<PathBuf> {
    Some(home().join(LIBRARIES)).filter(|folder| folder.is_dir())
}

/// Installs a release, `latest` or [`LIBRARIES`] unless it is there already, and gives its folder.
///
/// The folder gets its name in one last step, so an interrupted install never counts. Its downloads are kept for the next try.
pub fn ensure(wanted: &str, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<PathBuf> {
    let name = match wanted.parse::<Release>() {
        Ok(release) => release.to_string(),
        Err(_) if wanted == "latest" => releases().pop().unwrap_or_default(),
        Err(_) => wanted.to_lowercase(),
    };
    let Some(requirements) = REQUIREMENTS.get_file(format!("{name}.txt")).and_then(|file| file.contents_utf8()) else {
        return Err(Error::input(format!(
            "cannot install `{wanted}`; there are {}, `latest`, and `{LIBRARIES}` for the headers of cuBLAS and its kin",
            releases().join(", ")
        )));
    };
    let target = home().join(&name);
    let finished = || if name == LIBRARIES { library_headers() } else { root_in(&target) };
    if let Some(folder) = finished() {
        return Ok(folder);
    }
    let unwritable = |e: std::io::Error| {
        let why = files::reason(&e);
        Error::missing(format!("cannot install into {}: {why}; WARPDIAL_DATA_DIR moves it", home().display()))
    };
    let wheels: Vec<_> = requirements.lines().filter(|line| !line.starts_with('#')).collect();
    let report = |done, phase| progress(Progress::of(phase, done, wheels.len() + 1));

    let lock = fs::create_dir_all(home()).and_then(|()| File::create(home().join(format!(".{name}.lock"))));
    let lock = lock.map_err(unwritable)?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        report(0, Phase::WaitingForInstall);
        cancel.check()?;
        std::thread::sleep(Duration::from_millis(200));
    }
    if let Some(folder) = finished() {
        return Ok(folder);
    }

    let work = home().join(format!(".{name}.partial"));
    let _ = fs::remove_dir_all(work.join("site"));
    fs::create_dir_all(&work).map_err(unwritable)?;
    for (index, wheel) in wheels.iter().enumerate() {
        report(index, Phase::Downloading(wheel.split_whitespace().next().unwrap_or_default().into()));
        fs::write(work.join("wanted.txt"), wheel).map_err(unwritable)?;
        pip(&work, "download --dest wheels", cancel)?;
    }
    report(wheels.len(), Phase::Unpacking);
    fs::write(work.join("wanted.txt"), requirements).map_err(unwritable)?;
    pip(&work, "install --no-index --find-links wheels --no-compile --no-user --target site", cancel)?;
    let kept = if name == LIBRARIES { "site/nvidia/cu13/include" } else { "site" };
    let _ = fs::remove_dir_all(&target);
    fs::rename(work.join(kept), &target).map_err(unwritable)?;
    let _ = fs::remove_dir_all(&work);
    finished().ok_or_else(|| Error::missing(format!("pip left no ptxas in {}", target.display())))
}

fn pip(work: &Path, arguments: &str, cancel: &Cancel) -> Result<()> {
    let mut command = pip_command()?;
    command.args(arguments.split(' ')).current_dir(work);
    command.args(["--no-deps", "--only-binary=:all:", "--require-hashes", "-r", "wanted.txt"]);
    command.args(["--quiet", "--no-input", "--disable-pip-version-check"]);
    command.env("TMPDIR", work).env("PIP_REQUIRE_VIRTUALENV", "false");
    let limits = Limits::seconds(4 * 3600);
    let output = process::run(&mut command, limits, cancel).map_err(|stop| stop.into_error("pip", limits))?;
    if output.success {
        return Ok(());
    }
    let mut diagnostic =
        Diagnostic::error("pip could not get NVIDIA's wheels; check its index and proxy, then try again");
    diagnostic.context =
        output.log().lines().filter(|line| !line.trim().is_empty()).take(12).map(str::to_owned).collect();
    Err(Error::new(Cause::Missing, diagnostic))
}

fn pip_command() -> Result<Command> {
    if let Some(pip) = on_path("pip3").or_else(|| on_path("pip")) {
        return Ok(Command::new(pip));
    }
    let Some(python) = on_path("python3") else {
        return Err(Error::missing("installing needs Python's pip, which is not on PATH; install python3-pip"));
    };
    let mut command = Command::new(python);
    command.args(["-m", "pip"]);
    Ok(command)
}
