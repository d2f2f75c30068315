//! The options pane: a control for each setting of the selected variant, and what changing it would do.

mod action;
mod effects;
mod state;
mod update;
mod values;
mod view;

pub use action::{Action, BINDINGS, HINTS};
pub use effects::describe;
pub use state::{OptionsPane, OutlineId, SourceOutline, keys};
pub use update::{act, click, offer_templates, set_axis, set_or_complain, settle, step, step_value, take_outline};
pub use values::{value_of, values_for};
pub use view::{draw, short_help};
