//! No edit is lost: not one typed during a save, and not one made in another instance.

use super::screen::Screen;
use crate::harness::Sandbox;

const PROJECT: &str = "source = 'saxpy.cu'\n\n[variants.a] # mine\nrestrict = true\n\n[variants.z]\n";

fn with_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.warpdial.toml", PROJECT);
    sandbox
}

fn open(sandbox: &Sandbox) -> Screen {
    sandbox.tui("k.warpdial.toml --variant a")
}

fn saved(sandbox: &Sandbox) -> toml::Table {
    let mut project: toml::Table = toml::from_str(&sandbox.read("k.warpdial.toml")).unwrap();
    project.remove("source");
    project
}

/// The project after two instances that were open at once have had these keys and quit, and a third has saved.
fn saved_by_a_third(keys: [&str; 2]) -> toml::Table {
    let sandbox = with_project();
    let mut screens = [open(&sandbox), open(&sandbox)];
    for (screen, keys) in screens.iter_mut().zip(keys) {
        screen.press(keys).press("q").ends();
    }
    sandbox.tui("k.warpdial.toml").sees("restored what was left unsaved").press("wq").ends();
    assert_eq!(std::fs::read_dir(sandbox.path("../data/unsaved")).unwrap().count(), 0);
    saved(&sandbox)
}

fn table(text: &str) -> toml::Table {
    toml::from_str(&text.replace("; ", "\n")).unwrap()
}

#[test]
fn a_setting_typed_together_with_the_save_key_is_kept() {
    let sandbox = with_project();
    let mut screen = open(&sandbox);
    screen.press("sftz=on\rwsfmad=off\r").sees_row("B a* fmad=false");
    assert_eq!(saved(&sandbox), table("[variants]; a = { restrict = true, ftz = true }; z = {}"));
    screen.press("r\x15b\rwsmax_registers=40\rwq").ends();
    let expected = "[variants]; b = { restrict = true, ftz = true, fmad = false, max_registers = 40 }; z = {}";
    assert_eq!(saved(&sandbox), table(expected));
    assert!(sandbox.read("k.warpdial.toml").contains("[variants.b] # mine"));
}

#[test]
fn a_setting_typed_between_saving_and_quitting_is_there_next_time() {
    let sandbox = with_project();
    open(&sandbox).press("nwsftz=on\rq").ends();
    open(&sandbox).sees("restored what was left unsaved: 1 variant").sees_row("v1* ftz").sees_no("v1-2");
}

#[test]
fn two_edits_of_one_saved_variant_are_joined() {
    assert_eq!(
        saved_by_a_third(["sftz=on\r", "sfmad=off\r"]),
        table("[variants]; a = { restrict = true, ftz = true, fmad = false }; z = {}")
    );
    assert_eq!(
        saved_by_a_third(["r\x15b\r", "sfmad=off\r"]),
        table("[variants]; b = { restrict = true, fmad = false }; z = {}")
    );
}

#[test]
fn two_instances_that_stay_open_take_in_what_a_third_has_saved() {
    let sandbox = with_project();
    let [mut first, mut second] = [open(&sandbox), open(&sandbox)];
    first.press("sftz=on\r").sees("a*");
    second.press("sfmad=off\r").sees("a*").until("both edits to be kept", |_| {
        let records = std::fs::read_dir(sandbox.path("../data/unsaved")).into_iter().flatten().flatten();
        let mut texts = records.flat_map(|record| std::fs::read_to_string(record.path()));
        texts.any(|text| text.contains("ftz") && text.contains("fmad"))
    });
    open(&sandbox).press("wq").ends();
    for screen in [&mut first, &mut second] {
        screen.sees_no("a*").sees_row("B a fmad=false ftz").press("q").ends();
    }
    assert_eq!(saved(&sandbox), table("[variants]; a = { restrict = true, ftz = true, fmad = false }; z = {}"));
    assert_eq!(std::fs::read_dir(sandbox.path("../data/unsaved")).unwrap().count(), 0);
}

#[test]
fn edits_that_contradict_each_other_both_survive() {
    let capped = |name: &str, cap: u32| format!("{name} = {{ restrict = true, max_registers = {cap} }}");
    assert_eq!(
        saved_by_a_third(["smax_registers=32\r", "smax_registers=64\r"]),
        table(&format!("[variants]; {}; {}; z = {{}}", capped("a", 64), capped("a-2", 32)))
    );
    for keys in [["d", "smax_registers=64\r"], ["smax_registers=64\r", "d"]] {
        assert_eq!(saved_by_a_third(keys), table(&format!("[variants]; {}; z = {{}}", capped("a", 64))));
    }
}

#[test]
fn changes_to_the_base_and_deletions_survive_another_instance() {
    assert_eq!(
        saved_by_a_third([">dnsftz=on\rP", "nsfmad=off\rP"]),
        table("base = { ftz = true, fmad = false }; variants.a.restrict = true")
    );
    assert_eq!(
        saved_by_a_third(["nsmax_registers=32\rP", "nsmax_registers=64\rP"]),
        table("base.max_registers = 64; [variants]; a.restrict = true; z = {}; other-base.max_registers = 32")
    );
}

#[test]
fn saving_names_no_kernel_that_the_user_did_not() {
    let sandbox = Sandbox::new();
    sandbox.write("two.cu", "__global__ void a(float* o) { *o /= o[1]; }\n__global__ void b(float* o) { *o /= 3; }");
    let mut screen = sandbox.tui("two.cu --arch sm_90");
    screen.sees("Opcodes").press(" w").sees("saved two.warpdial.toml");
    assert!(!sandbox.read("two.warpdial.toml").contains("kernel"));

    sandbox.write("two.warpdial.toml", "kernel = 'a'\n[budget]\nregisters = 64");
    sandbox.run("check two.cu").ok().says("limits this check to 1 of the file's 2 kernels");
}
