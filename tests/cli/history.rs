//! `revision` and `--rev`, with the real git.

use serde_json::Value;

use crate::export::shell;
use crate::harness::{GIT_USER, Run, Sandbox};

pub const KERNEL: &str =
    "#include \"size.h\"\n__global__ void k(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; }\n";

/// Runs a line in the folder `repo`, where git knows its user and reads nobody's configuration.
pub fn git(sandbox: &Sandbox, line: &str) -> Run {
    shell(sandbox, &format!("export {GIT_USER} && mkdir -p repo && cd repo && {line}")).ok()
}

pub fn commit(sandbox: &Sandbox, subject: &str) {
    git(sandbox, &format!("git init -qb main && git add -A && git commit -qm '{subject}'"));
}

pub fn set_size(sandbox: &Sandbox, header: &str, size: u32) {
    sandbox.write(header, format!("#define SIZE {size}\n"));
}

/// The kernel of `repo/k.cu` has 160 bytes of shared memory at first, 320 at HEAD, and 480 in the work tree.
pub fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repo/k.cu", KERNEL);
    for (size, subject) in [(160, "Start small"), (320, "Double the tile")] {
        set_size(&sandbox, "repo/size.h", size);
        commit(&sandbox, subject);
    }
    set_size(&sandbox, "repo/size.h", 480);
    sandbox
}

fn shared(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.kernel(arguments)["shared_bytes"].clone()
}

#[test]
fn a_revision_has_its_own_headers_under_both_front_ends_and_git_is_left_untouched() {
    let sandbox = repository();
    let state = || git(&sandbox, "find . -type f -printf '%p %T@ %s\\n' | sort").out();
    let before = state();
    for front_end in ["nvrtc", "nvcc"] {
        for (setting, size) in [("-s revision=HEAD~1", 160), ("-s revision=main", 320), ("", 480)] {
            assert_eq!(shared(&sandbox, &format!("repo/k.cu -s front_end={front_end} {setting}")), size);
        }
    }
    let diff = sandbox.json("diff repo/k.cu --rev HEAD -s max_registers=32");
    assert_eq!(
        (&diff["a"]["kernel"]["shared_bytes"], &diff["b"]["kernel"]["shared_bytes"]),
        (&320.into(), &480.into())
    );
    assert_eq!(diff["a"]["settings"]["max_registers"], 32);
    let sweep = sandbox.json("tune repo/k.cu --no-run --vary revision=HEAD~1,HEAD");
    assert_eq!(sweep["variants"].as_array().unwrap().len(), 3);
    assert_eq!(state(), before);
}

#[test]
fn head_means_the_new_commit_once_it_has_moved() {
    let sandbox = repository();
    assert_eq!(sandbox.json("diff repo/k.cu --rev HEAD")["verdict"], "changed");
    commit(&sandbox, "Triple it");
    assert_eq!(sandbox.json("diff repo/k.cu --rev HEAD")["verdict"], "identical");
}

#[test]
fn files_that_were_renamed_moved_or_added_since_are_as_they_were() {
    let sandbox = repository();
    sandbox.write("repo/include/size.h", sandbox.read("repo/size.h"));
    git(&sandbox, "git mv k.cu new.cu && git rm -qf size.h");
    for front_end in ["nvrtc", "nvcc"] {
        let at_head = format!("repo/new.cu -I repo/include -s revision=HEAD -s front_end={front_end}");
        assert_eq!(shared(&sandbox, &at_head), 320);
        sandbox.run(&format!("build {at_head}")).ok().says("repo/new.cu was repo/k.cu");
    }
    commit(&sandbox, "Move the header");
    // This one would shadow the header of that commit.
    set_size(&sandbox, "repo/size.h", 640);
    commit(&sandbox, "Shadow it");
    for front_end in ["nvrtc", "nvcc"] {
        let at = |revision| {
            shared(&sandbox, &format!("repo/new.cu -I repo/include -s front_end={front_end} -s revision={revision}"))
        };
        assert_eq!([at("HEAD"), at("HEAD~1"), at("HEAD~3")], [640, 480, 160]);
    }
}

#[test]
fn a_submodule_and_a_linked_work_tree_have_their_own_commits() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/k.cu", KERNEL);
    set_size(&sandbox, "library/size.h", 160);
    git(&sandbox, "cd ../library && git init -q && git add -A && git commit -qm One");
    git(&sandbox, "git init -qb main && git submodule -q add ../library lib");
    commit(&sandbox, "Add the library");
    set_size(&sandbox, "repo/lib/size.h", 320);
    git(&sandbox, "cd lib && git commit -qam Two");
    commit(&sandbox, "Update the library");
    assert_eq!(shared(&sandbox, "repo/k.cu -I repo/lib -s revision=HEAD~1"), 160);

    git(&sandbox, "git worktree add -q ../second HEAD~1");
    set_size(&sandbox, "second/lib/size.h", 480);
    let unfetched = sandbox.run("build second/k.cu -I second/lib -s revision=HEAD").ok();
    unfetched.says("taken from the working tree").says("second/lib/size.h").says("submodule");

    let sandbox = repository();
    git(&sandbox, "git worktree add -q ../second HEAD~1");
    assert_eq!(shared(&sandbox, "second/k.cu -s revision=HEAD"), 160);
}

#[test]
fn a_generated_header_is_named_as_taken_from_the_present() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/k.cu", KERNEL).write("repo/.gitignore", "build\n");
    commit(&sandbox, "Start");
    set_size(&sandbox, "repo/build/size.h", 160);
    let run = sandbox.run("diff repo/k.cu -I repo/build --rev HEAD").ok();
    run.says("taken from the working tree, and not from HEAD").says("repo/build/size.h (generated");
}

#[test]
fn what_git_does_not_have_is_refused_with_the_way_out() {
    let sandbox = repository();
    sandbox.run("diff repo/k.cu --rev nowhere").exits(2).says("git knows no commit `nowhere`");
    sandbox.run("diff repo/k.cu --rev=--output=x").exits(2);
    sandbox.run("diff saxpy.cu --rev HEAD").exits(2).says("git has no history of saxpy.cu");
    sandbox.run("build repo/k.cu -s revision=pin:0123456789").exits(2).says("there is no pin:0123456789");
    sandbox.write("repo/later.cu", "__global__ void later() {}");
    sandbox.run("diff repo/later.cu --rev HEAD").exits(2).says("has no repo/later.cu");
    let without_git = Run::of(sandbox.command("diff repo/k.cu --rev HEAD").env("PATH", "/nowhere"));
    without_git.exits(3).says("a revision needs git");
}

#[test]
fn a_pin_of_the_first_format_opens() {
    let sandbox = repository();
    let stored = format!("{}/tests/stored/pins", env!("CARGO_MANIFEST_DIR"));
    shell(&sandbox, &format!("cp -r '{stored}' ../data")).ok();
    assert_eq!(shared(&sandbox, "repo/k.cu -s revision=pin:08a135aa67"), 800);
}

#[test]
fn whether_a_macro_is_used_is_judged_by_the_revision_s_own_text() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/k.cu", "__global__ void k(int* p) { *p = OLD; }");
    commit(&sandbox, "Start");
    sandbox.write("repo/k.cu", "__global__ void k(int* p) { *p = NEW; }");
    let said = sandbox.run("build repo/k.cu --arch sm_90 -s revision=HEAD -D OLD=7 -D NEW=7").ok().err();
    assert!(said.contains("define.NEW is not used") && !said.contains("define.OLD is not used"), "{said}");
}
