//! Installs NVIDIA's tools at pinned versions and hashes, through the user's own package tools, so that their mirrors
//! apply.

mod conda;
mod wheels;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use include_dir::{Dir, include_dir};

use super::Needs;
use super::layout::{self, root_in};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::{self, Cancel, Limits, Output};
use crate::support::progress::{Phase, Progress};
use crate::support::release::Release;
pub(super) use conda::way_to_get as way_to_get_nvcc;

/// One list of packages for each thing that can be installed.
static LISTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/toolchains");

/// The release for a machine that needs no other.
pub const DEFAULT: Release = Release::new(13, 0);
/// The release for the drivers and the GPUs that CUDA 13 has left behind.
pub const CUDA_12: Release = Release::new(12, 9);
/// The headers of cuBLAS, cuRAND and their kin.
pub const LIBRARIES: &str = "libraries";
/// The same headers for the releases before CUDA 13, which cannot compile those of cuBLAS 13.
const LIBRARIES_12: &str = "libraries-12";
/// The library through which a program is watched.
pub const CUPTI: &str = "cupti";

fn list(name: &str) -> Option<&'static str> {
    LISTS.get_file(format!("{name}.txt"))?.contents_utf8()
}

/// The releases that can be installed, oldest first.
pub fn releases() -> Vec<String> {
    oldest_first().iter().map(Release::to_string).collect()
}

fn oldest_first() -> Vec<Release> {
    let mut releases = by_preference();
    releases.sort();
    releases
}

/// The default, and then the newest first.
fn by_preference() -> Vec<Release> {
    let mut releases: Vec<Release> =
        LISTS.files().filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()).collect();
    releases.sort_by_key(|&release| (release != DEFAULT, std::cmp::Reverse(release)));
    releases
}

/// What the ptxas of an installable release assembles for.
pub fn targets(release: Release) -> Vec<Arch> {
    let lines = list(&release.to_string()).unwrap_or_default().lines();
    let names = lines.filter_map(|line| line.strip_prefix("# Targets:")).flat_map(str::split_whitespace);
    names.filter_map(|name| name.parse().ok()).collect()
}

/// The release to install. It has the target, and makes code that the driver loads if any such release does.
pub fn suited_to(needs: Needs) -> Option<Release> {
    let mut releases = by_preference();
    releases.retain(|&release| needs.target.is_none_or(|target| targets(release).contains(&target)));
    releases.into_iter().min_by_key(|&release| !needs.driver_loads(release))
}

fn home() -> PathBuf {
    files::data_folder().join("toolchains")
}

/// The folders that the releases are installed into, in the order of the search.
pub(super) fn installed() -> Vec<PathBuf> {
    by_preference().into_iter().map(|release| home().join(release.to_string())).collect()
}

/// The name of the libraries' headers that suit `release`.
pub fn libraries_for(release: Release) -> &'static str {
    if release <= CUDA_12 { LIBRARIES_12 } else { LIBRARIES }
}

/// The installed headers for `release`. Those of CUDA 13 are the fallback, since most of them work with any release.
pub(super) fn library_headers(release: Release) -> Option<PathBuf> {
    [libraries_for(release), LIBRARIES].into_iter().map(|name| home().join(name)).find(|folder| folder.is_dir())
}

/// The oldest that is no older than the driver, if its series has one.
fn cupti_for(driver: Release) -> String {
    let releases = oldest_first();
    let of_series = || releases.iter().filter(|release| release.major == driver.major);
    let fitting = of_series().find(|&&release| release >= driver).or(of_series().next_back()).or(releases.last());
    format!("{CUPTI}-{}", fitting.unwrap_or(&DEFAULT))
}

pub(super) fn cupti_folder(driver: Release) -> PathBuf {
    home().join(cupti_for(driver))
}

