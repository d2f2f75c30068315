//! Starting a profile, and handing its results to the code tabs.

use crate::engine::profile::Profiles;
use crate::options::Assignment;
use crate::report::profile::finding_in_brief;
use crate::support::diagnostic::{Error, Result};
use crate::tui::action::Action;
use crate::tui::app::{ComparisonId, GpuWork, State, Tab};
use crate::tui::panes::code::{self, ShownProfile};
use crate::tui::panes::timing;
use crate::tui::widgets::list::Direction;

/// Profiles the sides that the code tabs show.
pub fn start(state: &mut State) {
    if !timing::prepare_to_launch(state) {
        return;
    }
    let (Some(id), Some(sides)) = (state.selected_comparison(), state.sides_to_launch()) else {
        return state.complain(&Error::input("a profile can be taken once A and B have compiled"));
    };
    let has_error = [state.variants.a, state.variants.b].iter().any(|&row| state.status(row).error.is_some());
    if has_error {
        return state
            .complain(&Error::input("the code on the screen is old, so it is not profiled; mend the error first"));
    }
    if let Some(mismatch) = timing::launch_mismatch(state, state.variants.b) {
        return state.complain(&Error::input(mismatch));
    }
    state.start_measurement(state.workspace.clone(), GpuWork::Profile { id, sides });
    state.code.scroll_summary_to_top();
    if !matches!(state.tab, Tab::Code(code::Tab::Summary | code::Tab::SASS | code::Tab::Source)) {
        state.tab = Tab::SUMMARY;
    }
}

/// Takes the profiles as they are while the instructions are still being counted.
pub fn take_stalls(state: &mut State, id: ComparisonId, profiles: Profiles) {
    let key = state.key(Action::TryLever);
    let offer = |lever: &Assignment, is_first: bool| {
        format!("{}={}, with {key}{}", lever.key, lever.value, if is_first { "" } else { " on its line" })
    };
    state.profile.insert(id, ShownProfile::new(profiles, &offer));
}

pub fn take_profiles(state: &mut State, id: ComparisonId, profiles: Result<Profiles>) {
    let profiles = match profiles {
        Ok(profiles) => profiles,
        Err(error) => {
            // The stalls that have come stay, but nothing is counting any more.
            if let Some(partial) = state.profile.of(&id).filter(|shown| shown.profiles.is_counting) {
                let profiles = Profiles { is_counting: false, ..partial.profiles.clone() };
                take_stalls(state, id, profiles);
            }
            return if error.is_cancelled() { state.say("stopped") } else { state.complain(&error) };
        }
    };
    match profiles.problems().first() {
        Some(problem) => state.notice = Some(problem.clone()),
        None => {
            let [hottest, counts, order] =
                [code::Action::ToHottest(Direction::Forward), code::Action::Counts, code::Action::ByTime]
                    .map(|action| state.key(Action::Code(action)));
            let next = state.key(Action::NextFinding);
            state.say(format!("profiled; {hottest} hottest, {next} finding, {counts} counts, {order} order by time"));
        }
    }
    take_stalls(state, id, profiles);
}

/// Shows the SASS of B's next finding, and says what it is.
pub fn go_to_next_finding(state: &mut State) {
    let Some(profile) = state.code.profile().cloned() else { return say_none(state) };
    let Some((variant, advice)) = state.code.go_to_next_finding().and_then(|index| profile.finding(index)) else {
        return state.say("there are no findings");
    };
    state.tab = Tab::SASS;
    let offer = match &advice.lever {
        Some(lever) if profile.is_newest(variant) => {
            format!("{} tries {}={}. ", state.key(Action::TryLever), lever.key, lever.value)
        }
        _ => String::new(),
    };
    state.say(offer + &finding_in_brief(variant, advice));
}

pub fn say_none(state: &mut State) {
    state.say(format!("there is no profile of this code; {} takes one", state.key(Action::Profile)));
}

/// Hands the code tabs the profile of the code that they show, if there is one.
pub fn settle(state: &mut State) {
    let profile = state.comparisons.shown.as_ref().and_then(|shown| state.profile.of(&shown.id));
    state.code.show_profile(profile.cloned());
}
