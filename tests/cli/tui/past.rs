//! Saves, commits and pins as side A.

use crate::bench::GPU;
use crate::harness::Sandbox;
use crate::history::{commit, git, repository, set_size};

#[test]
fn a_save_shows_what_it_changed_without_being_asked() {
    let sandbox = repository();
    let mut screen = sandbox.tui("repo/k.cu");
    screen.sees_row("A base 480");
    set_size(&sandbox, "repo/size.h", 640);
    screen.sees("previous save of base").sees("shared 480 → 640").sees("this save: the code changes; v hides");
    screen.press("v").sees_no("previous save of").sees_row("A base 640");
    sandbox.write("repo/k.cu", sandbox.read("repo/k.cu") + "// nothing\n");
    screen.sees("this save leaves the kernel's code as it was").sees_row("A base 640");

    // Two variants that are being compared stay on the screen.
    screen.press("sftz\r").sees_row("B v1* ftz 640");
    set_size(&sandbox, "repo/size.h", 800);
    screen.sees("v shows the diff").sees_row("A base 800").press("v").sees("shared 640 → 800");
}

#[test]
fn one_key_compares_with_head_and_follows_it_and_a_picker_offers_the_log() {
    let sandbox = repository();
    let mut screen = sandbox.tui("repo/k.cu");
    screen.sees_row("A base 480").press("H").sees_row("A HEAD* revision=HEAD 320").sees("shared 320 → 480");
    commit(&sandbox, "Triple it");
    screen.sees_row("A HEAD* revision=HEAD 480").press("H").sees_row("A base");
    screen.press("O").sees("Triple it").sees("Double the tile").press("small\r").sees("shared 160 → 480");
    screen.press("O").sees("Triple it").press("main~1\r").sees("shared 320 → 480");
    sandbox.tui("repo/k.cu --rev HEAD~2").sees("shared 160 → 480");
    sandbox.tui("saxpy.cu").press("O").sees("git has no history of saxpy.cu");
}

#[test]
fn a_pin_outlasts_a_restart_and_is_restored_without_losing_the_present_text() {
    let sandbox = repository();
    let mut screen = sandbox.tui("repo/k.cu");
    screen.sees_row("A base 480").press("R").sees("only a pin can be restored");
    screen.press("p").sees("pinned as pin");
    set_size(&sandbox, "repo/size.h", 640);
    screen.sees("shared 480 → 640").press("q").ends();

    let mut screen = sandbox.tui("repo/k.cu");
    screen.sees_row("pin* 480").press(">R").sees("restored repo/size.h from pin");
    screen.sees_row("B base 480").sees_row("A replaced* 640");
    assert_eq!(sandbox.read("repo/size.h"), "#define SIZE 480\n");
    screen.press("<R").sees("restored repo/size.h from replaced").sees_row("B base 640");
    assert_eq!(sandbox.read("repo/size.h"), "#define SIZE 640\n");
    screen.press("w").sees("saved repo");
    assert_eq!(sandbox.kernel("repo/k.cu --variant pin")["shared_bytes"], 480);
}

#[test]
fn a_pin_keeps_the_header_that_a_link_led_to() {
    let sandbox = repository();
    set_size(&sandbox, "repo/large.h", 640);
    git(&sandbox, "mv size.h small.h && ln -s small.h size.h");
    let mut screen = sandbox.tui("repo/k.cu");
    screen.sees_row("A base 480").press("p").sees("pinned as pin");
    git(&sandbox, "ln -sf large.h size.h");
    screen.sees("shared 480 → 640").press(">R").sees("nothing was restored, as repo/size.h leads to repo/large.h");
    assert_eq!(sandbox.read("repo/large.h"), "#define SIZE 640\n");
}

#[test]
#[ignore = "needs a GPU"]
fn a_pin_is_timed_beside_the_present() {
    let (sandbox, _alone) = (Sandbox::new(), GPU.write());
    let mut screen = sandbox.tui("nbody.cu");
    screen.sees_row("A base 4096").press("p").sees("pinned as pin");
    sandbox.write("nbody.cu", format!("#define sqrtf(x) __fdividef(1.0f, rsqrtf(x))\n{}", sandbox.read("nbody.cu")));
    screen.sees("this save:").press("b").sees_row("A pin* faster");
}
