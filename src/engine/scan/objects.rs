//! Whether the object that the user's build has left can stand for its source.

use std::path::PathBuf;

use crate::compile::{self, FrontEnd};
use crate::engine::Workspace;
use crate::options::{Key, Settings};
use crate::source::tree::Tree;
use crate::support::files;

impl Workspace {
    /// The object of the build's own command, if nothing that it was made of has been saved since, the command included.
    ///
    /// Against a `revision`, a file that differs is compiled on both sides, as the build may have another compiler.
    pub(super) fn fresh_object(&self, revision: Option<&str>) -> Option<PathBuf> {
        let object = self.object_of_build()?;
        // An object that merely lies beside the source may have been made with any flags.
        if self.build.output.as_ref() != Some(&object) {
            return None;
        }
        let tree = self.tree_of(&Settings::default())?;
        let mut inputs: Vec<_> = tree.files.iter().map(|file| file.path.clone()).collect();
        inputs.extend(self.build.consulted.iter().filter(|(_, stamp)| stamp.is_some()).map(|(path, _)| path.clone()));
        match files::read_text(format!("{}.d", object.display()).as_ref()) {
            Ok(rule) => inputs.extend(compile::prerequisites(&rule).into_iter().filter(|path| path.is_absolute())),
            Err(_) if tree.may_lack_headers(&self.snapshot) => return None,
            Err(_) => {}
        }
        if inputs.iter().any(|input| files::is_newer(input, &object)) {
            return None;
        }
        if let Some(revision) = revision {
            let earlier = self.tree_of(&Settings::default().with(&Key::REVISION, revision))?;
            if earlier.hash() != tree.hash() || tree.may_lack_headers(&self.snapshot) {
                return None;
            }
        }
        Some(object)
    }

    fn tree_of(&self, own: &Settings) -> Option<Tree> {
        self.spec(own).and_then(|(spec, _)| spec.tree(FrontEnd::Nvcc)).ok()
    }
}
