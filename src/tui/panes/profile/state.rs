//! The latest profiles. Each is kept under the comparison that it was taken of, so it shows beside no other code.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::source::cxx::SourceLoop;
use crate::tui::app::ComparisonId;
use crate::tui::panes::code::ShownProfile;

/// So many are kept, so that going back to a variant brings its profile back.
const KEPT: usize = 8;

#[derive(Default)]
pub struct ProfilePane {
    /// The newest comes first.
    recent: VecDeque<(ComparisonId, Arc<ShownProfile>)>,
    /// The last action stepped the unrolling of this loop.
    pub stepped_loop: Option<SourceLoop>,
}

impl ProfilePane {
    pub fn of(&self, id: &ComparisonId) -> Option<&Arc<ShownProfile>> {
        self.recent.iter().find(|(own, _)| own == id).map(|(_, profile)| profile)
    }

    pub(super) fn insert(&mut self, id: ComparisonId, profile: ShownProfile) {
        self.recent.retain(|(own, _)| *own != id);
        self.recent.push_front((id, profile.into()));
        self.recent.truncate(KEPT);
    }
}
