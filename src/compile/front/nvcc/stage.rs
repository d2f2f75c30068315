//! The scratch folder in which nvcc runs.
//!
//! nvcc starts each of its steps through `sh -c` and quotes badly, so no text of the user's is put on its command line.
//! Macros and folders go to the host's preprocessor in a file, and the source is included by a stub.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::compile::Request;
use crate::options::{DEFINE, NvccFlag};
use crate::source;
use crate::source::cxx;
use crate::source::tree::{Tree, tidy};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::scratch;
use crate::toolchain::Tool;

pub const PTX: &str = "out.ptx";
pub const RULE: &str = "out.d";
const PREPROCESSOR_FLAGS: &str = "flags";

/// What nvcc would pass on to the host's preprocessor, and the raw flags that are left.
#[derive(Default)]
pub struct Flags {
    macros: Vec<String>,
    pub folders: Vec<PathBuf>,
    /// Headers to include before the source.
    pub first: Vec<PathBuf>,
    pub raw: Vec<String>,
}

impl Flags {
    pub fn new(Request { input, settings, toolchain, .. }: &Request) -> Result<Self> {
        let mut flags = Self { folders: input.include.clone(), ..Self::default() };
        let macros = settings.family(DEFINE).map(|(name, value)| NvccFlag::escape(&format!("-D{name}={value}")));
        let words = [toolchain.prepended(Tool::Nvcc), &macros.collect::<Vec<_>>(), settings.list("raw.nvcc")].concat();
        for flag in NvccFlag::all(&words) {
            let items = flag.items().into_iter();
            let absolute = |item: String| std::path::absolute(&item).unwrap_or_else(|_| item.into());
            match flag.name.as_str() {
                "--define-macro" => flags.macros.extend(items.map(|item| format!("-D{item}"))),
                "--undefine-macro" => flags.macros.extend(items.map(|item| format!("-U{item}"))),
                "--include-path" | "--system-include" => flags.folders.extend(items.map(absolute)),
                "--pre-include" => flags.first.extend(
                    items
                        .map(|item| {
                            let places =
                                [absolute(item.clone())].into_iter().chain(flags.folders.iter().map(|f| f.join(&item)));
                            places.into_iter().find(|path| path.exists()).unwrap_or(item.into())
                        })
                        .collect::<Vec<_>>(),
                ),
                _ => flags.raw.push(fit_for_shell(&flag)?),
            }
        }
        Ok(flags)
    }
}

fn fit_for_shell(flag: &NvccFlag) -> Result<String> {
    let word = flag.word();
    // Only a flag that is meant to pass several on may hold a space.
    let is_special =
        |c: &char| "$`;&|<>\\\"'".contains(*c) || c.is_control() || (*c == ' ' && !flag.name.ends_with("-options"));
    match word.chars().find(is_special) {
        Some(c) => Err(Error::input(format!(
            "raw.nvcc: nvcc would hand the {c:?} in `{word}` to a shell; leave it out, or use define.NAME or -I, which take any text"
        ))),
        None => Ok(word),
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "/._-+".contains(c)
}

pub struct Stage {
    folder: TempDir,
    /// A copy of the tree's layout, made of links but for the files that were changed in memory.
    mirror: PathBuf,
    /// For nvcc, after the options.
    pub args: Vec<String>,
}

impl Stage {
    /// `extra` are headers by their include names, and `tail` is compiled after the source.
    pub fn new(tree: &Tree, flags: &Flags, extra: &[(String, Vec<u8>)], tail: &str) -> Result<Self> {
        let folder = scratch::folder()?;
        let source = &tree.source().path;
        // nvcc makes the names of internal symbols from these two, which must not vary from run to run.
        let plain = |text: &str| text.replace(|c| !is_plain(c), "_");
        let (stub, origin) = (format!("stub/{}", plain(&files::name(source))), plain(&source.to_string_lossy()));
        let args = [
            "-o",
            PTX,
            "-Xcompiler",
            &format!("@{PREPROCESSOR_FLAGS}"),
            "-Xcicc",
            &format!("--orig_src_path_name,{origin}"),
            &stub,
        ];
        let stage = Self { mirror: folder.path().join("mirror"), args: args.map(String::from).into(), folder };

        let is_mirrored = tree.files.iter().any(|file| file.changed);
        let mut preprocessor = [vec!["-MD".into(), "-MF".into(), RULE.into()], flags.macros.clone()].concat();
        if is_mirrored {
            stage.fill_mirror(tree)?;
            preprocessor.push(format!("-fmacro-prefix-map={}=", stage.mirror.display()));
        }
        for folder in &flags.folders {
            let both = is_mirrored.then(|| stage.mirrored(folder)).into_iter().chain([folder.clone()]);
            preprocessor.extend(both.map(|folder| format!("-I{}", folder.display())));
        }
        for (name, text) in extra {
            scratch::write(&stage.extra().join(name), text)?;
        }
        preprocessor.push(format!("-I{}", stage.extra().display()));
        let quoted = |flag: &String| format!("\"{}\"\n", flag.replace('\\', r"\\").replace('"', "\\\""));
        scratch::write(&stage.path().join(PREPROCESSOR_FLAGS), preprocessor.iter().map(quoted).collect::<String>())?;

        let included = flags.first.iter().chain([source]).map(|path| match is_mirrored && path.is_absolute() {
            true => include_line(&stage.mirrored(path)),
            false => include_line(path),
        });
        scratch::write(&stage.path().join(stub), included.collect::<Result<String>>()? + tail)?;
        Ok(stage)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn extra(&self) -> PathBuf {
        self.path().join("stand-ins")
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        self.mirror.join(tidy(path).components().skip(1).collect::<PathBuf>())
    }

    fn fill_mirror(&self, tree: &Tree) -> Result<()> {
        let link = |target: &Path, place: &Path| {
            let made = place.parent().map_or(Ok(()), fs::create_dir_all);
            // A place that is taken holds this same file, and a link that fails shows as a missing header.
            drop(made.and_then(|()| std::os::unix::fs::symlink(target, place)));
        };
        // Each changed text is written once, so that `#pragma once` knows it under any of its paths.
        for file in &tree.files {
            let copy = self.path().join("changed").join(blake3::hash(&file.text).to_hex().as_str());
            if file.changed && !copy.exists() {
                scratch::write(&copy, &file.text)?;
            }
            link(if file.changed { &copy } else { &file.path }, &self.mirrored(&file.path));
        }
        // A header that a macro names, or that is only asked about, may be any of the includer's neighbours.
        let is_open = |text: &[u8]| {
            cxx::includes(text).iter().any(|i| i.delimiter.is_none()) || !super::optional_headers(text).is_empty()
        };
        let homes: BTreeSet<_> =
            tree.own_files().filter(|file| is_open(&file.text)).filter_map(|file| file.path.parent()).collect();
        // The deepest first: a folder that has become a link must not be filled.
        for entry in homes.into_iter().rev().flat_map(|home| fs::read_dir(home).into_iter().flatten().flatten()) {
            link(&entry.path(), &self.mirrored(&entry.path()));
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
