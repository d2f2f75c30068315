//! The scratch folder in which nvcc runs.
//!
//! nvcc starts each of its steps through `sh -c` and quotes badly, so no text of the user's is put on its command line.
//! Macros and folders go to the host's preprocessor in a file, and the source is included by a stub.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;

use crate::source;
use crate::source::cxx;
use crate::source::tree::Tree;
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, tidy};
use crate::support::process::scratch;

pub const PTX: &str = "out.ptx";
pub const RULE: &str = "out.d";
const PREPROCESSOR_FLAGS: &str = "flags";

/// All that nvcc is handed beside the files of a tree.
#[derive(Serialize)]
pub struct NvccInput {
    pub options: Vec<String>,
    /// The `-D` and `-U` flags.
    pub macros: Vec<String>,
    pub folders: Vec<OsString>,
    /// The headers to include before the source.
    pub first: Vec<OsString>,
    /// Headers that exist only for this run, by their include names.
    pub stand_ins: Vec<(String, Vec<u8>)>,
    /// These are compiled before and after the source.
    pub head: &'static str,
    pub tail: String,
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "/._-+".contains(c)
}

pub struct Stage {
    folder: TempDir,
    /// A copy of the tree's layout, made of links but for the files that are handed over from memory.
    mirror: PathBuf,
    is_mirrored: bool,
    /// For nvcc, after the options.
    pub args: Vec<String>,
}

impl Stage {
    pub fn new(tree: &Tree, input: &NvccInput) -> Result<Self> {
        let folder = scratch::folder()?;
        let source = &tree.source().path;
        // nvcc makes the names of internal symbols from these two, which must not vary from run to run.
        let plain = |text: &str| text.replace(|c| !is_plain(c), "_");
        let stub = format!("stub/{}", plain(&files::name(source)));
        let origin = format!("--orig_src_path_name,{}", plain(&source.to_string_lossy()));
        let args = ["-o", PTX, "-Xcompiler", &format!("@{PREPROCESSOR_FLAGS}"), "-Xcicc", &origin, &stub];
        let stage = Self {
            mirror: folder.path().join("mirror"),
            is_mirrored: !tree.hidden.is_empty() || tree.files.iter().any(|file| file.in_memory),
            args: args.map(String::from).into(),
            folder,
        };
        if stage.is_mirrored {
            stage.fill_mirror(tree, input)?;
        }
        for (name, text) in &input.stand_ins {
            scratch::write(&stage.stand_ins().join(name), text)?;
        }
        scratch::write(&stage.path().join(PREPROCESSOR_FLAGS), stage.preprocessor_flags(tree, input))?;
        scratch::write(&stage.path().join(stub), stage.stub(source, input)?)?;
        Ok(stage)
    }

    /// The text of a response file for gcc.
    fn preprocessor_flags(&self, tree: &Tree, input: &NvccInput) -> String {
        let mut flags = vec!["-MD".into(), "-MF".into(), RULE.into()];
        flags.extend(input.macros.clone());
        if self.is_mirrored {
            flags.push(format!("-fmacro-prefix-map={}=", self.mirror.display()));
        }
        for folder in input.folders.iter().map(Path::new) {
            if self.is_mirrored {
                flags.push(format!("-I{}", self.mirrored(folder).display()));
            }
            // The folder itself serves only the headers that no text shows, so it can be left out to hide one.
            if !tree.hidden.iter().any(|hidden| hidden.starts_with(folder)) {
                flags.push(format!("-I{}", folder.display()));
            }
        }
        flags.push(format!("-I{}", self.stand_ins().display()));
        flags.iter().map(|flag| format!("\"{}\"\n", flag.replace('\\', r"\\").replace('"', "\\\""))).collect()
    }

    /// The text of the file that nvcc compiles.
    fn stub(&self, source: &Path, input: &NvccInput) -> Result<String> {
        let mut text = String::from(input.head);
        for path in input.first.iter().map(Path::new).chain([source]) {
            let path = if self.is_mirrored && path.is_absolute() { self.mirrored(path) } else { path.into() };
            text += &include_line(&path)?;
        }
        Ok(text + &input.tail)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn stand_ins(&self) -> PathBuf {
        self.path().join("stand-ins")
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        self.mirror.join(tidy(path).components().skip(1).collect::<PathBuf>())
    }

    fn fill_mirror(&self, tree: &Tree, input: &NvccInput) -> Result<()> {
        // A name that starts with `..` leads through its include folder.
        for folder in &input.folders {
            fs::create_dir_all(self.mirrored(folder.as_ref())).map_err(|error| scratch::unusable(&error))?;
        }
        let link = |target: &Path, place: &Path| {
            let made = place.parent().map_or(Ok(()), fs::create_dir_all);
            // A place that is taken holds this same file, and a link that fails shows as a missing header.
            drop(made.and_then(|()| std::os::unix::fs::symlink(target, place)));
        };
        // Each changed text is written once, so that `#pragma once` knows it under any of its paths.
        for file in &tree.files {
            let copy = self.path().join("changed").join(file.hash.to_string());
            if file.in_memory && !copy.exists() {
                scratch::write(&copy, &file.text)?;
            }
            link(if file.in_memory { &copy } else { &file.path }, &self.mirrored(&file.path));
        }
        // A header that a macro names may be any of the includer's neighbours.
        let is_open =
            |text: &[u8]| cxx::includes(text).iter().chain(&cxx::probed_headers(text)).any(|i| i.delimiter.is_none());
        let homes: BTreeSet<_> =
            tree.own_files().filter(|file| is_open(&file.text)).filter_map(|file| file.path.parent()).collect();
        // The deepest first: a folder that has become a link must not be filled.
        for neighbour in homes.into_iter().rev().flat_map(files::children) {
            if !tree.hidden.contains(&neighbour) {
                link(&neighbour, &self.mirrored(&neighbour));
            }
        }
        Ok(())
    }

    /// The text of one of nvcc's outputs, if it was written.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read(self.path().join(name)).ok().map(|bytes| files::decode(&bytes))
    }

    /// The user's file that `path` stands for, and whether the compiler came to it through the mirror.
    pub fn real(&self, path: &Path) -> Option<(PathBuf, bool)> {
        match path.strip_prefix(&self.mirror) {
            Ok(rest) => Some((Path::new("/").join(rest), true)),
            Err(_) => (path.is_absolute() && !path.starts_with(self.path())).then(|| (path.into(), false)),
        }
    }

    /// `text` with the user's paths in place of this folder's.
    pub fn unstaged(&self, text: &str) -> String {
        let replace = |text: &str, path: &Path, with| {
            let path = path.to_string_lossy();
            text.replace(&*path, with).replace(&source::ascii(&path), with)
        };
        replace(&replace(text, &self.mirror, ""), self.path(), "/warpdial")
    }
}

fn include_line(path: &Path) -> Result<String> {
    match path.to_string_lossy() {
        path if !path.contains(['"', '\n', '\r']) => Ok(format!("#include \"{path}\"\n")),
        path if !path.contains(['>', '\n', '\r']) => Ok(format!("#include <{path}>\n")),
        path => Err(Error::input(format!("nvcc cannot take the path {path:?}; rename it, or open a link to it"))),
    }
}
