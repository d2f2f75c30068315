//! Finding, installing and pinning toolchains, and consent to what a project file names.

use std::fs;
use std::io::{Read, Write};
use std::process::Command;

use serde_json::json;

use crate::harness::{Run, Sandbox, binary, installed, toolchain};

/// A ptxas that notes its variable `MARK` and its arguments in `ran`, and then does its work.
fn watched_ptxas(sandbox: &Sandbox, name: &str) {
    let (log, real) = (sandbox.path("ran"), toolchain().join("bin/ptxas"));
    sandbox.script(name, &format!("echo \"$MARK $*\" >> '{}'\nexec '{}' \"$@\"", log.display(), real.display()));
}

/// A command that finds only what the test has set up.
fn alone(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.on_machine(line);
    command.env("PATH", sandbox.path("path/bin"));
    command
}

#[test]
fn the_flag_comes_before_the_variable_and_that_before_the_search() {
    let sandbox = Sandbox::new();
    let folders = [
        ("flag", "12.1"),
        ("WARPDIAL_TOOLCHAIN", "12.2"),
        ("CUDA_HOME", "12.3"),
        ("CUDA_PATH", "12.4"),
        ("path", "12.5"),
    ];
    folders.iter().for_each(|(folder, release)| sandbox.pretend_toolchain(folder, release));
    for first in 0..folders.len() {
        let mut command = alone(&sandbox, if first == 0 { "doctor --json --toolchain flag" } else { "doctor --json" });
        command.envs(folders[first.max(1)..4].iter().map(|(name, _)| (name, sandbox.path(name))));
        assert_eq!(Run::of(&mut command).ok().json()["toolchain"]["release"], folders[first].1);
    }
    let named = Run::of(alone(&sandbox, "build saxpy.cu --toolchain nowhere").env("CUDA_HOME", toolchain()));
    named.exits(3).says("is not a folder");
}

#[test]
fn the_usual_folders_can_be_replaced_or_left_out() {
    let sandbox = Sandbox::new();
    sandbox.pretend_toolchain("first", "12.1");
    sandbox.pretend_toolchain("second", "12.2");
    let mut list = alone(&sandbox, "toolchain list --json");
    let found = Run::of(list.env("WARPDIAL_CUDA_FOLDERS", "missing:second:first")).ok().json();
    let releases: Vec<_> = found["toolchains"].as_array().unwrap().iter().map(|found| &found["release"]).collect();
    assert_eq!(releases, ["12.2", "12.1"]);
    // An empty list must not stand for the current folder.
    let mut build = alone(&sandbox, "build ../saxpy.cu");
    Run::of(build.current_dir(sandbox.path("first"))).exits(3).says("no CUDA toolchain was found");
}

#[test]
fn releases_compare_as_variants_and_the_newest_works() {
    let sandbox = Sandbox::new().with("12.9").with("13.5");
    for release in ["12.9", "13.0", "13.5"] {
        let build = sandbox.json(&format!("build sgemm.cu -s toolchain={release}"));
        assert!(build["toolchain"] == release && build["diagnostics"] == json!([]), "{build:#}");
    }
    assert!(sandbox.json("diff sgemm.cu -a toolchain=12.9 -b toolchain=13.0")["verdict"].is_string());
    sandbox.run("build sgemm.cu -s toolchain=11.1").exits(3).says("this machine has 13.0");
}

#[test]
fn an_install_counts_only_once_it_is_whole() {
    let sandbox = Sandbox::new();
    let install = |what: &str| Run::of(&mut alone(&sandbox, &format!("toolchain install {what}")));
    let is_listed = || Run::of(&mut alone(&sandbox, "toolchain list")).ok().out().contains("installed by warpdial");
    install("9.9").exits(2).says("12.9, 13.0");
    install("13.0").exits(3).says("python3-pip");

    sandbox.pretend_toolchain("wheels/nvidia/cu13", "13.0");
    let unpack = format!("[ $1 = download ] && exit\n/bin/cp -r '{}' site", sandbox.path("wheels").display());
    sandbox.script("path/bin/pip3", &format!("{unpack}\necho 'no space left'; exit 1"));
    install("13.0").exits(3).says("no space left");
    assert!(!is_listed());
    // pip's parent is the warpdial that this test started.
    sandbox.script("path/bin/pip3", &format!("{unpack}\nkill -KILL $PPID"));
    assert_eq!(install("13.0").0.status.code(), None);
    assert!(!is_listed());
    sandbox.script("path/bin/pip3", &unpack);
    install("13.0").ok();
    assert!(is_listed());
}

