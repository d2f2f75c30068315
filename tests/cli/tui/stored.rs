//! The files in `tests/stored` that only the TUI opens. They come from the first release, and must keep opening whole.

use super::snapshots::{LARGE, open};
use crate::harness::Sandbox;
use crate::stored::{hex_hash, restore_sweep, with_stored_files};

/// The stored configuration has this key for `down`.
const F12: &str = "\x1b[24~";

fn with_stored_configuration() -> Sandbox {
    let sandbox = with_stored_files();
    std::fs::rename(sandbox.path("config"), sandbox.root().join("config")).unwrap();
    sandbox
}

#[test]
fn unsaved_variants() {
    let sandbox = with_stored_files();
    let folder = sandbox.root().join("work");
    let identity = format!(r#"("{0}/saxpy.cu", "{0}", Some("edited.warpdial.toml"))"#, folder.display());
    let stored = format!("../data/unsaved/{}.json", hex_hash(identity.as_bytes(), 32));
    sandbox.write(&stored, sandbox.read("unsaved.json"));

    let mut screen = sandbox.tui("edited.warpdial.toml");
    screen.sees_row("new name* fmad=false max_registers=40").sees("v1*").sees("untouched").sees_no("deleted");
    screen.press("w").sees("saved edited.warpdial.toml").press("q").ends();
    expect_test::expect![[r#"
        source = "saxpy.cu"

        [base]
        param.n = 2048
        ftz = false

        [variants."new name"] # a comment
        fmad = false
        max_registers = 40

        [variants.v1]
        define.LABEL = "text"
        ptxas.load_cache = "cg"
        raw.ptxas = ["--warn-on-spills"]

        [variants.untouched]
        vectorize = true
    "#]]
    .assert_eq(&sandbox.read("edited.warpdial.toml"));
    assert!(!sandbox.path(&stored).exists(), "what is saved is no longer unsaved");
}

#[test]
fn a_configuration_with_every_action_and_key() {
    let sandbox = with_stored_configuration();
    let configuration: toml::Value = toml::from_str(&sandbox.read("../config/config.toml")).unwrap();
    let mut screen = sandbox.tui("saxpy.cu");
    screen.sees("› saxpy").sees("alt-4 quit");
    assert_eq!(screen.look(vt100::Screen::mouse_protocol_mode), vt100::MouseProtocolMode::None);

    screen.press("\x1b5").sees_row("B v1* fast_math");
    screen.press("\x1ba").sees_row("alt-5 Toggle the option,");
    let mut unseen: Vec<_> =
        configuration["keys"].as_table().unwrap().values().filter_map(|key| key.as_str()).collect();
    unseen.push("pageup pagedown");
    loop {
        let help = screen.text();
        unseen.retain(|key| !help.contains(&format!("  {key}  ")));
        if unseen.is_empty() {
            break;
        }
        screen.press(F12).until(&format!("the help to list {unseen:?}"), |screen| screen.text() != help);
    }
}

#[test]
fn the_tune_tab_moves_by_the_keys_of_all_lists_and_by_those_given_under_its_old_names() {
    let sandbox = Sandbox::new();
    restore_sweep(&sandbox, "sgemm.cu", "sweep_format_1.json");
    sandbox.write("../config/config.toml", "effect_map = false\nkeys = { down = 'f12', results_last = 'space' }");
    let mut screen = sandbox.tui("sgemm.cu");
    screen.press("77").sees("  1/5").press(F12).sees("  2/5").press(" ").sees("  5/5").press("k").sees("  4/5");
}

#[test]
fn a_theme_with_every_style() {
    let sandbox = with_stored_configuration();
    sandbox.write("../config/config.toml", "theme = 'every_style'\neffect_map = false");
    open(&sandbox, "nbody.cu --variant fast", LARGE).press("2").looks_like("stored_theme");
}
