use super::screen::Screen;
use crate::harness::Sandbox;

#[test]
fn the_mouse_toggles_selects_and_switches_tabs() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("nbody.cu");
    screen
        .click("[ ] ftz")
        .sees_row("B v1* ftz")
        .click("approximate")
        .sees_row("B approximate")
        .click("Log")
        .sees("--prec-div=false");
}

#[test]
fn a_pane_zooms_and_any_size_draws() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("nbody.cu");
    screen.sees("› nbody").press("z").sees_no("Variants").press("z").sees("Variants");
    for (cols, rows) in [(1, 1), (20, 5), (250, 70), (80, 24)] {
        screen.resize(cols, rows).press("2?j").press("q");
    }
    screen.until("a frame of 80 by 24", |screen| {
        screen.text().lines().nth(23).is_some_and(|line| line.contains("q quit"))
    });
}

#[test]
fn colours_fit_the_terminal_and_themes_switch_live() {
    let sandbox = Sandbox::new();
    let written = |name, value| {
        let mut command = sandbox.tui_command("nbody.cu --variant fast");
        command.env(name, value);
        Screen::start(command, 120, 30).press("2").sees("IADD3").bytes()
    };
    let coloured = |bytes: &str, pattern: &str| {
        regex::Regex::new(&format!(r"\x1b\[[0-9;]*[34]8;{pattern}")).unwrap().is_match(bytes)
    };
    assert!(coloured(&written("COLORTERM", "truecolor"), "2;"));
    assert!(!coloured(&written("TERM", "xterm-256color"), "2;[0-9]+;"));
    assert!(!coloured(&written("TERM", "xterm"), "(2;|5;(1[6-9]|[2-9][0-9]|[0-9]{3}))"));
    assert!(!coloured(&written("NO_COLOR", "1"), ""));

    sandbox.write("../config/themes/mine.toml", "palette.ground = '#005f00'");
    let mut screen = sandbox.tui("nbody.cu");
    screen.press("T").sees("theme: light").press("T").sees("theme: mine");
    screen.until("its background", |screen| screen.look(|s| s.cell(1, 0).unwrap().bgcolor()) == vt100::Color::Idx(22));
}

#[test]
fn keys_are_rebound_in_the_configuration_and_the_hints_follow() {
    let sandbox = Sandbox::new();
    sandbox.write("../config/config.toml", "effect_map = false\n[keys]\nquit = 'f10'\n");
    assert!(sandbox.tui("saxpy.cu").sees("f10 quit").press("q ").sees("v1*").press("\x1b[21~").ends().success());
    sandbox.write("../config/config.toml", "\nthem = 'light'");
    assert_eq!(sandbox.tui("saxpy.cu").sees("config.toml:2").ends().exit_code(), 2);
}

#[test]
fn escape_sequences_in_names_sources_and_logs_stay_text() {
    let sandbox = Sandbox::new();
    let name = "k\x1b]0;name\x07漢.cu";
    sandbox.write(name, "// \x1b]0;comment\x07\t漢字\n#warning \x1b]0;warning\x07\n__global__ void k() {}\n");
    sandbox.write(&name.replace(".cu", ".warpdial.toml"), "[variants.\"\\u001b]0;variant\\u0007\"]\nftz = true");
    let mut screen = sandbox.tui(&format!("'{name}'"));
    screen.sees("␛]0;variant").press("4").sees("␛]0;comment").press("8").sees("]0;warning").press(">1/variant\r");
    screen.press("q").ends();
    assert!(!screen.bytes().contains("\x1b]0;"));
}