#[test]
fn a_pin_keeps_the_file_and_admits_only_those_tools() {
    let sandbox = Sandbox::new().with("12.9").with("13.0");
    let before = format!("# mine\r\n{}", sandbox.read("saxpy.warpdial.toml").replace('\n', "\r\n"));
    sandbox.write("saxpy.warpdial.toml", &before).run("toolchain pin saxpy.cu").ok();
    let pinned = sandbox.read("saxpy.warpdial.toml");
    let sum = Run::of(Command::new("sha256sum").arg(toolchain().join("bin/ptxas"))).ok().out();
    assert!(
        pinned.starts_with(&before) && pinned.contains(&format!("\"13.0.88\", sha256 = \"{}\"", &sum[..64])),
        "{pinned}"
    );
    sandbox.run("toolchain pin saxpy.cu").ok();
    assert_eq!(sandbox.read("saxpy.warpdial.toml"), pinned);

    assert_eq!(sandbox.json("build saxpy.cu")["diagnostics"], json!([]));
    let searched = Run::of(alone(&sandbox, "build saxpy.cu --json").env("CUDA_HOME", installed("12.9")));
    assert_eq!(searched.ok().json()["toolchain"], "13.0");
    for other in ["--toolchain 12.9", "-s toolchain=12.9"] {
        sandbox.run(&format!("build saxpy.cu {other}")).exits(3).says("toolchain install 13.0");
    }
    sandbox.write("saxpy.warpdial.toml", pinned.replace(&sum[..8], "00000000"));
    sandbox.run("build saxpy.cu").exits(3).says("pins ptxas at sha256 00000000").says(&sum[..64]);
    sandbox.write("saxpy.warpdial.toml", pinned.replace("13.0.88", "13.0.48"));
    sandbox.run("doctor saxpy.cu").exits(3).says("at version 13.0.48");
}

