//! `warpdial init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, Open};
use crate::options::Settings;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::support::{files, text};

/// Write a project file that says how to launch a kernel, drafted from its signature and its <<<...>>>
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpdial init k.cu\n  warpdial init k.cu -k 'gemm<float, 64>' -I include")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll or .cubin file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Print the draft, and write no file
    #[arg(long)]
    stdout: bool,
    #[command(flatten)]
    open: Open,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let workspace = self.open.workspace(&self.file, global)?;
        let path = &workspace.project.file;
        if !self.stdout && path.symlink_metadata().is_ok() {
            return Err(taken(path));
        }
        let draft = workspace.draft(&workspace.compile(&Settings::default(), &Cancel::default())?)?;
        let mut shown = text::printable_lines(&draft);
        if !self.stdout {
            create(path, &draft)?;
            let next = text::shell_line(["warpdial", "bench", &files::short(&workspace.project.source)]);
            let said = format!("wrote {}; check its guesses, then run `{next}`", files::short(path));
            shown += &format!("\n{}\n", text::printable(&said));
            shown += "for the real launch and data, run `warpdial record -- PROGRAM`\n";
        }
        Ok(Outcome::new(shown, json!({ "path": (!self.stdout).then_some(path), "text": draft })))
    }
}

fn taken(path: &Path) -> Error {
    Error::input(format!("{} exists, and init never overwrites; --stdout prints a draft instead", files::short(path)))
}

fn create(path: &Path, text: &str) -> Result<()> {
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::AlreadyExists => taken(path),
        _ => Error::failed(format!("cannot write {}: {}", files::short(path), files::reason(&error))),
    };
    let mut file = File::create_new(path).map_err(failed)?;
    if let Err(error) = file.write_all(text.as_bytes()) {
        // Half a file would stand in the way of the next try.
        let _ = std::fs::remove_file(path);
        return Err(failed(error));
    }
    Ok(())
}
