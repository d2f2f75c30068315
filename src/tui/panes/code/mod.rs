//! The tabs that show code: the summary, SASS, PTX, the source and the registers.
//!
//! A `comparison` is worked out in the background. The `state` holds it, with the user's place in each `listing` and
//! in the `source`. Keys go to `update`, which ends by bringing the other tabs to the lines that a `link` ties to the
//! one under the cursor.

mod action;
mod arrows;
mod by_time;
mod comparison;
mod file;
mod link;
mod listing;
mod profile;
mod reading;
mod search;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod update;
mod view;

pub use action::{Action, BINDINGS, hints};
pub use comparison::CodeComparison;
pub use file::SourceFile;
pub use profile::ShownProfile;
pub use reading::Listings;
pub use source::SourcePlace;
pub use state::{CodePane, Tab};