#[test]
fn pinning_makes_a_project_file_and_covers_each_variant_s_toolchain() {
    let sandbox = Sandbox::new().with("12.9");
    sandbox.run("toolchain pin missing.cu").exits(2);
    sandbox.run("toolchain pin trap_stub.cu").ok();
    let made = sandbox.read("trap_stub.warpdial.toml");
    assert!(made.starts_with("version = 1\nsource = \"trap_stub.cu\"\n"), "{made}");
    sandbox.write("trap_stub.warpdial.toml", made + "[variants.old]\ntoolchain = '12.9'\n");
    sandbox.run("build trap_stub.cu --variant old").exits(3);
    assert_eq!(sandbox.json("toolchain pin trap_stub.cu")["pins"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.json("build trap_stub.cu --variant old")["toolchain"], "12.9");
}

#[test]
fn a_tool_that_changes_after_it_was_hashed_is_noticed() {
    let sandbox = Sandbox::new();
    watched_ptxas(&sandbox, "own/ptxas");
    sandbox.write("k.warpdial.toml", "source = 'saxpy.cu'\ntoolchain.paths.ptxas = 'own/ptxas'\n");
    sandbox.run("toolchain pin k.warpdial.toml --trust").ok();
    sandbox.run("build k.warpdial.toml").ok();
    sandbox.write("own/ptxas", sandbox.read("own/ptxas") + "# changed\n");
    sandbox.run("build k.warpdial.toml").exits(3).says("sha256");
    fs::remove_file(sandbox.path("own/ptxas")).unwrap();
    sandbox.run("build k.warpdial.toml").exits(3).says("no such file");
}

#[test]
fn paths_flags_and_environment_reach_the_tool_and_stray_variables_do_not() {
    let sandbox = Sandbox::new();
    watched_ptxas(&sandbox, "own/ptxas");
    let project = "source = 'saxpy.cu'\n[toolchain]\npaths.ptxas = 'own/ptxas'\nflags.ptxas = ['-dlcm=cg']\n";
    let last_run = |more: &str| {
        sandbox.write("k.warpdial.toml", format!("{project}{more}"));
        Run::of(sandbox.command("build k.warpdial.toml --trust -s ptxas.opt_level=2").env("MARK", "stray")).ok();
        sandbox.read("ran").lines().last().unwrap().to_owned()
    };
    assert!(last_run("").starts_with(" --gpu-name") && last_run("").contains("-dlcm=cg --opt-level=2"));
    assert!(last_run("env.MARK = 'set'").starts_with("set --gpu-name"));
}

#[test]
fn ptx_that_is_newer_than_its_assembler_names_both() {
    let sandbox = Sandbox::new();
    let old = installed("12.9").join("bin/ptxas");
    sandbox.write("k.warpdial.toml", format!("source = 'saxpy.cu'\ntoolchain.paths.ptxas = '{}'", old.display()));
    let run = sandbox.run("build k.warpdial.toml --trust").exits(1);
    run.says("NVRTC (").says("PTX 9.0").says("CUDA 13.0 or later").says("of CUDA 12.9");
}

#[test]
fn nothing_that_a_file_names_runs_before_consent() {
    let sandbox = Sandbox::new();
    for folder in ["own", "13.0"] {
        watched_ptxas(&sandbox, &format!("{folder}/bin/ptxas"));
    }
    for wish in [
        "toolchain.paths.ptxas = 'own/bin/ptxas'",
        "toolchain.env.MARK = 'x'",
        "toolchain.flags.nvcc = ['-ccbin', 'own/bin/ptxas']",
        "base.toolchain = 'own'",
        "variants.unused.raw.nvcc = ['--compiler-bindir=own/bin']",
        "tune.vary.raw.ptxas = [['-w'], ['--options-file=flags']]",
    ] {
        sandbox.write("k.warpdial.toml", format!("source = 'saxpy.cu'\n{wish}"));
        for command in ["build", "doctor", "toolchain pin", "export --as nvcc"] {
            let json = sandbox.run(&format!("{command} k.warpdial.toml --json")).exits(2).says("--trust").json();
            assert_eq!(json["diagnostics"][0]["code"], "consent", "{wish}");
        }
    }
    let harmless =
        "source = 'saxpy.cu'\nbase.toolchain = '13.0'\nbase.raw.ptxas = ['-O2']\ntoolchain.flags.nvrtc = '-DA=1'";
    sandbox.write("k.warpdial.toml", harmless).run("build k.warpdial.toml").ok();
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn consent_is_for_one_file_and_for_what_it_wanted_then() {
    let sandbox = Sandbox::new();
    let project = "source = 'saxpy.cu'\ntoolchain.env.A = '1'\n";
    sandbox.write("k.warpdial.toml", project).write("other.warpdial.toml", project);
    sandbox.run("build k.warpdial.toml --trust").ok();
    sandbox.write("k.warpdial.toml", format!("{project}base.ftz = true")).run("build k.warpdial.toml").ok();
    sandbox.run("build other.warpdial.toml").exits(2);
    sandbox
        .write("k.warpdial.toml", project.replace("'1'", "'2'"))
        .run("build k.warpdial.toml")
        .exits(2)
        .says("set A=2");

    sandbox.write("a file", "");
    let unwritable =
        Run::of(sandbox.command("build k.warpdial.toml --trust").env("WARPDIAL_DATA_DIR", sandbox.path("a file")));
    unwritable.ok().says("for this run only");
}

#[test]
fn a_terminal_is_asked() {
    let sandbox = Sandbox::new();
    sandbox.write("k.warpdial.toml", "source = 'saxpy.cu'\ntoolchain.env.A = \"\\u001b[2J\"\n");
    for (answer, status) in [("\n", 2), ("y\n", 0)] {
        let pair = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
        let mut command = portable_pty::CommandBuilder::new(binary());
        command.args(["build", "k.warpdial.toml"]);
        command.cwd(sandbox.path(""));
        sandbox.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let (mut keys, mut shown) = (pair.master.take_writer().unwrap(), String::new());
        keys.write_all(answer.as_bytes()).unwrap();
        pair.master.try_clone_reader().unwrap().read_to_string(&mut shown).unwrap();
        assert!(shown.contains("set A=␛[2J") && shown.contains("[y/N]") && !shown.contains("\x1b[2J"), "{shown}");
        assert_eq!(child.wait().unwrap().exit_code(), status);
    }
    sandbox.run("build k.warpdial.toml").ok();
}
