//! The device code in what a build has made: executables, objects, libraries, wheels, fatbins, cubins, and folders of
//! those, such as Triton's cache.
//!
//! Opening one reads only headers. Each image is unpacked when it is asked for.

mod bytes;
mod containers;
mod fatbin;
mod folder;
mod target;
#[cfg(test)]
mod tests;
mod wheel;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use containers::is_binary;
pub use fatbin::{Image, ImageKind};
pub use folder::{files_under, is_build_folder};
pub use target::{Extract, Images};

use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// The name of a cubin in a recording ends in this.
pub const RECORDED_SUFFIX: &str = ".recorded.cubin";

pub struct Binary {
    pub path: PathBuf,
    pub fatbins: Vec<Fatbin>,
    /// The files of a folder and the members of an archive that are damaged. The rest can still be read.
    pub faults: Vec<Error>,
}

/// The images of one module for its several targets. A cubin by itself counts as a fatbin too.
#[derive(Clone)]
pub struct Fatbin {
    pub file: PathBuf,
    /// Where it lies in that file: `#3` for the third of a library, `gemm.o` in an archive, and nothing for the only one.
    pub member: String,
    pub images: Vec<Image>,
}

impl Binary {
    /// It fails unless there is some device code.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() { folder::open(path) } else { Self::of(path, containers::read_file(path)?) }
    }

    fn of(path: &Path, contents: containers::Contents) -> Result<Self> {
        let containers::Contents { mut fatbins, mut faults, foreign } = contents;
        if fatbins.is_empty() {
            let why = foreign.unwrap_or("nvcc has put no fatbin in it");
            let message = format!("there is no cubin or PTX for an NVIDIA GPU here: {why}");
            return Err(if faults.is_empty() { Error::input(message).at(path, None) } else { faults.remove(0) });
        }
        number_namesakes(&mut fatbins);
        Ok(Self { path: path.into(), fatbins, faults })
    }

    /// What the setting `module` calls one of its fatbins.
    pub fn name_of(&self, fatbin: &Fatbin) -> String {
        let file = fatbin.file.strip_prefix(&self.path).unwrap_or(&fatbin.file);
        joined(&file.to_string_lossy(), &fatbin.member)
    }
}

impl Fatbin {
    /// Its file and its place there, for a message.
    pub fn place(&self) -> String {
        joined(&files::short(&self.file), &self.member)
    }
}

/// `lib.a:gemm.o`, or `lib.so#3`.
pub fn joined(outer: &str, inner: &str) -> String {
    let is_plain = outer.is_empty() || inner.is_empty() || inner.starts_with('#');
    format!("{outer}{}{inner}", if is_plain { "" } else { ":" })
}

/// A library has a fatbin for each of its sources, and an archive may have several members of one name.
fn number_namesakes(fatbins: &mut [Fatbin]) {
    let mut namesakes = HashMap::<_, Vec<usize>>::new();
    for (index, fatbin) in fatbins.iter().enumerate() {
        namesakes.entry((fatbin.file.clone(), fatbin.member.clone())).or_default().push(index);
    }
    for indices in namesakes.into_values().filter(|indices| indices.len() > 1) {
        for (number, index) in (1..).zip(indices) {
            fatbins[index].member += &format!("#{number}");
        }
    }
}

/// Reads `bytes` as a binary and unpacks all its images. It gives the number of those that are whole.
#[cfg(any(test, fuzzing))]
pub fn unpack_all(bytes: &[u8]) -> Result<usize> {
    let path = Path::new("in memory");
    let binary = Binary::of(path, containers::read(path, bytes::Bytes::held(bytes.to_vec()))?)?;
    Ok(binary.fatbins.iter().flat_map(|fatbin| &fatbin.images).filter(|image| image.unpack().is_ok()).count())
}
