//! Where `-v` sends the log. Without it nothing is logged.

use std::fs::{self, File};
use std::path::PathBuf;

use tracing::Level;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::fmt::time::Uptime;

use super::diagnostic::{Error, Result};
use super::{files, text};

/// How often `-v` was given. Once shows what is run, and twice also what the cache has answered.
pub type Verbosity = u8;

pub fn to_standard_error(verbosity: Verbosity) {
    start(verbosity, std::io::stderr);
}

/// The TUI owns the terminal, so its log goes to a file, whose path this gives.
pub fn to_file(verbosity: Verbosity) -> Result<PathBuf> {
    let folder = files::cache_folder();
    let path = folder.join("tui.log");
    let file = fs::create_dir_all(&folder).and_then(|()| File::create(&path)).map_err(|error| {
        let why = files::reason(&error);
        Error::failed(format!("cannot write the log {}: {why}; WARPDIAL_CACHE_DIR moves it", path.display()))
    })?;
    start(verbosity, file);
    Ok(path)
}

fn start(verbosity: Verbosity, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let level = if verbosity > 1 { Level::DEBUG } else { Level::INFO };
    let format = tracing_subscriber::fmt().with_max_level(level).with_timer(Uptime::default()).with_target(false);
    // A message holds the user's flags and paths.
    let printable = debug_fn(|line, _, message| line.write_str(&text::printable(&format!("{message:?}"))));
    format.log_internal_errors(false).fmt_fields(printable).with_writer(writer).init();
}