/// Installs the CUPTI for a driver of this CUDA, unless it is there already.
pub fn install_cupti(driver: Release, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<PathBuf> {
    let (name, folder) = (cupti_for(driver), cupti_folder(driver));
    let fetch = |work: &Path| wheels::fetch(list(&name).unwrap_or_default(), work, progress, cancel);
    once(&name, &|| folder.is_dir(), progress, cancel, &fetch)?;
    Ok(folder)
}

pub struct Installed {
    pub folder: PathBuf,
    /// This says what the toolchain lacks, and how to get that.
    pub warning: Option<Diagnostic>,
}

/// Installs the wheels of a release, of `latest` or of [`LIBRARIES`], and then the programs that those wheels lack.
/// The wheels are of use without them, so their failure is a warning.
pub fn install(wanted: &str, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<Installed> {
    let folder = ensure(wanted, progress, cancel)?;
    let name = layout::supplement_name(&name_of(wanted));
    let Some(packages) = list(&name) else { return Ok(Installed { folder, warning: None }) };
    let is_there = || home().join(&name).join("bin/nvcc").is_file();
    let outcome = once(&name, &is_there, progress, cancel, &|work| conda::fetch(packages, work, progress, cancel));
    cancel.check()?;
    let warning = outcome.err().map(|error| {
        let message = format!(
            "NVIDIA's wheels of CUDA 12 have no nvcc, which files with host code need, and no nvdisasm for sm_70; {error}"
        );
        let context = error.diagnostics.into_iter().flat_map(|diagnostic| diagnostic.context).collect();
        Diagnostic { context, ..Diagnostic::warning(message).with_code(super::CODE) }
    });
    Ok(Installed { folder, warning })
}

/// Installs the wheels alone unless they are there already, and gives their folder.
pub fn ensure(wanted: &str, progress: &dyn Fn(Progress), cancel: &Cancel) -> Result<PathBuf> {
    let name = name_of(wanted);
    let is_headers = name == LIBRARIES || name == LIBRARIES_12;
    let is_installable = is_headers || releases().contains(&name);
    let (true, Some(requirements)) = (is_installable, list(&name)) else {
        return Err(Error::input(format!(
            "cannot install `{wanted}`; there are {}, `latest`, `{CUPTI}` to record programs, and `{LIBRARIES}` for the \
             headers of cuBLAS and the other libraries",
            releases().join(", ")
        )));
    };
    let target = home().join(&name);
    let finished = || if is_headers { target.is_dir().then(|| target.clone()) } else { root_in(&target) };
    once(&name, &|| finished().is_some(), progress, cancel, &|work| {
        let site = wheels::fetch(requirements, work, progress, cancel)?;
        if is_headers { headers_alone(&site).map_err(unwritable) } else { Ok(site) }
    })?;
    finished().ok_or_else(|| Error::missing(format!("the wheels left no ptxas in {}", target.display())))
}

/// Gathers the headers of all the packages in `site` into one folder. CUDA 12 has one folder a package.
fn headers_alone(site: &Path) -> std::io::Result<PathBuf> {
    let all = site.join("headers");
    fs::create_dir_all(&all)?;
    for package in files::children(&site.join("nvidia")) {
        for header in files::children(&package.join("include")) {
            fs::rename(&header, all.join(files::name(&header)))?;
        }
    }
    Ok(all)
}

/// The name of the list that `wanted` stands for. A bare `12` or `13` is the preferred release of that series.
pub(super) fn name_of(wanted: &str) -> String {
    let Ok(release) = wanted.parse::<Release>() else {
        return if wanted == "latest" { releases().pop().unwrap_or_default() } else { wanted.to_lowercase() };
    };
    if !wanted.contains('.')
        && let Some(of_series) = by_preference().into_iter().find(|known| known.major == release.major)
    {
        return of_series.to_string();
    }
    release.to_string()
}

/// Unless it `is_there`, makes the folder `name` of the one that `fetch` fills within a working folder.
///
/// The folder gets its name in one last step, so an interrupted install never counts. Its downloads are kept for the next try.
fn once(
    name: &str,
    is_there: &dyn Fn() -> bool,
    progress: &dyn Fn(Progress),
    cancel: &Cancel,
    fetch: &dyn Fn(&Path) -> Result<PathBuf>,
) -> Result<()> {
    if is_there() {
        return Ok(());
    }
    let lock = fs::create_dir_all(home()).and_then(|()| File::create(home().join(format!(".{name}.lock"))));
    let lock = lock.map_err(unwritable)?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        progress(Progress::of(Phase::WaitingForInstall, 0, 1));
        cancel.check()?;
        std::thread::sleep(Duration::from_millis(200));
    }
    if is_there() {
        return Ok(());
    }

    let (work, target) = (home().join(format!(".{name}.partial")), home().join(name));
    fs::create_dir_all(&work).map_err(unwritable)?;
    let filled = fetch(&work)?;
    let _ = fs::remove_dir_all(&target);
    fs::rename(filled, &target).map_err(unwritable)?;
    let _ = fs::remove_dir_all(&work);
    Ok(())
}

fn unwritable(error: std::io::Error) -> Error {
    let why = files::reason(&error);
    Error::missing(format!("cannot install into {}: {why}; WARPDIAL_DATA_DIR moves it", home().display()))
}

/// The lines of a list that each name a package.
fn packages(list: &str) -> Vec<&str> {
    list.lines().filter(|line| !line.starts_with('#')).collect()
}

/// Runs the package tool `name` in `work`, for as long as a slow line may need.
fn run(name: &str, command: &mut Command, work: &Path, cancel: &Cancel) -> Result<Output> {
    let limits = Limits::seconds(4 * 3600);
    command.current_dir(work).env("TMPDIR", work);
    process::run(command, limits, cancel).map_err(|stop| stop.into_error(name, limits))
}

/// The error of a package tool that could not get `what`, with its own words.
fn failure(name: &str, what: &str, output: &Output) -> Error {
    let log = output.log();
    let way_out = if log.contains("No space left on device") {
        "the disk is full, so make room or move the data folder with WARPDIAL_DATA_DIR"
    } else {
        "if the cause is the network, check its index and proxy"
    };
    let mut diagnostic = Diagnostic::error(format!("{name} could not get {what}; {way_out}, then try again"));
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    // After a traceback the cause comes last.
    diagnostic.context = lines[lines.len().saturating_sub(12)..].to_vec();
    Error::new(Cause::Missing, diagnostic)
}
