//! The effect map beside the options, while its results arrive.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode};

use super::State;
use super::layout::Areas;
use super::message::Message;
use super::tasks::Task;
use super::tests::{World, screen};
use super::update::update;
use crate::options::{Key, Settings};

/// Gives a state in which nothing is left to do but the effect map.
fn idle() -> (World, State) {
    let (world, mut state) = World::new(0);
    state.config.effect_map = false;
    world.finish_tasks(&mut state);
    state.config.effect_map = true;
    (world, state)
}

fn wanted(state: &State) -> Vec<Settings> {
    state.options.effects.wanted(&state.options.key, &state.options.keys_in_view).into_iter().cloned().collect()
}

fn compile(world: &World, state: &mut State, own: Settings, registers: u32) {
    let mut answer = world.answer(state, Task::Compile { epoch: state.builds.epoch, own }, true);
    if let Message::Compiled { result: Ok(compiled), .. } = &mut answer {
        Arc::make_mut(&mut compiled.build).module.kernels[0].registers = registers;
    }
    update(state, answer);
}

#[test]
fn a_figure_names_its_value_and_stays_whatever_arrives_before_or_after_it() {
    let (world, mut state) = idle();
    let key = const { Key::option("max_registers") };
    let mut toggles = wanted(&state);
    toggles.retain(|own| own.get(&key).is_some());
    let row = |state: &State| {
        let rows = screen(state, Areas::of(state).options);
        let row = rows.iter().find(|row| row.contains(" max_registers ")).unwrap().trim_matches('┃');
        row.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    compile(&world, &mut state, toggles[1].clone(), 2);
    assert_eq!(row(&state), "max_registers –");
    compile(&world, &mut state, toggles[0].clone(), 7);
    let expected = format!("max_registers – →{} ● -3r", toggles[0].get(&key).unwrap());
    assert_eq!(row(&state), expected);
    compile(&world, &mut state, toggles[2].clone(), 99);
    assert_eq!(row(&state), expected);
}

#[test]
fn every_row_in_view_gets_its_sign_before_a_row_out_of_view_is_tried() {
    let (world, mut state) = idle();
    for key in [KeyCode::End, KeyCode::PageUp] {
        update(&mut state, Message::Input(Event::Key(key.into())));
    }
    let in_view = state.options.keys_in_view.clone();
    assert!(!in_view.contains(&const { Key::option("fast_math") }));
    let mut signs = 0;
    while let Some(own) = wanted(&state).into_iter().find(|_| awaits_sign(&state, &in_view)) {
        assert!(own.keys().all(|key| in_view.contains(key)), "{own}");
        compile(&world, &mut state, own, 10);
        signs += 1;
    }
    assert!(signs > 10 && !wanted(&state).is_empty(), "{signs} signs");
}

fn awaits_sign(state: &State, keys: &[Key]) -> bool {
    let effects = &state.options.effects;
    keys.iter().any(|key| effects.toggles_of(key).next().is_some() && effects.summary(key).is_none())
}
