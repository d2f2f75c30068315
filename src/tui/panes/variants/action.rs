//! What can be done with the selected variant, and the keys for it.

use crate::tui::action::{self, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Set,
    SetKernel,
    SetSource,
    New,
    Clone,
    Rename,
    Delete,
    PickA,
    PickB,
    Swap,
    Promote,
}

pub const BINDINGS: &[Row<Action>] = &[
    (Action::Set, "set", "s", "Type a setting, or paste an nvcc line"),
    (Action::SetKernel, "set_kernel", "C", "Give the variant another kernel of its file"),
    (Action::SetSource, "set_source", "F", "Give the variant another source file"),
    (Action::New, "new_variant", "n", "Add a variant"),
    (Action::Clone, "clone_variant", "c", "Clone the variant"),
    (Action::Rename, "rename_variant", "r", "Rename the variant"),
    (Action::Delete, "delete_variant", "d delete", "Delete the variant"),
    (Action::PickA, "pick_a", "a A", "Pick the variant as A, the left side of the diff"),
    (Action::PickB, "pick_b", "B enter", "Pick the variant as B, and read the diff"),
    (Action::Swap, "swap_sides", "S", "Swap A and B"),
    (Action::Promote, "promote", "P", "Move the variant's settings into the base, for all variants"),
];

/// The footer names these while the table has the focus.
pub const HINTS: [(action::Action, &str); 9] = [
    (action::Action::Variants(Action::New), "new"),
    (action::Action::Variants(Action::PickA), "as A"),
    (action::Action::Variants(Action::Clone), "clone"),
    (action::Action::Variants(Action::Delete), "delete"),
    (action::Action::Variants(Action::Rename), "rename"),
    (action::Action::Save, "save"),
    (action::Action::Variants(Action::SetKernel), "its kernel"),
    (action::Action::Variants(Action::SetSource), "its file"),
    (action::Action::Variants(Action::Promote), "into base"),
];
