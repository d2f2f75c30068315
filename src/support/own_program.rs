//! The very program that runs, even if an update has replaced its file.

use std::fs::File;
use std::io;
use std::sync::LazyLock;

use object::Object;

use super::hash::ContentHash;
use super::mapping::Mapping;

pub const PATH: &str = "/proc/self/exe";

pub fn map() -> io::Result<Mapping> {
    Mapping::of(&File::open(PATH)?)
}

/// It is equal for all copies of one build, on any machine. build.rs has the linker write the note that it comes from.
pub fn build_id() -> ContentHash {
    static ID: LazyLock<ContentHash> = LazyLock::new(|| {
        let program = map().expect("a program can read itself");
        let note = object::File::parse(program.bytes()).and_then(|file| file.build_id());
        ContentHash::of_bytes(note.ok().flatten().unwrap_or(program.bytes()))
    });
    *ID
}
